//! The shapes of the generated tables, which `subtarget-tables` fills from each LLVM release.
//!
//! Names lie apart from the bit sets, so that loading the program relocates as little as it can.

#[rustfmt::skip]
pub(crate) mod llvm19;
#[rustfmt::skip]
pub(crate) mod llvm22;

use super::FeatureSet;
use super::riscv::Version;

pub(crate) struct Tables {
    pub(super) aarch64: BackEnd,
    pub(super) amdgcn: BackEnd,
    pub(super) r600: BackEnd,
    pub(super) riscv: BackEnd,
    pub(super) x86: BackEnd,
    pub(super) isa: IsaTable,
    /// What `-march` takes, such as `armv8.2-a`.
    pub(super) aarch64_architectures: &'static [(&'static str, FeatureSet)],
    /// What may follow a `+` in `-march` and `-mcpu`.
    pub(super) aarch64_modifiers: &'static [(&'static str, FeatureSet)],
    pub(super) gpus: &'static [Gpu],
    pub(super) libcalls: &'static [Libcalls],
    /// The functions whose calls the optimiser may recognise, separated by white space.
    pub(crate) library_functions: &'static str,
}

pub(crate) struct BackEnd {
    pub(crate) features: Vocabulary,
    /// Sorted, aliases included.
    pub(super) processor_names: &'static [&'static str],
    pub(super) processors: &'static [Processor],
    /// The features that clang lets users ask for by name.
    pub(super) selectable: FeatureSet,
    /// A callee may have these though its caller does not.
    pub(crate) inlining_ignores: FeatureSet,
    /// Likewise, but a caller that has one of these refuses a callee that does not.
    pub(crate) inlining_inverts: FeatureSet,
}

/// Names that imply each other. A name's position is its bit in a [`FeatureSet`].
pub(crate) struct Vocabulary {
    /// Sorted bytewise.
    pub(super) names: &'static [&'static str],
    pub(super) implications: &'static [Implications],
}

/// All that a name implies, and all that implies it; both include the name itself.
pub(super) struct Implications(pub(super) FeatureSet, pub(super) FeatureSet);

/// Every set includes what its members imply.
pub(crate) struct Processor {
    /// The position of the processor that this name stands for.
    pub(super) canonical: usize,
    pub(crate) features: FeatureSet,
    pub(crate) tuning: FeatureSet,
    /// What clang turns on for the processor, which may be more than the back end does.
    pub(super) granted: FeatureSet,
}

/// The extensions of RISC-V, as ISA strings name them.
pub(super) struct IsaTable {
    pub(super) vocabulary: Vocabulary,
    /// One for each name of the vocabulary.
    pub(super) extensions: &'static [Extension],
    /// Names and their ISA strings.
    pub(super) profiles: &'static [(&'static str, &'static str)],
}

pub(super) struct Extension {
    pub(super) version: Version,
    /// Its position among the back end's features.
    pub(super) feature: usize,
    pub(super) is_experimental: bool,
}

pub(super) struct Gpu {
    pub(super) name: &'static str,
    /// What stands for it in `e_flags`.
    pub(super) number: u32,
    /// The settings that its target ID may have.
    pub(super) settings: &'static [&'static str],
}

/// The runtime library calls that exactly these architectures have.
pub(super) struct Libcalls {
    pub(super) architectures: &'static [&'static str],
    /// Separated by white space.
    pub(super) names: &'static str,
}
