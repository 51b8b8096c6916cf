//! AArch64.

use super::Triple;
use crate::tables::{FeatureSet, Vocabulary};
use crate::wording::{did_you_mean, quoted};
use crate::{Text, Toolchain, text};

/// `crypto` is another name for `aes` and `sha2`, which processors list instead.
pub(super) const NOT_REQUIREMENTS: &[&str] = &["crypto"];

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

/// The features of a processor or an architecture with additions, such as `armv8.2-a+sve`.
pub(crate) fn offered_by(toolchain: Toolchain, name: &str) -> Result<FeatureSet, Text> {
    let tables = toolchain.tables();
    let find = |rows: &[(&str, FeatureSet)], name: &str| {
        let row = rows.iter().find(|row| row.0 == name);
        row.map(|row| row.1)
    };
    let mut parts = name.split('+');
    let base = parts.next().unwrap_or_default();
    let architectures = tables.aarch64_architectures;
    let known = tables.aarch64.offered_by(base);
    let mut offered = known.or_else(|| find(architectures, base)).ok_or_else(|| {
        let processors = tables.aarch64.processor_names().iter().copied();
        let names = processors.chain(architectures.iter().map(|row| row.0));
        text![
            "it is no AArch64 processor or architecture",
            did_you_mean(base, names)
        ]
    })?;
    for part in parts {
        offered |= find(tables.aarch64_modifiers, part).ok_or_else(|| {
            if part.starts_with("no") {
                return text![
                    quoted(part),
                    " removes an extension; start from less, and add"
                ];
            }
            let names = tables.aarch64_modifiers.iter().map(|row| row.0);
            text![
                quoted(part),
                " is no extension to add",
                did_you_mean(part, names)
            ]
        })?;
    }
    Ok(with_wider_meanings(&tables.aarch64.features, offered))
}

/// Adds the names that hold in fact. From Armv8.4 on, clang takes two to mean more than the back
/// end does, and `sve2-X` has become short for `sve2` with `sve-X`.
fn with_wider_meanings(vocabulary: &Vocabulary, mut offered: FeatureSet) -> FeatureSet {
    let given = offered;
    let has = |name| vocabulary.has(given, name);
    if has("v8.4a") && has("crypto") {
        offered |= vocabulary.set(&["sha3", "sm4"]);
    }
    if has("v8.4a") && has("fullfp16") && !has("v9a") {
        offered |= vocabulary.set(&["fp16fml"]);
    }
    for (short, part) in SVE2_SHORTHANDS {
        if has("sve2") && has(part) {
            offered |= vocabulary.set(&[short]);
        }
    }
    offered
}
