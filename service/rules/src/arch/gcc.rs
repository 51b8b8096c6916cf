//! GCC's names for the Arm processors that LLVM knows by another.

const ALIASES: [(&str, &str); 7] = [
    ("ares", "neoverse-n1"),
    ("demeter", "neoverse-v2"),
    ("octeontx", "thunderx"),
    ("octeontx81", "thunderxt81"),
    ("octeontx83", "thunderxt83"),
    ("vulcan", "thunderx2t99"),
    ("zeus", "neoverse-v1"),
];

/// The processor whose instructions `name` has. What follows a dot only tunes, as in
/// `cortex-a72.cortex-a53` and `cortex-m0.small-multiply`.
pub(crate) fn processor(name: &str) -> &str {
    match name.split_once('.') {
        Some((first, _)) if first.starts_with("cortex-") => first,
        _ => (ALIASES.iter().find(|pair| pair.0 == name)).map_or(name, |pair| pair.1),
    }
}
