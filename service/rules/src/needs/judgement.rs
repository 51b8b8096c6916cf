//! Holds modules to a baseline by all the evidence: attributes, notes and instructions.

use super::instructions::{self, Loaded, Program, Wanted};
use super::{Baseline, Needs};
use crate::finding::Finding;
use crate::summary::{Extensions, InstructionSet, Module};
use crate::tables::{FeatureSet, Vocabulary};

/// Older toolchains know these only together with SVE2.
const OLDER_NAMES: [(&str, &str); 4] = [
    ("sve-aes", "sve2-aes"),
    ("sve-bitperm", "sve2-bitperm"),
    ("sve-sha3", "sve2-sha3"),
    ("sve-sm4", "sve2-sm4"),
];

/// The extensions that a set of the toolchain's features amounts to.
pub(super) fn extensions_in(
    set: InstructionSet,
    vocabulary: &Vocabulary,
    features: FeatureSet,
) -> Extensions {
    set.those(|name| {
        let older = OLDER_NAMES.iter().filter(|row| row.0 == name);
        let mut names = older.map(|row| row.1).chain([name]);
        names.any(|name| vocabulary.has(features, name))
    })
}

impl<'a> Needs<'a> {
    /// `loaded` has the same modules as these needs. Without a baseline, only what harms any
    /// processor is reported.
    pub(crate) fn judge(
        &self,
        baseline: Option<&Baseline>,
        loaded: Loaded<'a>,
    ) -> Vec<Finding<'a>> {
        let key = |module: Module| module.place();
        if let Some(foreign) =
            baseline.and_then(|baseline| baseline.for_another_target(&loaded.parts))
        {
            return vec![foreign];
        }
        let dispatched = loaded
            .parts
            .iter()
            .zip(self.iter())
            .filter(|(part, (_, need))| {
                part.is_dispatched
                    || (part.is_runtime
                        && baseline.is_some_and(|it| it.lacks_only_neon(need.features)))
            });
        let dispatched: foldhash::HashSet<_> =
            dispatched.map(|(part, _)| key(part.module)).collect();
        let is_bound = |module| !dispatched.contains(&key(module));
        let is_link = loaded.is_link;
        let program = self.target.instruction_set().map(|set| {
            let offered = baseline.map(|baseline| baseline.offered);
            let each = self
                .iter()
                .map(|(_, need)| offered.is_some_and(|it| !(need.features - it).is_empty()));
            (set, Program::new(set, loaded, each.collect()))
        });
        let mut findings = Vec::new();
        if let Some(baseline) = baseline {
            let chosen = program
                .as_ref()
                .filter(|_| is_link)
                .map(|(_, it)| it.dispatched_ir());
            let is_chosen = |module| chosen.as_ref().is_some_and(|it| it.contains(&key(module)));
            findings.extend(baseline.check(self, |module| is_bound(module) && !is_chosen(module)));
            findings.extend(
                baseline.dispatch_assumed(self, |module| is_bound(module) && is_chosen(module)),
            );
            if is_link {
                findings.extend(baseline.check_functions(self, is_bound));
            }
        }
        let Some((set, program)) = program else {
            return findings;
        };
        if let Some(baseline) = baseline {
            let wanted = Wanted {
                name: baseline.name,
                option: baseline.option(),
            };
            let excesses =
                program.excesses(extensions_in(set, self.vocabulary(), baseline.offered));
            findings.extend(instructions::findings(&program, excesses, &wanted));
            findings.extend(instructions::unread(&program, &wanted));
            findings.extend(instructions::unread_constructors(&program, &wanted));
        }
        findings.extend(instructions::flushed_denormals(&program));
        findings
    }
}
