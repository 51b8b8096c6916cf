//! The shapes of the generated tables, which `subtarget-tables` fills from each LLVM release.
//!
//! Names lie apart from the bit sets, so that loading the program relocates as little as it can.

#[rustfmt::skip]
pub(crate) mod llvm19;
#[rustfmt::skip]
pub(crate) mod llvm22;

mod feature_set;

use std::fmt;

use feature_set::set;
pub(crate) use feature_set::{FeatureSet, Flag};

/// The size of each release's largest vocabulary.
const MOST_NAMES: &[usize] = &[llvm19::MOST_NAMES, llvm22::MOST_NAMES];

pub(crate) struct Tables {
    pub(crate) aarch64: BackEnd,
    pub(crate) amdgcn: BackEnd,
    pub(crate) r600: BackEnd,
    pub(crate) riscv: BackEnd,
    pub(crate) x86: BackEnd,
    pub(crate) isa: IsaTable,
    /// What `-march` takes, such as `armv8.2-a`.
    pub(crate) aarch64_architectures: &'static [(&'static str, FeatureSet)],
    /// What may follow a `+` in `-march` and `-mcpu`.
    pub(crate) aarch64_modifiers: &'static [(&'static str, FeatureSet)],
    pub(crate) gpus: &'static [Gpu],
    pub(crate) libcalls: &'static [Libcalls],
    /// The functions whose calls the optimiser may recognise, separated by white space.
    pub(crate) library_functions: &'static str,
}

pub(crate) struct BackEnd {
    pub(crate) features: Vocabulary,
    /// Sorted, aliases included.
    pub(crate) processor_names: &'static [&'static str],
    pub(crate) processors: &'static [Processor],
    /// The features that clang lets users ask for by name.
    pub(crate) selectable: FeatureSet,
    /// A callee may have these though its caller does not.
    pub(crate) inlining_ignores: FeatureSet,
    /// Likewise, but a caller that has one of these refuses a callee that does not.
    pub(crate) inlining_inverts: FeatureSet,
}

impl BackEnd {
    /// Knows no processor and no feature.
    pub(crate) const EMPTY: Self = Self {
        features: Vocabulary {
            names: &[],
            implications: &[],
        },
        processor_names: &[],
        processors: &[],
        selectable: set(&[]),
        inlining_ignores: set(&[]),
        inlining_inverts: set(&[]),
    };
}

/// Names that imply each other. A name's position is its bit in a [`FeatureSet`].
pub(crate) struct Vocabulary {
    /// Sorted bytewise.
    pub(crate) names: &'static [&'static str],
    pub(crate) implications: &'static [Implications],
}

/// All that a name implies, and all that implies it; both include the name itself.
pub(crate) struct Implications(pub(crate) FeatureSet, pub(crate) FeatureSet);

/// Every set includes what its members imply.
pub(crate) struct Processor {
    /// The position of the processor that this name stands for.
    pub(crate) canonical: usize,
    pub(crate) features: FeatureSet,
    pub(crate) tuning: FeatureSet,
    /// What clang turns on for the processor, which may be more than the back end does.
    pub(crate) granted: FeatureSet,
}

/// The extensions of RISC-V, as ISA strings name them.
pub(crate) struct IsaTable {
    pub(crate) vocabulary: Vocabulary,
    /// One for each name of the vocabulary.
    pub(crate) extensions: &'static [Extension],
    /// Names and their ISA strings.
    pub(crate) profiles: &'static [(&'static str, &'static str)],
}

pub(crate) struct Extension {
    pub(crate) version: Version,
    /// Its position among the back end's features.
    pub(crate) feature: usize,
    pub(crate) is_experimental: bool,
}

/// The major and minor version of a RISC-V extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Version(pub(crate) u32, pub(crate) u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}p{}", self.0, self.1)
    }
}

pub(crate) struct Gpu {
    pub(crate) name: &'static str,
    /// What stands for it in `e_flags`.
    pub(crate) number: u32,
    /// The settings that its target ID may have.
    pub(crate) settings: &'static [&'static str],
}

/// The runtime library calls that exactly these architectures have.
pub(crate) struct Libcalls {
    pub(crate) architectures: &'static [&'static str],
    /// Separated by white space.
    pub(crate) names: &'static str,
}
