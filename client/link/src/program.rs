//! Tells a toolchain's programs apart by name.

use std::ffi::OsStr;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Program {
    Linker,
    Driver,
    /// Runs the command that follows it.
    Wrapper,
}

impl Program {
    pub(crate) fn named(path: &OsStr) -> Option<Self> {
        match base_name(path) {
            "ld" | "ld.bfd" | "ld.gold" | "ld.lld" | "ld.mold" | "lld" | "gold" | "mold"
            | "wild" | "collect2" => Some(Self::Linker),
            "ccache" | "sccache" | "distcc" | "icecc" => Some(Self::Wrapper),
            "clang" | "flang" | "gfortran" | "gdc" | "gccgo" | "icx" | "icpx" | "mpicxx"
            | "mpifort" => Some(Self::Driver),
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
    let name = Path::new(path)
        .file_name()
        .and_then(OsStr::to_str)
        .unwrap_or_default();
    let is_version = |part: &&str| {
        part.bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
    };
    name.rsplit('-')
        .find(|part| !is_version(part))
        .unwrap_or_default()
}

/// 19 for "clang-19", "ld.lld-19" and "/usr/lib/llvm-19/bin/ld.lld"; `None` outside LLVM.
pub(crate) fn llvm_release(program: &OsStr) -> Option<u32> {
    if !matches!(
        base_name(program),
        "ld.lld" | "lld" | "clang" | "clang++" | "flang"
    ) {
        return None;
    }
    let major = |version: &str| version.split('.').next()?.parse().ok();
    let mut names = Path::new(program).iter().rev().map(OsStr::to_str);
    let by_suffix = names.next()??.rsplit('-').next().and_then(major);
    by_suffix.or_else(|| major(names.nth(1)??.strip_prefix("llvm-")?))
}

#[cfg(test)]
mod tests {
    use super::Program::{self, Driver, Linker, Wrapper};

    #[test]
    fn names_tell_the_llvm_release() {
        for (name, expected) in [
            ("ld.lld-19", Some(19)),
            ("/usr/bin/riscv64-linux-gnu-clang++-22.1", Some(22)),
            ("/usr/lib/llvm-19/bin/ld.lld", Some(19)),
            ("/usr/lib/llvm-19/bin/ld.lld-22", Some(22)),
            ("/usr/bin/ld.lld", None),
            ("aarch64-linux-android19-clang", None),
            ("gcc-19", None),
        ] {
            assert_eq!(super::llvm_release(name.as_ref()), expected, "{name}");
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
            ("mpicc", Some(Driver)),
            ("ccache", Some(Wrapper)),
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
