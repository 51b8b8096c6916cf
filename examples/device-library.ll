; A GPU maths library. tiny_product counts on IEEE denormals, but a compilation that flushes them
; imposes its own mode. twice was built with the dynamic mode, and is right either way.
target triple = "amdgcn-amd-amdhsa"

define linkonce_odr float @tiny_product(float %x) {
  %y = fmul float %x, 0x3810000000000000
  ret float %y
}

define linkonce_odr float @twice(float %x) #0 {
  %y = fadd float %x, %x
  ret float %y
}

attributes #0 = { "denormal-fp-math"="dynamic,dynamic" }
