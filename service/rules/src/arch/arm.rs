//! 32-bit Arm.

use crate::summary::{Body, Module};

const TAG_ABI_FP_NUMBER_MODEL: u64 = 23;
const TAG_ABI_VFP_ARGS: u64 = 28;

// Values of `Tag_ABI_VFP_args`.
pub(crate) const CORE_REGISTERS: u64 = 0;
pub(crate) const VFP_REGISTERS: u64 = 1;
pub(crate) const FITS_ALL: u64 = 3;

/// How a module passes floating-point arguments.
pub(crate) struct FloatUsage {
    pub(crate) has_floats: bool,
    /// `Tag_ABI_VFP_args`, where it is written out.
    pub(crate) stated: Option<u64>,
}

impl FloatUsage {
    pub(crate) fn of(module: Module) -> Self {
        match &module.summary.body {
            Body::Elf(elf) => {
                let number = |tag| {
                    elf.attributes("aeabi")
                        .find(|found| found.tag == tag)?
                        .value
                        .as_number()
                };
                Self {
                    has_floats: number(TAG_ABI_FP_NUMBER_MODEL).is_some_and(|model| model != 0),
                    stated: number(TAG_ABI_VFP_ARGS),
                }
            }
            // Code generation takes the convention from the triple, and omits the default.
            Body::Ir(ir) => Self {
                has_floats: true,
                stated: ir.triple.contains("eabihf").then_some(VFP_REGISTERS),
            },
        }
    }
}
