//! The LLVM releases whose behaviour the rules reproduce.

use std::fmt;
use std::str::FromStr;

use crate::target::tables::{self, Tables};
use crate::{Refusal, text};

/// An LLVM release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Toolchain {
    Llvm19,
    #[default]
    Llvm22,
}

impl Toolchain {
    /// Newest first.
    pub const ALL: [Self; 2] = [Self::Llvm22, Self::Llvm19];

    pub fn name(self) -> &'static str {
        match self {
            Self::Llvm19 => "llvm-19",
            Self::Llvm22 => "llvm-22",
        }
    }

    pub fn major(self) -> u32 {
        match self {
            Self::Llvm19 => 19,
            Self::Llvm22 => 22,
        }
    }
}

/// How toolchains differ over targets and linking.
impl Toolchain {
    pub(crate) fn tables(self) -> &'static Tables {
        match self {
            Self::Llvm19 => &tables::llvm19::TABLES,
            Self::Llvm22 => &tables::llvm22::TABLES,
        }
    }

    /// RISC-V `c` and the `zc…` extensions imply each other, depending on `f` and `d`.
    pub(crate) fn relates_compressed_extensions(self) -> bool {
        self.major() >= 22
    }

    /// RISC-V `a` and `b` are added once all their parts are present.
    pub(crate) fn assembles_a_and_b(self) -> bool {
        self.major() >= 22
    }

    /// An ISA string may name `zicsr` and `zifencei` after `g`, which includes them.
    pub(crate) fn lets_g_repeat_its_parts(self) -> bool {
        self.major() >= 22
    }

    /// The linker reads and writes the property notes of RISC-V.
    pub(crate) fn links_riscv_notes(self) -> bool {
        self.major() >= 22
    }

    /// The linker reads the build attributes of AArch64.
    pub(crate) fn links_aarch64_attributes(self) -> bool {
        self.major() >= 22
    }

    /// AVX-512 brings the separate feature `evex512` unless a flag names that.
    pub(crate) fn adds_evex512(self) -> bool {
        self.major() < 22
    }

    /// An AMDGCN target always ends up with exactly one wavefront size.
    pub(crate) fn settles_wave_size(self) -> bool {
        self.major() >= 22
    }

    /// The `e_flags` of a generic AMD GPU carry its version.
    pub(crate) fn versions_generic_gpus(self) -> bool {
        self.major() >= 22
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Toolchain {
    type Err = Refusal;

    /// The empty name is the default toolchain.
    fn from_str(name: &str) -> Result<Self, Refusal> {
        if name.is_empty() {
            return Ok(Self::default());
        }
        let known = Self::ALL.into_iter().find(|known| known.name() == name);
        known.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Refusal(text!["unknown toolchain '", name, "'; known are ", names])
        })
    }
}
