//! What code needs that is no feature: an instruction set state, or a vector length.

use super::{Baseline, offer};
use crate::arch::riscv::EF_RVC;
use crate::arch::{Target, aarch64, arm, gcc, split_modifiers};
use crate::summary::{AssumptionsByInput, Module, VectorLengths};
use crate::wording::shortened;
use crate::{Code, Diagnostic, Text, Toolchain, text};

const SHORTEST_SVE: u32 = 128;
const LONGEST_SVE: u32 = 2048;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Modes {
    pub(super) is_arm_state: bool,
    /// `EF_RISCV_RVC`, which `.option rvc` sets without a change to the ISA string.
    pub(super) is_compressed: bool,
    pub(super) vector_lengths: Option<VectorLengths>,
}

impl Modes {
    pub(super) fn of(
        toolchain: Toolchain,
        target: Target,
        module: Module,
        assumptions: AssumptionsByInput,
    ) -> Self {
        let lengths = assumptions.of(module).and_then(|it| it.vector_lengths);
        Self {
            is_arm_state: target == Target::Arm
                && arm::has_arm_state_code(toolchain, module, assumptions),
            is_compressed: target.xlen().is_some()
                && module
                    .elf()
                    .is_some_and(|elf| elf.has_code && elf.flags & EF_RVC != 0),
            vector_lengths: lengths.filter(|_| target == Target::Aarch64),
        }
    }
}

/// How a baseline fails the modes of some code.
pub(super) struct Misfit {
    /// It follows "needs".
    needed: Text,
    help: &'static str,
    /// Otherwise the baseline does not say.
    is_certain: bool,
}

impl Misfit {
    /// `subject` ends in "needs".
    pub(super) fn diagnostic(self, subject: Text) -> Diagnostic {
        let message = text![subject, " ", self.needed];
        let found = match self.is_certain {
            true => Diagnostic::error(Code::ExceedsBaseline, message),
            false => Diagnostic::warning(Code::BaselineUnverified, message),
        };
        found.with_help(self.help)
    }
}

impl Baseline<'_> {
    pub(super) fn misfit(&self, modes: Modes) -> Option<Misfit> {
        let has = |name| offer::vocabulary(self.toolchain, self.target).has(self.offered, name);
        let lacked = |what: &str, help| {
            let needed = text![
                what,
                ", which the baseline ",
                shortened(self.name),
                " lacks"
            ];
            Some(Misfit {
                needed,
                help,
                is_certain: true,
            })
        };
        if modes.is_arm_state && has("noarm") {
            return lacked(
                "Arm state",
                "rebuild with -mthumb and the -mcpu of the baseline",
            );
        }
        if modes.is_compressed && !has("c") && !has("zca") {
            return lacked(
                "c (EF_RISCV_RVC is set)",
                "remove `.option rvc` from the assembly, or add c to the baseline",
            );
        }
        // Without SVE, the feature itself is the finding.
        let VectorLengths { least, most } = modes.vector_lengths.filter(|_| has("sve"))?;
        if least <= SHORTEST_SVE && most >= LONGEST_SVE {
            return None;
        }
        let range = match most {
            LONGEST_SVE.. => text!["at least ", least],
            _ if least == most => text![least],
            _ => text![least, " to ", most],
        };
        let own = aarch64::sve_bits(gcc::processor(split_modifiers(self.name).0));
        let offered = own.map_or(text![" leaves their length open"], |bits| {
            text![" has ", bits]
        });
        let fits = own.is_some_and(|bits| (least..=most).contains(&bits));
        let baseline = text![", but the baseline ", shortened(self.name), offered];
        (!fits).then(|| Misfit {
            needed: text!["SVE vectors of ", range, " bits", baseline],
            help: "rebuild without -msve-vector-bits, or name a processor of that vector length",
            is_certain: own.is_some(),
        })
    }
}
