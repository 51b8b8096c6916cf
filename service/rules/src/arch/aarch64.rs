//! AArch64.

use super::{Target, Triple};
use crate::Toolchain;
use crate::tables::{BackEnd, FeatureSet};

/// `crypto` is another name for `aes` and `sha2`, which processors list instead.
pub(super) const NOT_REQUIREMENTS: &[&str] = &["crypto"];

#[rustfmt::skip]
pub(super) const HARMLESS: &[&str] = &[
    "brbe", "bti", "perfmon", "predres", "ras", "rasv2", "spe", "spe-eef", "specres2", "ssbs", "tlbiw",
];

const SVE2_SHORTHANDS: [(&str, &str); 4] = [
    ("sve2-aes", "sve-aes"),
    ("sve2-bitperm", "sve-bitperm"),
    ("sve2-sha3", "sve-sha3"),
    ("sve2-sm4", "sve-sm4"),
];

/// The architectures of the A profile, each after those that it includes.
#[rustfmt::skip]
pub(crate) const LEVELS: [&str; 17] = [
    "armv8-a", "armv8.1-a", "armv8.2-a", "armv8.3-a", "armv8.4-a", "armv8.5-a", "armv8.6-a",
    "armv8.7-a", "armv8.8-a", "armv8.9-a", "armv9-a", "armv9.1-a", "armv9.2-a", "armv9.3-a",
    "armv9.4-a", "armv9.5-a", "armv9.6-a",
];

pub(crate) const ABIS: [&str; 2] = ["aapcs", "darwinpcs"];

pub(super) fn default_cpu(triple: &Triple) -> &'static str {
    if triple.arch() == "arm64e" {
        "apple-a12"
    } else {
        "generic"
    }
}

pub(crate) fn abi(triple: &Triple) -> &'static str {
    ABIS[usize::from(triple.is_darwin())]
}

/// What follows a `+` in `-march` or `-mcpu`, applied to `features`.
pub(super) fn modified(
    back_end: &BackEnd,
    features: FeatureSet,
    modifier: &str,
) -> Option<FeatureSet> {
    let vocabulary = &back_end.features;
    let feature = |name| back_end.rows.value("modifier", name);
    let has = |name| vocabulary.has(features, name);
    Some(match modifier {
        "crypto" if has("v8.4a") => vocabulary.enable(features, &["crypto", "sha3", "sm4"]),
        "nocrypto" => vocabulary.disable(features, &["aes", "sha2", "sm4"]),
        "fp16" if has("v8.4a") && !has("v9a") => vocabulary.enable(features, &["fp16fml"]),
        _ if let Some(name) = feature(modifier) => vocabulary.enable(features, &[name]),
        _ => vocabulary.disable(features, &[feature(modifier.strip_prefix("no")?)?]),
    })
}

/// The length of a processor's SVE vectors, where it is known.
pub(crate) fn sve_bits(cpu: &str) -> Option<u32> {
    let is_in = |families: &[&str]| families.iter().any(|family| cpu.starts_with(family));
    match cpu {
        "a64fx" => Some(512),
        "fujitsu-monaka" | "neoverse-v1" => Some(256),
        "cobalt-100" | "gb10" | "grace" | "olympus" => Some(128),
        _ => is_in(&["c1-", "cortex-", "neoverse-n", "neoverse-v"]).then_some(128),
    }
}

/// Adds the names that hold in fact. From Armv8.4 on, clang takes two to mean more than the back
/// end does, and `sve2-X` has become short for `sve2` with `sve-X`.
pub(super) fn with_wider_meanings(toolchain: Toolchain, mut offered: FeatureSet) -> FeatureSet {
    let vocabulary = &Target::Aarch64.back_end(toolchain).features;
    let given = offered;
    let has = |name| vocabulary.has(given, name);
    if has("v8.4a") && has("crypto") {
        offered |= vocabulary.set(&["sha3", "sm4"]);
    }
    if has("v8.4a") && has("fullfp16") && !has("v9a") {
        offered |= vocabulary.set(&["fp16fml"]);
    }
    if toolchain.release().adds_f32mm_to_sve && has("v8.6a") && has("sve") {
        offered |= vocabulary.set(&["f32mm"]);
    }
    for (short, part) in SVE2_SHORTHANDS {
        if has("sve2") && has(part) {
            offered |= vocabulary.set(&[short]);
        }
    }
    offered
}
