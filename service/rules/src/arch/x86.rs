//! x86-64 and i386.

use super::Triple;
use crate::tables::Flag;

/// Selectable features that steer code generation and ask nothing of the processor.
pub(super) const NOT_REQUIREMENTS: &[&str] = &["evex512", "lvi-", "retpoline", "vzeroupper"];

#[rustfmt::skip]
pub(super) const HARMLESS: &[&str] = &[
    "cldemote", "hreset", "invpcid", "pconfig", "prfchw", "sgx", "wbnoinvd", "xsaves",
];

/// The type of the GNU property that says which levels a file needs.
pub(crate) const ISA_1_NEEDED: u32 = 0xc000_8002;
/// The levels of the psABI, in the order of their bits in an ISA-needed note.
pub(crate) const LEVELS: [&str; 4] = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"];

/// What the triple turns on before any flag.
pub(super) fn implicit_features(triple: &Triple) -> &'static [&'static str] {
    if triple.has_narrow_pointers() {
        &["64bit-mode", "sse2", "x32"]
    } else {
        &["64bit-mode", "sse2"]
    }
}

/// Whether flags leave some part of AVX-512 on and say nothing of `evex512`.
pub(crate) fn wants_evex512(flags: &[Flag]) -> bool {
    let last_word = flags
        .iter()
        .rfind(|flag| flag.name == "avx512f" || (flag.enables && flag.name.starts_with("avx512")));
    last_word.is_some_and(|flag| flag.enables) && flags.iter().all(|flag| flag.name != "evex512")
}

pub(super) fn abi_of_i386(triple: &Triple) -> &'static str {
    match triple.os() {
        "windows" | "uefi" => "win32",
        _ => "sysv",
    }
}

pub(crate) fn abi(triple: &Triple) -> &'static str {
    if matches!(triple.os(), "windows" | "uefi") {
        "win64"
    } else if triple.has_narrow_pointers() {
        "x32"
    } else {
        "sysv"
    }
}
