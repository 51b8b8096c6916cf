//! What a module's code assumes of the processor and of other modules, beyond its features.

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use super::{FileSummary, Module, NameTable};
use crate::arch::{Machine, Target};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct Assumptions {
    /// An Arm ELF file has instructions for Arm state, as opposed to Thumb state.
    pub has_arm_state_code: bool,
    /// The convention that the visible functions of IR share.
    pub convention: CallConvention,
    /// The lengths of scalable vectors that all functions of IR allow.
    pub vector_lengths: Option<VectorLengths>,
    /// The visible functions of IR, defined or not, that take or return floats or vectors.
    pub calls: NameTable<CallShape>,
    /// Some of the IR could not be read for this record.
    pub is_incomplete: bool,
}

/// A range of lengths, in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct VectorLengths {
    pub least: u32,
    pub most: u32,
}

/// What the features of a function's two sides can change about a call to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct CallShape {
    pub role: CallRole,
    pub convention: CallConvention,
    pub takes_floats: bool,
    pub returns_floats: bool,
    /// The bits of the widest vector that is passed or returned as a value.
    pub widest_vector: u32,
    /// How many vectors of more than 128 bits are.
    pub wide_vectors: u32,
    /// A `byval` or `sret` parameter is aligned as only such a vector is.
    pub has_wide_vector_in_memory: bool,
}

impl CallShape {
    pub fn depends_on_features(&self) -> bool {
        self.takes_floats
            || self.returns_floats
            || self.widest_vector > 0
            || self.has_wide_vector_in_memory
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, GetSize,
)]
pub enum CallRole {
    #[default]
    Declared,
    WeakDefined,
    Defined,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum CallConvention {
    /// The triple decides.
    #[default]
    Default,
    ArmVfp,
    /// On Arm, floats go in core registers: `arm_aapcscc`, `arm_apcscc`, or a variadic function.
    ArmCore,
}

/// The records of a request's files, by input. A file may have none.
#[derive(Clone, Copy, Debug, Default)]
pub struct AssumptionsByInput<'a>(pub &'a [&'a [Assumptions]]);

impl<'a> AssumptionsByInput<'a> {
    pub(crate) fn of(self, module: Module) -> Option<&'a Assumptions> {
        self.0.get(module.input)?.get(module.index)
    }

    /// Whether a link reads the file's record.
    pub fn matter_to_link(file: &FileSummary) -> bool {
        file.modules_at(0).any(|module| match target_of(module) {
            Some(Target::Arm) => true,
            Some(Target::Aarch64 | Target::I386 | Target::X86_64) => module.ir().is_some(),
            Some(Target::Amdgcn | Target::R600 | Target::Riscv(_)) | None => false,
        })
    }

    /// Whether a merge reads it, of features or of attributes.
    pub fn matter_to_merge(file: &FileSummary, has_baseline: bool) -> bool {
        file.modules_at(0).any(|module| match target_of(module) {
            Some(Target::Arm) => true,
            Some(Target::Aarch64) => has_baseline && module.ir().is_some(),
            Some(
                Target::Amdgcn | Target::I386 | Target::R600 | Target::Riscv(_) | Target::X86_64,
            )
            | None => false,
        })
    }
}

fn target_of(module: Module) -> Option<Target> {
    Machine::of(module).target().ok()
}
