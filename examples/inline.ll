; sum calls two helpers. One needs AVX2, which sum lacks; the other costs sum its fast-math.
target triple = "x86_64-unknown-linux-gnu"

define float @sum(float %x) #0 {
  %a = call float @square_avx2(float %x)
  %b = call float @square_strict(float %x)
  %y = fadd float %a, %b
  ret float %y
}

define float @square_avx2(float %x) #1 {
  %y = fmul float %x, %x
  ret float %y
}

define float @square_strict(float %x) #2 {
  %y = fmul float %x, %x
  ret float %y
}

attributes #0 = { "target-cpu"="x86-64" "no-nans-fp-math"="true" }
attributes #1 = { "target-cpu"="x86-64" "target-features"="+avx2" "no-nans-fp-math"="true" }
attributes #2 = { "target-cpu"="x86-64" }
