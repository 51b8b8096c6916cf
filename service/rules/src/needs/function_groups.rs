//! What the function groups of many modules need, with each distinct target resolved once.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::arch::riscv::Isa;
use crate::arch::{FunctionTarget, Target};
use crate::finding::{Finding, sides};
use crate::ordered::{OrderedMap, position_of};
use crate::summary::{IrSummary, Module};
use crate::tables::FeatureSet;
use crate::wording::{USES, did_you_mean, listed, quoted, subject};
use crate::{Code, Diagnostic, Text, Toolchain, text};

/// Further ones share a warning. Looking for a near name is slow, and each warning repeats the
/// names of its modules.
const MOST_UNKNOWN_CPUS: usize = 8;

pub(super) struct Functions<'a> {
    toolchain: Toolchain,
    target: Target,
    requirable: FeatureSet,
    distinct: OrderedMap<FunctionTarget<'a>, Resolved<'a>>,
    /// The groups of all modules, in order, as positions in `distinct`.
    groups: Vec<usize>,
    /// The modules of groups that have unknown names, with the group's position in `distinct`.
    doubtful: Vec<(Module<'a>, usize)>,
    /// Turning off an unknown feature hides no need, so these are only the enabled ones.
    unknown_features: HashSet<Cow<'a, str>>,
}

struct Resolved<'a> {
    features: FeatureSet,
    unknown_cpu: Option<&'a str>,
    has_unknown_features: bool,
}

impl<'a> Functions<'a> {
    pub(super) fn new(toolchain: Toolchain, target: Target) -> Self {
        Self {
            toolchain,
            target,
            requirable: target.requirable_features(toolchain),
            distinct: OrderedMap::default(),
            groups: Vec::new(),
            doubtful: Vec::new(),
            unknown_features: HashSet::default(),
        }
    }

    /// Returns the position of the module's first group.
    pub(super) fn add(&mut self, module: Module<'a>) -> usize {
        let first = self.groups.len();
        let Some(ir) = module.ir() else { return first };
        let (toolchain, target, requirable) = (self.toolchain, self.target, self.requirable);
        for function in ir.groups.iter().map(|group| FunctionTarget::of(ir, group)) {
            let at = position_of(&mut self.distinct, function, || {
                let subtarget = function.resolve(toolchain, target);
                let enabled = subtarget.unknown_flags.iter().filter(|flag| flag.enables);
                let has_unknown_features = enabled.clone().next().is_some();
                (self.unknown_features).extend(enabled.map(|flag| flag.name.clone()));
                Resolved {
                    features: match target.xlen() {
                        Some(xlen) => Isa::of_features(toolchain, xlen, subtarget.features).known(),
                        None => subtarget.features & requirable,
                    },
                    unknown_cpu: (!subtarget.is_cpu_known).then_some(subtarget.cpu),
                    has_unknown_features,
                }
            });
            self.groups.push(at);
            let resolved = &self.distinct[at];
            if resolved.unknown_cpu.is_some() || resolved.has_unknown_features {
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

    /// What the functions of a module that state a target need: any of them, and all of them.
    pub(super) fn stated(&self, ir: &IrSummary, first_group: usize) -> Option<[FeatureSet; 2]> {
        let groups = ir.groups.iter().zip(first_group..);
        let stated = groups.filter(|(group, _)| {
            !group.only_resolvers && FunctionTarget::of(ir, group).is_stated()
        });
        let each = stated.map(|(_, at)| [self.features(at); 2]);
        each.reduce(|[any, all], [next, _]| [any | next, all & next])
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
        let mut cpus =
            sides(doubtful.filter_map(|(module, resolved)| Some((module, resolved.unknown_cpu?))));
        let others = cpus.split_off(cpus.len().min(MOST_UNKNOWN_CPUS));
        let cpus = cpus.into_iter().map(|side| {
            let hint = did_you_mean(side.value, back_end.processor_names().iter().copied());
            let what = text!["the processor ", quoted(side.value)];
            warning(Code::UnknownCpu, what, hint, side.modules)
        });
        let others = others.first().map(|_| {
            let names = listed(others.iter().map(|side| quoted(side.value)));
            let mut users: Vec<_> = others
                .iter()
                .flat_map(|side| &side.modules)
                .copied()
                .collect();
            users.sort_by_key(|module| module.place());
            users.dedup();
            warning(
                Code::UnknownCpu,
                text!["the further processors ", names],
                Text::default(),
                users,
            )
        });

        let mut names: Vec<&str> = self.unknown_features.iter().map(AsRef::as_ref).collect();
        names.sort_unstable();
        let features = names.first().map(|&first| {
            let users = self
                .doubtful
                .iter()
                .filter(|&&(_, at)| self.distinct[at].has_unknown_features);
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
        cpus.chain(others).chain(features).collect()
    }
}
