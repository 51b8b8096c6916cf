//! Findings about the ISA strings of RISC-V modules. For other targets there are none.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Need, Needs};
use crate::finding::{Blame, Finding};

use crate::arch::riscv::{Isa, extension_conflicts};
use crate::summary::Module;
use crate::wording::{NEEDS, USES, listed, shortened, subject};
use crate::{Code, Diagnostic, text};

/// Each costs a pass over all modules, and no real link comes near this many.
const MOST_VERSION_MISMATCHES: usize = 64;

impl<'a> Needs<'a> {
    /// The closed union of what the modules need.
    pub(crate) fn union(&self) -> Option<Isa> {
        Isa::union(self.distinct.values().flat_map(|need| &need.isa))
    }

    pub(crate) fn conflicts(&self, union: &Isa) -> Vec<Finding<'a>> {
        let isas = self
            .iter()
            .filter_map(|(module, need)| Some((module, need.isa.as_ref()?)));
        extension_conflicts(union, isas)
    }

    /// An error for each extension whose major versions differ; the linker keeps the highest.
    pub(crate) fn version_mismatches(&self, blame: Blame) -> Vec<Finding<'a>> {
        let declared = self.distinct.values().flat_map(|need| &need.declared);
        let mut majors = HashMap::default();
        let all = declared.flat_map(Isa::iter);
        let differing =
            all.filter(|&(name, version)| *majors.entry(name).or_insert(version.0) != version.0);
        let names: BTreeSet<&str> = differing.map(|(name, _)| name).collect();
        let each = names
            .into_iter()
            .take(MOST_VERSION_MISMATCHES)
            .filter_map(|name| {
                let majors = |need: &Need| {
                    let versions = need.declared.iter().filter_map(|isa| isa.version(name));
                    versions.map(|version| version.0).collect()
                };
                let by_need: Vec<BTreeSet<u32>> = self.distinct.values().map(majors).collect();
                let clash = blame.clash(self.positions().flat_map(|(module, need)| {
                    by_need[need].iter().map(move |&major| (module, major))
                }))?;
                let describe = |major| text!["version ", major, ".x of ", shortened(name)];
                let remedy = text![
                    "for ",
                    describe(clash.expected.value),
                    "; major versions of an extension are not compatible"
                ];
                Some(clash.error(Code::ExtensionVersionMismatch, USES, describe, remedy))
            });
        each.collect()
    }

    /// Warns of those modules, among the ones that `counts` picks, that need more than the
    /// linker records.
    pub(crate) fn understated(
        &self,
        recorded: &Isa,
        counts: impl Fn(Module<'a>) -> bool,
    ) -> Vec<Finding<'a>> {
        let missing = self.beyond(recorded.known(), Some(recorded));
        let causes = missing.causes(self.positions().filter(|&(module, _)| counts(module)));
        let each = causes.into_iter().map(|(names, modules)| {
            let message = text![
                subject(&modules, NEEDS),
                " ",
                names,
                ", which the output's Tag_RISCV_arch will not show"
            ];
            let help = "link an object compiled with the same -march, so that loaders and \
                        disassemblers see these extensions";
            let warning = Diagnostic::warning(Code::ArchUnderstated, message).with_help(help);
            Finding::new(warning, modules)
        });
        each.collect()
    }

    pub(crate) fn inferred(&self) -> Option<Finding<'a>> {
        let inferred = self.iter().filter(|(_, need)| need.is_inferred);
        let modules: Vec<_> = inferred.map(|(module, _)| module).collect();
        modules.first()?;
        let message = text![
            "the ISA of ",
            listed(&modules),
            " is inferred from function attributes, for want of a riscv-isa flag"
        ];
        let help = "clang 19 and later write the flag; rustc does not";
        Some(Finding::new(
            Diagnostic::note(Code::IsaInferred, message).with_help(help),
            modules,
        ))
    }
}
