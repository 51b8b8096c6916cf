; A host that packs these arguments as { char; float[3]; void *; int } puts colour at offset 4.
; The kernel reads it at 16, because a vector of three floats is padded and aligned like four.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @fill(i8 %mode, <3 x float> %colour, ptr addrspace(1) %out, i32 %n) {
  store <3 x float> %colour, ptr addrspace(1) %out
  ret void
}
