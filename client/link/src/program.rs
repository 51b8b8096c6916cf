//! Tells a toolchain's programs apart by name.

use std::ffi::OsStr;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Program {
    Linker,
    Driver,
    /// A part of the toolchain that never links, such as `ar`.
    Tool,
}

impl Program {
    pub(crate) fn named(path: &OsStr) -> Option<Self> {
        match base_name(path) {
            "ld" | "ld.bfd" | "ld.gold" | "ld.lld" | "ld.mold" | "lld" | "gold" | "mold"
            | "wild" | "ld.wild" | "collect2" => Some(Self::Linker),
            "clang" | "flang" | "gfortran" | "gdc" | "gccgo" | "icx" | "icpx" | "ifx" | "c89"
            | "c99" | "mpicxx" | "mpifort" | "mpif90" => Some(Self::Driver),
            "ar" | "ranlib" | "as" | "cpp" | "nm" | "objcopy" | "strip" | "dwp" | "dsymutil"
            | "cc1" | "cc1plus" | "cc1obj" | "cc1objplus" | "f951" | "d21" | "go1" | "gnat1"
            | "lto1" | "cmake" | "nasm" | "yasm" => Some(Self::Tool),
            name if !name.contains('.')
                && (name.ends_with("cc") || name.ends_with("++") || name.ends_with("clang")) =>
            {
                Some(Self::Driver)
            }
            _ => None,
        }
    }
}

/// "gcc" for "/usr/bin/riscv64-linux-gnu-gcc-12"; empty for an option.
pub(crate) fn base_name(path: &OsStr) -> &str {
    if let [b'-' | b'@', ..] = path.as_encoded_bytes() {
        return "";
    }
    let name = Path::new(path).file_name().and_then(OsStr::to_str);
    let mut parts = name.unwrap_or_default().rsplit('-');
    let base = parts.find(|part| !is_version(part) && !matches!(*part, "posix" | "win32"));
    base.unwrap_or_default()
}

pub(crate) fn is_version(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && (text.bytes()).all(|byte| byte.is_ascii_digit() || byte == b'.')
}

/// "19" for "ld.lld-19", and for a file in "/usr/lib/llvm-19/bin" or "/usr/lib/llvm-19/lib".
pub(crate) fn version_in_name(path: &Path) -> Option<&str> {
    let mut names = path.iter().rev().map(OsStr::to_str);
    let suffix = names.next()??.rsplit('-').next();
    let by_suffix = suffix.filter(|suffix| is_version(suffix));
    let by_folder = || names.nth(1)??.strip_prefix("llvm-");
    by_suffix.or_else(by_folder).filter(|text| is_version(text))
}

/// 19 for "19.1.7".
pub(crate) fn major(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::Program::{self, Driver, Linker, Tool};

    #[test]
    fn names_tell_the_version() {
        for (name, expected) in [
            ("ld.lld-19", Some("19")),
            ("/usr/bin/riscv64-linux-gnu-ld-2.46", Some("2.46")),
            ("/usr/lib/llvm-19/bin/ld.lld", Some("19")),
            ("/usr/lib/llvm-19/bin/ld.lld-22", Some("22")),
            ("/usr/bin/ld.lld", None),
            ("/opt/llvm-project/bin/ld.lld", None),
            ("aarch64-linux-android19-ld", None),
        ] {
            assert_eq!(super::version_in_name(name.as_ref()), expected, "{name}");
        }
    }

    #[test]
    fn programs_are_told_from_inputs() {
        for (name, expected) in [
            ("ld", Some(Linker)),
            ("/usr/bin/ld.lld-22", Some(Linker)),
            ("riscv64-linux-gnu-ld.bfd", Some(Linker)),
            ("rust-lld", Some(Linker)),
            ("cc", Some(Driver)),
            ("clang++-22", Some(Driver)),
            ("aarch64-linux-android21-clang", Some(Driver)),
            ("/opt/x/arm-none-eabi-gcc-13.2.1", Some(Driver)),
            ("x86_64-w64-mingw32-g++-posix", Some(Driver)),
            ("mpicc", Some(Driver)),
            ("gcc-ar-12", Some(Tool)),
            ("ld.o", None),
            ("ld.so", None),
            ("main.cc", None),
            ("libgcc.a", None),
            ("-lgcc", None),
            ("-lstdc++", None),
            ("@cc", None),
        ] {
            assert_eq!(Program::named(name.as_ref()), expected, "{name}");
        }
    }
}
