//! The LLVM releases whose behaviour the rules reproduce.

use std::fmt;
use std::str::FromStr;

use crate::tables::{self, Tables};
use crate::{Refusal, Text, TextPart, text};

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

    pub(crate) fn release(self) -> &'static Release {
        match self {
            Self::Llvm19 => &LLVM_19,
            Self::Llvm22 => &LLVM_22,
        }
    }

    pub fn name(self) -> &'static str {
        self.release().name
    }

    pub fn major(self) -> u32 {
        self.release().major
    }

    pub(crate) fn tables(self) -> &'static Tables {
        self.release().tables
    }
}

/// All that differs between releases. No rule compares version numbers to find that out.
pub(crate) struct Release {
    name: &'static str,
    major: u32,
    tables: &'static Tables,
    /// RISC-V `c` and the `zc…` extensions imply each other, depending on `f` and `d`.
    pub(crate) relates_compressed_extensions: bool,
    /// RISC-V `a` and `b` are added once all their parts are present.
    pub(crate) assembles_a_and_b: bool,
    /// An ISA string may name `zicsr` and `zifencei` after `g`, which includes them.
    pub(crate) lets_g_repeat_its_parts: bool,
    /// The linker reads and writes the property notes of RISC-V.
    pub(crate) links_riscv_notes: bool,
    /// The linker reads the build attributes of AArch64.
    pub(crate) links_aarch64_attributes: bool,
    /// AVX-512 brings the separate feature `evex512` unless a flag names that.
    pub(crate) adds_evex512: bool,
    /// An AMDGCN target always ends up with exactly one wavefront size.
    pub(crate) settles_wave_size: bool,
    /// The `e_flags` of a generic AMD GPU carry its version.
    pub(crate) versions_generic_gpus: bool,
    /// In a vector name, the ISA `r` means RVV.
    pub(crate) knows_rvv_names: bool,
    /// A vector function may return a struct, each field of which becomes a vector.
    pub(crate) widens_struct_results: bool,
    /// A vector function of one lane returns `double`, not `<1 x double>`.
    pub(crate) keeps_one_lane_results_scalar: bool,
    /// A type on its own may not mention a `%name`, which nothing defines.
    pub(crate) refuses_undefined_types: bool,
    /// For R600 the inliner compares sets of features, and not how the attributes are spelled.
    pub(crate) inlines_r600_subsets: bool,
    /// `unsafe-fp-math` and `approx-func-fp-math` are still set by clang and merged by the inliner.
    pub(crate) has_unsafe_math_attributes: bool,
    /// An AMDGCN function without a wavefront size gets 32, even before gfx10.
    pub(crate) defaults_every_gpu_to_wave32: bool,
    /// The inliner keeps streaming code out of other code, and minds ZT0 as it does ZA.
    pub(crate) guards_sme_state_when_inlining: bool,
}

static LLVM_19: Release = Release {
    name: "llvm-19",
    major: 19,
    tables: &tables::llvm19::TABLES,
    relates_compressed_extensions: false,
    assembles_a_and_b: false,
    lets_g_repeat_its_parts: false,
    links_riscv_notes: false,
    links_aarch64_attributes: false,
    adds_evex512: true,
    settles_wave_size: false,
    versions_generic_gpus: false,
    knows_rvv_names: false,
    widens_struct_results: false,
    keeps_one_lane_results_scalar: false,
    refuses_undefined_types: false,
    inlines_r600_subsets: false,
    has_unsafe_math_attributes: true,
    defaults_every_gpu_to_wave32: true,
    guards_sme_state_when_inlining: false,
};

static LLVM_22: Release = Release {
    name: "llvm-22",
    major: 22,
    tables: &tables::llvm22::TABLES,
    relates_compressed_extensions: true,
    assembles_a_and_b: true,
    lets_g_repeat_its_parts: true,
    links_riscv_notes: true,
    links_aarch64_attributes: true,
    adds_evex512: false,
    settles_wave_size: true,
    versions_generic_gpus: true,
    knows_rvv_names: true,
    widens_struct_results: true,
    keeps_one_lane_results_scalar: true,
    refuses_undefined_types: true,
    inlines_r600_subsets: true,
    has_unsafe_math_attributes: false,
    defaults_every_gpu_to_wave32: false,
    guards_sme_state_when_inlining: true,
};

impl TextPart for Toolchain {
    fn append_to(&self, text: &mut Text) {
        text.push(self.name());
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
            Refusal::request(text!["unknown toolchain '", name, "'; known are ", names])
        })
    }
}
