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

/// How toolchains differ over vector names and function attributes.
impl Toolchain {
    /// In a vector name, the ISA `r` means RVV.
    pub(crate) fn knows_rvv_names(self) -> bool {
        self.major() >= 22
    }

    /// A vector function may return a struct, each field of which becomes a vector.
    pub(crate) fn widens_struct_results(self) -> bool {
        self.major() >= 22
    }

    /// A vector function of one lane returns `double`, not `<1 x double>`.
    pub(crate) fn keeps_one_lane_results_scalar(self) -> bool {
        self.major() >= 22
    }

    /// A type on its own may not mention a `%name`, which nothing defines.
    pub(crate) fn refuses_undefined_types(self) -> bool {
        self.major() >= 22
    }

    /// For R600 the inliner compares sets of features, and not how the attributes are spelled.
    pub(crate) fn inlines_r600_subsets(self) -> bool {
        self.major() >= 22
    }

    /// `unsafe-fp-math` and `approx-func-fp-math` are still set by clang and merged by the inliner.
    pub(crate) fn has_unsafe_math_attributes(self) -> bool {
        self.major() < 22
    }

    /// An AMDGCN function without a wavefront size gets 32, even before gfx10.
    pub(crate) fn defaults_every_gpu_to_wave32(self) -> bool {
        self.major() < 22
    }

    /// The inliner keeps streaming code out of other code, and minds ZT0 as it does ZA.
    pub(crate) fn guards_sme_state_when_inlining(self) -> bool {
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
