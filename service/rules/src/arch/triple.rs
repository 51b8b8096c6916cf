//! Target triples, however they are spelled.

use std::fmt;

use super::{Machine, Target};
use crate::Refusal;

const UNKNOWN: &str = "unknown";
const VENDORS: &[&str] = &[
    "amd", "apple", "csr", "fsl", "ibm", "img", "intel", "mesa", "meta", "mti", "nvidia", "oe",
    "pc", "scei", "sie", "suse",
];
// Systems and environments are known by how they begin, since a version or a variant may follow.
const DARWIN_SYSTEMS: &[&str] = &[
    "bridgeos",
    "darwin",
    "driverkit",
    "ios",
    "macos",
    "tvos",
    "visionos",
    "watchos",
    "xros",
];
const OTHER_SYSTEMS: &[&str] = &[
    "aix",
    "amdhsa",
    "amdpal",
    "cuda",
    "cygwin",
    "dragonfly",
    "emscripten",
    "freebsd",
    "fuchsia",
    "haiku",
    "hermit",
    "hurd",
    "kfreebsd",
    "linux",
    "liteos",
    "managarm",
    "mesa3d",
    "mingw",
    "netbsd",
    "nvcl",
    "openbsd",
    "ps4",
    "ps5",
    "rtems",
    "serenity",
    "solaris",
    "uefi",
    "vulkan",
    "wasi",
    "win32",
    "windows",
    "zos",
];
const ENVIRONMENTS: &[&str] = &[
    "android",
    "code16",
    "coff",
    "coreclr",
    "cygnus",
    "eabi",
    "elf",
    "gnu",
    "itanium",
    "llvm",
    "macabi",
    "macho",
    "mlibc",
    "msvc",
    "musl",
    "ohos",
    "opencl",
    "pauthtest",
    "simulator",
];

/// A triple with each part in its place. It displays in normal form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Triple<'a> {
    arch: &'a str,
    vendor: &'a str,
    os: &'a str,
    /// Empty where there is none.
    environment: &'a str,
    /// What follows the environment, as written.
    rest: &'a str,
}

impl<'a> Triple<'a> {
    /// Any text is a triple; [`Triple::target`] says whether it has rules.
    pub(crate) fn parse(text: &'a str) -> Self {
        let split = |text: &'a str| text.split_once('-').unwrap_or((text, ""));
        let (arch, mut rest) = split(text.trim_ascii());
        let mut places = [""; 3];
        let mut next = 0;
        while !rest.is_empty() {
            let (part, after) = split(rest);
            // `none` is a system unless a real one follows, as in `aarch64-none-linux-gnu`.
            let own = match part {
                "none" if after.is_empty() || place_of(split(after).0) == Some(2) => Some(1),
                _ => place_of(part),
            };
            let place = match own {
                Some(own) if own >= next || places[own].is_empty() => own,
                _ if next < places.len() => next,
                _ => break,
            };
            rest = after;
            places[place] = if part == UNKNOWN { "" } else { part };
            next = next.max(place + 1);
        }
        let [vendor, os, environment] = places;
        let (os, environment) = match (os, environment) {
            ("win32" | "windows", "") => ("windows", "msvc"),
            ("win32", _) => ("windows", environment),
            ("mingw32" | "mingw64", "") => ("windows", "gnu"),
            ("cygwin", "") => ("windows", "cygnus"),
            _ => (os, environment),
        };
        let or_unknown = |part: &'a str| if part.is_empty() { UNKNOWN } else { part };
        Self {
            arch: match arch {
                "amd64" => "x86_64",
                "arm64" => "aarch64",
                "arm64_32" => "aarch64_32",
                _ => arch,
            },
            vendor: or_unknown(vendor),
            os: or_unknown(os),
            environment,
            rest,
        }
    }

    pub(crate) fn arch(&self) -> &'a str {
        self.arch
    }

    /// With its version, if it has one; `unknown` where there is none.
    pub(crate) fn os(&self) -> &'a str {
        self.os
    }

    /// Empty where there is none.
    pub(crate) fn environment(&self) -> &'a str {
        self.environment
    }

    #[must_use]
    pub(crate) fn with_arch(self, arch: &'a str) -> Self {
        Self { arch, ..self }
    }

    #[must_use]
    pub(crate) fn with_environment(self, environment: &'a str) -> Self {
        Self {
            environment,
            ..self
        }
    }

    pub(crate) fn is_darwin(&self) -> bool {
        begins_with_any(self.os, DARWIN_SYSTEMS)
    }

    /// Whether objects for it are ELF rather than Mach-O or COFF.
    pub(crate) fn is_elf(&self) -> bool {
        let states = |format| self.environment == format || self.rest == format;
        let is_foreign = self.is_darwin() || matches!(self.os, "windows" | "uefi");
        states("elf") || !(is_foreign || states("macho") || states("coff"))
    }

    /// Whether it asks for 32-bit pointers on a 64-bit architecture.
    pub(crate) fn has_narrow_pointers(&self) -> bool {
        matches!(self.environment, "gnux32" | "muslx32" | "gnu_ilp32")
    }

    pub(crate) fn target(&self) -> Result<Target, Refusal> {
        Machine::of_triple(self).target()
    }
}

impl fmt::Display for Triple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.arch, self.vendor, self.os)?;
        match (self.environment, self.rest) {
            ("", "") => Ok(()),
            (environment, "") => write!(f, "-{environment}"),
            ("", rest) => write!(f, "-{UNKNOWN}-{rest}"),
            (environment, rest) => write!(f, "-{environment}-{rest}"),
        }
    }
}

fn begins_with_any(part: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| part.starts_with(start))
}

/// 0 for a known vendor, 1 for a system, 2 for an environment.
fn place_of(part: &str) -> Option<usize> {
    let is_system = begins_with_any(part, OTHER_SYSTEMS) || begins_with_any(part, DARWIN_SYSTEMS);
    let kinds = [
        VENDORS.contains(&part),
        is_system,
        begins_with_any(part, ENVIRONMENTS),
    ];
    kinds.iter().position(|&fits| fits)
}
