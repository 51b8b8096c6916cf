; Built with -march=rv64gc_zba_zbb. It links with app.ll, and may trap on an rv64gc board.
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"

define double @scale(double %x) #0 {
  %y = fmul double %x, 1.5
  ret double %y
}

attributes #0 = { "target-cpu"="generic-rv64" "target-features"="+64bit,+m,+a,+f,+d,+c,+zicsr,+zifencei,+zba,+zbb" }

!llvm.module.flags = !{!0, !1}
!0 = !{i32 1, !"target-abi", !"lp64d"}
!1 = !{i32 6, !"riscv-isa", !2}
!2 = !{!"rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0_zmmul1p0_zaamo1p0_zalrsc1p0_zca1p0_zcd1p0_zba1p0_zbb1p0"}
