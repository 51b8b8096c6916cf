//! Symbol names that carry a version.

/// `name` for `name@@version`, which a plain reference to `name` reaches.
pub(crate) fn without_default_version(name: &[u8]) -> &[u8] {
    match memchr::memchr(b'@', name) {
        Some(at) if name[at..].starts_with(b"@@") => &name[..at],
        _ => name,
    }
}
