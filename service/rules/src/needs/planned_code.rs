//! What the code that a compiler has yet to generate will need, going by its flags.

use super::modes::Modes;
use super::{Baseline, offer};
use crate::abi::{self, Query};
use crate::arch::riscv::Isa;
use crate::arch::{Machine, Target, Triple};
use crate::summary::{Str, VectorLengths};
use crate::tables::FeatureSet;
use crate::wording::{listed, shortened};
use crate::{Code, Diagnostic, Text, Toolchain, is_sound, text};

pub(crate) struct PlannedCode {
    pub(crate) target: Target,
    /// In the vocabulary of [`Needs`](super::Needs).
    pub(super) features: FeatureSet,
    pub(super) modes: Modes,
    /// Some processor or feature is not known, so the code may need more.
    pub(crate) is_doubtful: bool,
}

impl PlannedCode {
    /// `None` where the flags come to no target.
    pub(crate) fn of(toolchain: Toolchain, query: &Query) -> Option<Self> {
        let resolved = abi::compute(toolchain, query)
            .ok()
            .filter(|it| is_sound(&it.diagnostics))?;
        let target = Triple::parse(&resolved.triple).target().ok()?;
        let features = match target.xlen() {
            Some(_) => Isa::parse_recorded(toolchain, &resolved.arch).ok()?.known(),
            None => {
                offer::vocabulary(toolchain, target).set(&resolved.features)
                    & target.requirable_features(toolchain)
            }
        };
        let bits = resolved
            .options
            .iter()
            .rev()
            .find_map(|option| option.strip_prefix("-msve-vector-bits="));
        let lengths = bits.and_then(|bits| {
            let least = bits.trim_end_matches('+').parse().ok()?;
            Some(VectorLengths {
                least,
                most: if bits.ends_with('+') { u32::MAX } else { least },
            })
        });
        let is_unknown = |code| matches!(code, Code::UnknownCpu | Code::UnknownFeature);
        Some(Self {
            target,
            features,
            modes: Modes {
                is_arm_state: target == Target::Arm && !resolved.features.contains(&"thumb-mode"),
                vector_lengths: lengths.filter(|_| resolved.features.contains(&"sve")),
                is_compressed: false,
            },
            is_doubtful: resolved
                .diagnostics
                .iter()
                .any(|found| is_unknown(found.code)),
        })
    }

    /// Without what the code of `other` needs too.
    #[must_use]
    pub(crate) fn beyond(mut self, other: &Self) -> Self {
        self.features = self.features - other.features;
        self.modes.is_arm_state &= !other.modes.is_arm_state;
        self
    }

    /// From the options that one of GCC's LTO objects records.
    pub(super) fn of_gcc_options(
        toolchain: Toolchain,
        machine: Machine,
        options: &[Str],
    ) -> Option<Self> {
        let arch = if machine.target() == Ok(Target::X86_64) {
            text!["x86_64"]
        } else {
            text![machine]
        };
        let command = ["gcc"]
            .into_iter()
            .chain(options.iter().map(|option| &**option));
        let query = Query {
            triple: &arch.into_template(),
            command: &Vec::from_iter(command.map(str::to_owned)),
            ..Query::default()
        };
        Self::of(toolchain, &query)
    }
}

impl Baseline<'_> {
    /// `what` says which code is planned, in the singular.
    pub(crate) fn check_planned(&self, planned: &PlannedCode, what: &Text) -> Vec<Diagnostic> {
        if let Some(foreign) = self.foreign_error(text![what, " is"]) {
            return vec![foreign];
        }
        let missing = planned.features - self.offered;
        let lacked = (!missing.is_empty()).then(|| {
            let names = listed(offer::vocabulary(self.toolchain, self.target).names(missing));
            let baseline = shortened(self.name);
            let message = text![
                what,
                " needs ",
                names,
                ", which the baseline ",
                baseline,
                " lacks"
            ];
            let help = text!["compile", self.remedy(missing)];
            Diagnostic::error(Code::ExceedsBaseline, message).with_help(help)
        });
        let misfit = self.misfit(planned.modes);
        let misfit = misfit.map(|misfit| misfit.diagnostic(text![what, " needs"]));
        lacked.into_iter().chain(misfit).collect()
    }
}
