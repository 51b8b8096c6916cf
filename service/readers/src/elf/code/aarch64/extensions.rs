//! From the feature sets that `disarm64` gives to LLVM's names.

use disarm64::InsnOpcode;
use disarm64_defn::InsnFeatureSet;
use subtarget_rules::summary::Extensions;
use subtarget_rules::summary::InstructionSet::Aarch64;

/// By an instruction's top eleven bits: whether all that begin so are in Armv8.0, or invalid.
static IS_COMMON: [bool; 2048] = {
    /// Values and masks of those bits.
    const CLASSES: [(usize, usize); 14] = [
        (0b000_1000_0000, 0b000_1111_1000), // adr, adrp
        (0b000_1000_1000, 0b000_1111_1100), // add and subtract an immediate
        (0b000_1001_0000, 0b000_1111_1000), // logic with an immediate, moves of one
        (0b000_1001_1000, 0b000_1111_1100), // bit fields
        (0b000_1010_0000, 0b011_1110_0000), // b, bl
        (0b001_1010_0000, 0b011_1110_0000), // cbz, tbz
        (0b000_0101_0000, 0b000_1111_0000), // logic and arithmetic on registers
        (0b000_1101_0100, 0b001_1111_1111), // conditional selects
        (0b001_1101_0010, 0b001_1111_1111), // conditional comparisons
        (0b000_1101_1000, 0b011_1111_1111), // madd
        (0b001_1100_1000, 0b001_1101_1000), // loads and stores with a scaled offset
        (0b001_1100_0000, 0b001_1101_1001), // loads and stores with a short offset
        (0b001_0100_0000, 0b011_1101_0000), // pairs of 32-bit, 64-bit and 128-bit registers
        (0b011_0110_0000, 0b111_1111_0000), // pairs of doubles
    ];
    let mut table = [false; 2048];
    let mut cell = 0;
    while cell < table.len() * CLASSES.len() {
        let (top, (value, mask)) = (cell / CLASSES.len(), CLASSES[cell % CLASSES.len()]);
        table[top] |= top & mask == value;
        cell += 1;
    }
    table
};

/// Masks and values of SME2's sums, dot products and long products of 64-bit integers.
const INTO_64_BIT_TILES: [(u32, u32); 3] = [
    (0xff60_9810, 0xc160_1810),
    (0xff60_9c08, 0xc160_1400),
    (0xff60_9800, 0xc160_0000),
];

/// `None` for a word that is no instruction.
#[inline]
pub(super) fn of(word: u32) -> Option<Extensions> {
    let is_conditional_branch = word & 0xff00_0010 == 0x5400_0000;
    if IS_COMMON[(word >> 21) as usize] || is_conditional_branch {
        return Some(Extensions::NONE);
    }
    uncommon(word)
}

fn uncommon(word: u32) -> Option<Extensions> {
    let is = |mask: u32, value: u32| word & mask == value;
    let is_hint = is(0xffff_f01f, 0xd503_201f);
    // libgcc's unwinder has `cntd`, and runs it only for frames of SVE code.
    let is_cntd = is(0xffff_ffe0, 0x04e0_e3e0);
    if is_hint || is_cntd {
        return Some(Extensions::NONE);
    }
    let Some(decoded) = disarm64::decoder::decode(word) else {
        let signs_with_pc = is(0xffc0_001f, 0x5500_001f)
            || is(0xffc0_001f, 0xf380_001f)
            || is(0xffff_fbff, 0xdac1_a3fe);
        return signs_with_pc.then_some(const { Aarch64.set(&["pauth-lr"]) });
    };
    Some(match decoded.definition().feature_set {
        // `disarm64` takes every size of the fixed-point conversions for half precision.
        InsnFeatureSet::SIMD_F16 if is(0x8f80_0400, 0x0f00_0400) && word >> 20 & 7 > 1 => {
            Extensions::NONE
        }
        // It leaves out what these need for their size of element, or for their registers.
        InsnFeatureSet::COMPNUM if word >> 22 & 3 == 1 => {
            const { Aarch64.set(&["complxnum", "fullfp16"]) }
        }
        InsnFeatureSet::F16MM if word >> 24 == 0x64 => const { Aarch64.set(&["f16mm", "sve2p2"]) },
        InsnFeatureSet::SME2 if is(0xff60_9c10, 0xc160_1800) => {
            const { Aarch64.set(&["sme-f64f64", "sme2"]) }
        }
        InsnFeatureSet::SME2
            if INTO_64_BIT_TILES
                .iter()
                .any(|&(mask, value)| is(mask, value)) =>
        {
            const { Aarch64.set(&["sme-i16i64", "sme2"]) }
        }
        // It takes `addg` and `subg` for `add` and `sub`.
        InsnFeatureSet::V8 if is(0x1fc0_0000, 0x1180_0000) => const { Aarch64.set(&["mte"]) },
        set => named(set),
    })
}

macro_rules! names {
    ($set:ident: $($($variant:ident)|+ => [$($name:literal),*],)*) => {
        match $set {
            $($(InsnFeatureSet::$variant)|+ => const { Aarch64.set(&[$($name),*]) },)*
        }
    };
}

/// An instruction that SVE and streaming SME share counts as SVE's.
fn named(set: InsnFeatureSet) -> Extensions {
    names! { set:
        V8 | V8R | FP | SIMD => [],
        // Hints and system instructions.
        BRBE | CHK | D128 | D128_THE | D128_TLBID | GCIE | GCS | ITE | MPAMV2 | POE2 | PREDRES
            | PREDRES2 | TEV | THE | TME | XS => [],
        AES => ["aes"],
        BFLOAT16 => ["bf16"],
        BFLOAT16_SVE => ["bf16", "sve"],
        CMPBR => ["cmpbr"],
        COMPNUM => ["complxnum"],
        CPA => ["cpa"],
        CPA_SVE => ["cpa", "sve"],
        CRC => ["crc"],
        CSSC => ["cssc"],
        DOTPROD => ["dotprod"],
        F16F32DOT => ["f16f32dot"],
        F16F32MM => ["f16f32mm"],
        F16MM => ["f16mm"],
        F32MM_SVE => ["f32mm", "sve"],
        F64MM_SVE => ["f64mm", "sve"],
        F8F16MM => ["f8f16mm"],
        F8F16MM_SVE2 => ["f8f16mm", "sve2"],
        F8F32MM => ["f8f32mm"],
        F8F32MM_SVE2 => ["f8f32mm", "sve2"],
        FAMINMAX => ["faminmax"],
        FAMINMAX_SME2 => ["faminmax", "sme2"],
        FAMINMAX_SVE2 => ["faminmax", "sve2"],
        FLAGM => ["flagm"],
        FLAGMANIP => ["altnzcv"],
        FP8 => ["fp8"],
        FP8DOT2 => ["fp8dot2"],
        FP8DOT2_SVE => ["fp8dot2", "sve2"],
        FP8DOT4 => ["fp8dot4"],
        FP8DOT4_SVE => ["fp8dot4", "sve2"],
        FP8FMA => ["fp8fma"],
        FP8FMA_SVE => ["fp8fma", "sve2"],
        FP8_SME2 => ["fp8", "sme2"],
        FP8_SVE2 => ["fp8", "sve2"],
        FPRCVT => ["fprcvt"],
        FP_16_V8_2A => ["fp16fml"],
        FP_F16 | SIMD_F16 => ["fullfp16"],
        FRINTTS => ["fptoint"],
        HBC => ["hbc"],
        I8MM => ["i8mm"],
        I8MM_SVE => ["i8mm", "sve"],
        JSCVT => ["jsconv"],
        LOR => ["lor"],
        LS64 => ["ls64"],
        LSCP => ["lscp"],
        LSE => ["lse"],
        LSE128 => ["lse128"],
        LSFE => ["lsfe"],
        LSUI | LSUI_FP => ["lsui"],
        LUT => ["lut"],
        LUTV2_SME2 => ["sme-lutv2"],
        LUTV2_SME2P1 => ["sme-lutv2", "sme2p1"],
        LUT_SVE2 => ["lut", "sve2"],
        MEMTAG => ["mte"],
        MOPS => ["mops"],
        MOPS_GO => ["mops-go", "mte"],
        MOPS_MEMTAG => ["mops", "mte"],
        PAUTH => ["pauth"],
        RCPC => ["rcpc"],
        RCPC2 => ["rcpc-immo"],
        RCPC3 => ["rcpc3"],
        RDMA => ["rdm"],
        SB => ["sb"],
        SHA2 => ["sha2"],
        SHA3 => ["sha3"],
        SM4 => ["sm4"],
        SME => ["sme"],
        SME2 => ["sme2"],
        SME2P1 => ["sme2p1"],
        SME2P2 => ["sme2p2"],
        SME2P3 => ["sme2p3"],
        SME2_F64F64 => ["sme-f64f64", "sme2"],
        SME2_I16I64 => ["sme-i16i64", "sme2"],
        SME_B16B16 => ["sme-b16b16"],
        SME_F16F16 | SME_F16F16_F8F16 => ["sme-f16f16"],
        SME_F64F64 => ["sme-f64f64"],
        SME_F8F16 => ["sme-f8f16"],
        SME_F8F32 => ["sme-f8f32"],
        SME_I16I64 => ["sme-i16i64"],
        SME_MOP4 => ["sme-mop4"],
        SME_MOP4_B16B16 => ["sme-b16b16", "sme-mop4"],
        SME_MOP4_F16F16 => ["sme-f16f16", "sme-mop4"],
        SME_MOP4_F64F64 => ["sme-f64f64", "sme-mop4"],
        SME_MOP4_F8F16 => ["sme-f8f16", "sme-mop4"],
        SME_MOP4_F8F32 => ["sme-f8f32", "sme-mop4"],
        SME_MOP4_I16I64 => ["sme-i16i64", "sme-mop4"],
        SME_TMOP => ["sme-tmop"],
        SME_TMOP_B16B16 => ["sme-b16b16", "sme-tmop"],
        SME_TMOP_F16F16 => ["sme-f16f16", "sme-tmop"],
        SME_TMOP_F8F16 => ["sme-f8f16", "sme-tmop"],
        SME_TMOP_F8F32 => ["sme-f8f32", "sme-tmop"],
        SVE | SVE_SME2P2 | SVE_SSVE_FEXPA => ["sve"],
        SVE2 => ["sve2"],
        SVE2AES => ["sve", "sve-aes"],
        SVE2BITPERM => ["sve", "sve-bitperm"],
        SVE2P1 | SVE2P1_SME | SVE2P1_SME2 | SVE2P1_SME2P1 => ["sve2p1"],
        SVE2P2_SME2P2 => ["sve2p2"],
        SVE2P3 | SVE2P3_SME2P3 => ["sve2p3"],
        SVE2SHA3 => ["sve", "sve-sha3"],
        SVE2SM4 => ["sve-sm4", "sve2"],
        SVE_AES2 => ["sve", "sve-aes2"],
        SVE_B16B16_SME2 => ["sme2", "sve-b16b16"],
        SVE_B16B16_SVE2 => ["sve", "sve-b16b16"],
        SVE_B16MM => ["sve-b16mm"],
        SVE_BFSCALE => ["sve-bfscale"],
        SVE_BFSCALE_SME2 => ["sme2", "sve-bfscale"],
        SVE_F16F32MM => ["sve-f16f32mm"],
        WFXT => ["wfxt"],
    }
}
