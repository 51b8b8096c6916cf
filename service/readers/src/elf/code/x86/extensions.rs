//! From the CPUID features that `iced-x86` gives to LLVM's names.

use iced_x86::{CpuidFeature, Instruction, Mnemonic};
use subtarget_rules::summary::Extensions;
use subtarget_rules::summary::InstructionSet::X86_64;

#[inline]
pub(super) fn of(decoded: &Instruction) -> Extensions {
    match decoded.mnemonic() {
        // Older processors run `tzcnt` as `bsf`, with the same result wherever compilers use it.
        // `xgetbv` is itself a test.
        Mnemonic::Tzcnt | Mnemonic::Xgetbv | Mnemonic::Xsetbv => Extensions::NONE,
        Mnemonic::Crc32 => const { X86_64.set(&["crc32"]) },
        Mnemonic::Lahf | Mnemonic::Sahf => const { X86_64.set(&["sahf"]) },
        _ => decoded
            .cpuid_features()
            .iter()
            .copied()
            .map(named)
            .collect(),
    }
}

macro_rules! names {
    ($feature:ident: $($($variant:ident)|+ => $name:literal,)*) => {
        match $feature {
            $($(CpuidFeature::$variant)|+ => const { X86_64.set(&[$name]) },)*
            // The x86-64 baseline, hints, system instructions, and what LLVM has no name for.
            _ => Extensions::NONE,
        }
    };
}

#[inline]
fn named(feature: CpuidFeature) -> Extensions {
    names! { feature:
        ADX => "adx",
        AES => "aes",
        AESKLE | KL => "kl",
        AMX_BF16 => "amx-bf16",
        AMX_COMPLEX => "amx-complex",
        AMX_FP16 => "amx-fp16",
        AMX_INT8 => "amx-int8",
        AMX_TILE => "amx-tile",
        AVX => "avx",
        AVX2 => "avx2",
        AVX512BW => "avx512bw",
        AVX512CD => "avx512cd",
        AVX512DQ => "avx512dq",
        // LLVM has dropped the names of Xeon Phi's extensions.
        AVX512F | AVX512ER | AVX512PF | AVX512_4FMAPS | AVX512_4VNNIW => "avx512f",
        AVX512VL => "avx512vl",
        AVX512_BF16 => "avx512bf16",
        AVX512_BITALG => "avx512bitalg",
        AVX512_FP16 => "avx512fp16",
        AVX512_IFMA => "avx512ifma",
        AVX512_VBMI => "avx512vbmi",
        AVX512_VBMI2 => "avx512vbmi2",
        AVX512_VNNI => "avx512vnni",
        AVX512_VP2INTERSECT => "avx512vp2intersect",
        AVX512_VPOPCNTDQ => "avx512vpopcntdq",
        AVX_IFMA => "avxifma",
        AVX_NE_CONVERT => "avxneconvert",
        AVX_VNNI => "avxvnni",
        AVX_VNNI_INT16 => "avxvnniint16",
        AVX_VNNI_INT8 => "avxvnniint8",
        BMI1 => "bmi",
        BMI2 => "bmi2",
        CLFLUSHOPT => "clflushopt",
        CLWB => "clwb",
        CLZERO => "clzero",
        CMPCCXADD => "cmpccxadd",
        CMPXCHG16B => "cx16",
        ENQCMD => "enqcmd",
        F16C => "f16c",
        FMA => "fma",
        FMA4 => "fma4",
        FSGSBASE => "fsgsbase",
        GFNI => "gfni",
        HLE_or_RTM | RTM => "rtm",
        LWP => "lwp",
        LZCNT => "lzcnt",
        MONITORX => "mwaitx",
        MOVBE => "movbe",
        MOVDIR64B => "movdir64b",
        MOVDIRI => "movdiri",
        PCLMULQDQ => "pclmul",
        PKU => "pku",
        POPCNT => "popcnt",
        PTWRITE => "ptwrite",
        RAO_INT => "raoint",
        RDPID => "rdpid",
        RDPRU => "rdpru",
        RDRAND => "rdrnd",
        RDSEED => "rdseed",
        SERIALIZE => "serialize",
        SHA => "sha",
        SHA512 => "sha512",
        SM3 => "sm3",
        SM4 => "sm4",
        SSE3 => "sse3",
        SSE4A => "sse4a",
        SSE4_1 => "sse4.1",
        SSE4_2 => "sse4.2",
        SSSE3 => "ssse3",
        TBM => "tbm",
        TSXLDTRK => "tsxldtrk",
        UINTR => "uintr",
        VAES => "vaes",
        VPCLMULQDQ => "vpclmulqdq",
        WAITPKG => "waitpkg",
        WIDE_KL => "widekl",
        XOP => "xop",
        XSAVE => "xsave",
        XSAVEC => "xsavec",
        XSAVEOPT => "xsaveopt",
    }
}
