//! Targets, and what they resolve to.

use subtarget_rules::Toolchain::{self, Llvm18, Llvm19, Llvm20, Llvm21, Llvm22};

const BOTH: &[Toolchain] = &[Llvm19, Llvm22];

/// Toolchains, a triple with `key=value` options, and the answer. In an answer, `+name` and
/// `-name` say that a feature is on or off; other words are codes, or the ABI, `e_flags` or ISA.
pub(crate) type Case = (&'static [Toolchain], &'static str, &'static str);

#[rustfmt::skip]
pub(crate) const CASES: &[Case] = &[
    (BOTH, "riscv64", "lp64 0x0 rv64i2p1 +64bit"),
    (&[Llvm22], "riscv64-linux-gnu arch=rv64gc",
        "lp64d 0x5 rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0_zmmul1p0_zaamo1p0_zalrsc1p0_zca1p0_zcd1p0"),
    (&[Llvm19], "riscv64-linux-gnu arch=rv64gc",
        "lp64d 0x5 rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0_zmmul1p0"),
    (BOTH, "riscv32 arch=rv32e2_zbb1p0_m", "ilp32e 0x8 rv32e2p0_m2p0_zmmul1p0_zbb1p0 -i"),
    (BOTH, "riscv32 features=+f,ztso", "ilp32f 0x12 rv32i2p1_f2p2_zicsr2p0_ztso1p0"),
    (BOTH, "riscv64 features=+M,+d,-f", "lp64 0x0 +m -d +zicsr"),
    (BOTH, "riscv64 cpu=sifive-u74 arch=rv64im", "lp64 0x0 rv64i2p1_m2p0_zmmul1p0"),
    (BOTH, "riscv64 arch=rva22u64_zbc", "lp64d 0x5 +zbb +zbc -zifencei"),
    (&[Llvm22], "riscv64 features=+zba,+zbb,+zbs", "rv64i2p1_b1p0_zba1p0_zbb1p0_zbs1p0 -b"),
    (&[Llvm19], "riscv64 features=+zba,+zbb,+zbs", "rv64i2p1_zba1p0_zbb1p0_zbs1p0"),
    (&[Llvm22], "riscv32 features=+zca", "0x1 rv32i2p1_c2p0_zca1p0"),
    (BOTH, "riscv32 features=+zca,+f", "0x3 rv32i2p1_f2p2_zicsr2p0_zca1p0"),
    (BOTH, "riscv64 arch=rv64i_zicfilp1p0", "+experimental-zicfilp"),
    (BOTH, "riscv64 features=+d abi=lp64", "lp64 0x0"),
    (BOTH, "riscv64 features=+d abi=ilp32", "abi-ignored lp64d 0x4"),
    (BOTH, "riscv64 abi=lp64d", "abi-ignored lp64d 0x4"),
    (BOTH, "riscv32 features=+e abi=ilp32", "abi-ignored ilp32e 0x8"),
    (BOTH, "riscv64 features=+zfoo", "unknown-feature lp64"),
    (BOTH, "riscv64 cpu=sifive-u75 features=+64bit", "unknown-cpu lp64"),
    (BOTH, "riscv64 cpu=sifive-u75", "error unknown-cpu"),
    (BOTH, "riscv64 cpu=sifive-e31", "error xlen-mismatch"),
    (BOTH, "riscv64 arch=rv32i", "error xlen-mismatch"),
    (BOTH, "riscv32 features=+d abi=ilp32e", "error abi-conflict"),
    (BOTH, "riscv64 features=+f,+zfinx", "error extension-conflict"),
    (BOTH, "riscv64 features=+d,+c,+zcmp", "error extension-conflict"),
    (BOTH, "riscv64 features=+zcf", "error extension-conflict"),
    (BOTH, "riscv64 features=+zvl128b", "error extension-conflict"),
    (&[Llvm19], "riscv64 features=+zabha", "error extension-conflict"),
    (&[Llvm22], "riscv64 arch=rv64g_zicsr", "lp64d"),
    (&[Llvm19], "riscv64 arch=rv64g_zicsr", "error invalid-arch"),
    (&[Llvm18, Llvm20], "riscv64 arch=rv64g_zicsr", "lp64d"),
    (&[Llvm18], "riscv64 arch=rv64icm", "error invalid-arch"),
    (&[Llvm20], "riscv64 arch=rv64i_zba_zbb_zbs", "rv64i2p1_zba1p0_zbb1p0_zbs1p0"),
    (&[Llvm21], "riscv64 arch=rv64i_zba_zbb_zbs", "rv64i2p1_b1p0_zba1p0_zbb1p0_zbs1p0"),
    (BOTH, "riscv64gc-linux-gnu", "lp64d 0x5 +d"),
    (BOTH, "riscv64 arch=rv64i_zicfilp",  "error invalid-arch"),
    (BOTH, "riscv64 arch=rv64i2p0", "error invalid-arch"),
    (BOTH, "riscv64 arch=rv64imm", "error invalid-arch"),
    (BOTH, "riscv64 arch=rv64i__m", "error invalid-arch"),
    (BOTH, "riscv64 arch=RV64GC", "error invalid-arch"),

    (BOTH, "x86_64-linux-gnu", "sysv 0x0 +sse2 +64bit-mode -sse3"),
    (BOTH, "x86_64-w64-mingw32 cpu=haswell features=-sse4.1", "win64 +ssse3 -avx2 +bmi2"),
    (&[Llvm22], "x86_64-linux-gnux32", "x32 +x32"),
    (&[Llvm19], "x86_64 features=+avx512vl", "+avx512f +evex512"),
    (&[Llvm19], "x86_64 features=+avx512vl,-avx512f", "-avx512vl -evex512"),
    (BOTH, "x86_64 cpu=pentium9", "unknown-cpu +sse2"),
    (BOTH, "x86_64 abi=lp64", "abi-ignored sysv"),
    (BOTH, "x86_64 arch=rv64gc", "error invalid-arch"),
    (BOTH, "x86_64 cpu=native", "error native-cpu"),

    (BOTH, "i686-linux-gnu", "sysv +32bit-mode -sse2"),
    (BOTH, "x86_64 arch=haswell+aes", "+avx2 +aes"),

    (BOTH, "thumbv7em-none-eabihf", "aapcs-vfp 0x5000000 +dsp +thumb-mode -vfp2sp"),
    (&[Llvm18, Llvm20, Llvm21], "armv7-linux-gnueabi", "aapcs +neon -thumb-mode"),
    // Debian builds these two with another default.
    (BOTH, "armv7-linux-gnueabi", "aapcs +vfp3d16 -neon"),
    (BOTH, "arm-none-eabi arch=armv7-a+fp", "+vfp3d16 -neon"),
    (BOTH, "arm-none-eabi cpu=cortex-m7+nofp.dp", "+fp-armv8d16sp -fp64 +thumb-mode"),
    (BOTH, "arm-none-eabi arch=armv3", "error invalid-arch"),

    (BOTH, "aarch64 arch=armv8.2-a+sve", "+sve +lse -aes"),
    (BOTH, "aarch64 cpu=cortex-a72+nocrypto", "+crc -aes -sha2"),
    (BOTH, "aarch64 cpu=cortex-a72+novel", "unknown-feature +aes"),
    (BOTH, "aarch64 features=+fp16,+paca", "+fullfp16 +pauth"),
    (BOTH, "aarch64-linux-gnu", "aapcs +v8a +neon"),
    (BOTH, "aarch64-linux-gnu features=+sve2", "-v8a +sve +fullfp16"),
    (BOTH, "arm64e-apple-ios", "darwinpcs +v8.3a"),
    (BOTH, "aarch64 cpu=cobalt-100 abi=darwinpcs", "darwinpcs +sve2"),

    (BOTH, "amdgcn-amd-amdhsa cpu=gfx90a", "amdhsa 0x53f +wavefrontsize64"),
    (BOTH, "amdgcn--amdhsa cpu=gfx90a:sramecc-:xnack+", "amdhsa 0xb3f +xnack"),
    (BOTH, "amdgcn-amd-amdpal cpu=gfx90a features=-xnack", "amdpal 0x23f"),
    (BOTH, "amdgcn-amd-amdhsa cpu=fiji", "0x2a"),
    (&[Llvm22], "amdgcn-amd-amdhsa cpu=gfx11-generic", "0x1000054 +wavefrontsize32"),
    (&[Llvm19], "amdgcn-amd-amdhsa cpu=gfx11-generic", "0x54"),
    (BOTH, "r600--", "0x1"),
    (BOTH, "r600-- cpu=cayman", "unknown 0xf"),
    (BOTH, "amdgcn-amd-amdhsa cpu=gfx1100:xnack+", "error invalid-target-id"),
    (BOTH, "amdgcn-amd-amdhsa cpu=gfx90a:xnack", "error invalid-target-id"),
    (BOTH, "amdgcn-amd-amdhsa cpu=gfx90a:xnack+:xnack+", "error invalid-target-id"),
];
