//! What the function groups of many modules need, with each distinct target resolved once.

use std::borrow::Cow;

use crate::sections::{Finding, sides};
use crate::summary::{IrSummary, Module};
use crate::target::riscv::Isa;
use crate::target::wording::{USES, did_you_mean, listed, quoted, subject};
use crate::target::{FeatureSet, FunctionTarget, Memo, Target};
use crate::{Code, Diagnostic, Text, Toolchain, text};

/// Looking for a near name is slow, and more than a few suggestions help nobody.
const MOST_SUGGESTIONS: usize = 8;

pub(super) struct Functions<'a> {
    toolchain: Toolchain,
    target: Target,
    requirable: FeatureSet,
    distinct: Memo<FunctionTarget<'a>, Resolved<'a>>,
    /// The groups of all modules, in order, as positions in `distinct`.
    groups: Vec<usize>,
    /// The modules of groups that have unknown names, with the group's position in `distinct`.
    doubtful: Vec<(Module<'a>, usize)>,
}

struct Resolved<'a> {
    features: FeatureSet,
    unknown_cpu: Option<&'a str>,
    /// Turning off an unknown feature hides no need, so these are only the enabled ones.
    unknown_features: Vec<Cow<'a, str>>,
}

impl<'a> Functions<'a> {
    pub(super) fn new(toolchain: Toolchain, target: Target) -> Self {
        Self {
            toolchain,
            target,
            requirable: target.requirable_features(toolchain),
            distinct: Memo::default(),
            groups: Vec::new(),
            doubtful: Vec::new(),
        }
    }

    /// Returns the position of the module's first group.
    pub(super) fn add(&mut self, module: Module<'a>) -> usize {
        let first = self.groups.len();
        let Some(ir) = module.ir() else { return first };
        let (toolchain, target, requirable) = (self.toolchain, self.target, self.requirable);
        for function in ir.groups.iter().map(|group| FunctionTarget::of(ir, group)) {
            let at = self.distinct.position(function, || {
                let subtarget = function.resolve(toolchain, target);
                let enabled = subtarget
                    .unknown_flags
                    .into_iter()
                    .filter(|flag| flag.enables);
                Resolved {
                    features: match target {
                        Target::Riscv(xlen) => {
                            Isa::of_features(toolchain, xlen, subtarget.features).known()
                        }
                        _ => subtarget.features & requirable,
                    },
                    unknown_cpu: (!subtarget.is_cpu_known).then_some(subtarget.cpu),
                    unknown_features: enabled.map(|flag| flag.name).collect(),
                }
            });
            self.groups.push(at);
            let resolved = &self.distinct[at];
            if resolved.unknown_cpu.is_some() || !resolved.unknown_features.is_empty() {
                self.doubtful.push((module, at));
            }
        }
        first
    }

    pub(super) fn features(&self, group: usize) -> FeatureSet {
        self.distinct[self.groups[group]].features
    }

    /// What all functions of a module need. Resolvers are left out: they must run anywhere.
    pub(super) fn common(&self, ir: &IrSummary, first_group: usize) -> FeatureSet {
        let counted = ir
            .groups
            .iter()
            .zip(first_group..)
            .filter(|(group, _)| !group.only_resolvers);
        let each = counted.map(|(_, at)| self.features(at));
        each.reduce(|a, b| a & b).unwrap_or_default()
    }

    pub(super) fn unknown_names(&self) -> Vec<Finding<'a>> {
        let (toolchain, back_end) = (self.toolchain, self.target.back_end(self.toolchain));
        let warning = |code, what: Text, hint: Text, modules: Vec<Module<'a>>| {
            let message = text![
                subject(&modules, USES),
                " ",
                what,
                ", which ",
                toolchain,
                " does not know and ignores",
                hint
            ];
            let help = "choose a toolchain as new as the compiler; the code may need more than is reported";
            Finding::new(Diagnostic::warning(code, message).with_help(help), modules)
        };
        let doubtful = self
            .doubtful
            .iter()
            .map(|&(module, at)| (module, &self.distinct[at]));
        let cpus =
            sides(doubtful.filter_map(|(module, resolved)| Some((module, resolved.unknown_cpu?))));
        let cpus = cpus.into_iter().enumerate().map(|(index, side)| {
            let known = if index < MOST_SUGGESTIONS {
                back_end.processor_names()
            } else {
                &[]
            };
            let hint = did_you_mean(side.value, known.iter().copied());
            warning(
                Code::UnknownCpu,
                text!["the processor ", quoted(side.value)],
                hint,
                side.modules,
            )
        });

        let all = self
            .distinct
            .values()
            .iter()
            .flat_map(|resolved| &resolved.unknown_features);
        let mut names: Vec<&str> = all.map(AsRef::as_ref).collect();
        names.sort_unstable();
        names.dedup();
        let features = names.first().map(|&first| {
            let users = self
                .doubtful
                .iter()
                .filter(|&&(_, at)| !self.distinct[at].unknown_features.is_empty());
            let mut users: Vec<_> = users.map(|&(module, _)| module).collect();
            users.dedup();
            let (noun, hint) = match names.len() {
                1 => (
                    "the feature ",
                    did_you_mean(first, back_end.features.all().iter().copied()),
                ),
                _ => ("the features ", Text::default()),
            };
            let what = text![noun, listed(names.iter().map(|name| quoted(name)))];
            warning(Code::UnknownFeature, what, hint, users)
        });
        cpus.chain(features).collect()
    }
}
