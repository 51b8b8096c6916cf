//! Which modules make a union of RISC-V extensions impossible.

use super::{Conflict, Isa};
use crate::finding::{Finding, Side, sides};
use crate::ordered::{OrderedMap, position_of};
use crate::summary::Module;
use crate::tables::FeatureSet;
use crate::wording::{USES, listed, subject};
use crate::{Code, Diagnostic, Text, text};

/// An `extension-conflict` for each reason why `union`, the closed union of `isas`, is impossible.
pub(crate) fn extension_conflicts<'a, 'i>(
    union: &Isa,
    isas: impl Iterator<Item = (Module<'a>, &'i Isa)> + Clone,
) -> Vec<Finding<'a>> {
    let vocabulary = union.vocabulary();
    let mut closed = OrderedMap::default();
    let each = union.conflicts().into_iter().map(|conflict| {
        // Modules that agree on the few extensions involved are equally guilty.
        let involved = vocabulary.set(&conflict.involved());
        let mut examples = OrderedMap::default();
        let kinds = isas.clone().filter_map(|(module, isa)| {
            let own = *closed
                .entry(isa.known())
                .or_insert_with(|| isa.with_known_of(isa).known())
                & involved;
            (!own.is_empty()).then(|| (module, position_of(&mut examples, own, || (own, isa))))
        });
        let mut kinds = sides(kinds);
        let guilty = guilty(conflict, &Vec::from_iter(examples.values().copied()));
        kinds.retain(|kind| guilty.contains(&kind.value));

        let clause = |kind: &Side<usize>| {
            let names = vocabulary.names(examples[kind.value].0);
            text![subject(&kind.modules, USES), " ", listed(names)]
        };
        let message = text![conflict, ": ", Text::join(kinds.iter().map(clause), "; ")];
        let help = text![conflict.remedy(), ", in every module"];
        let error = Diagnostic::error(Code::ExtensionConflict, message).with_help(help);
        Finding::new(
            error,
            kinds.into_iter().flat_map(|kind| kind.modules).collect(),
        )
    });
    each.collect()
}

/// The kinds that have the conflict alone; failing that, in pairs; failing that, all together.
fn guilty(conflict: Conflict, kinds: &[(FeatureSet, &Isa)]) -> Vec<usize> {
    let clash = |a: usize, b: usize| {
        kinds[a]
            .1
            .with_known_of(kinds[b].1)
            .conflicts()
            .contains(&conflict)
    };
    let all = 0..kinds.len();
    let alone = all.clone().filter(|&a| clash(a, a)).collect();
    let paired = all
        .clone()
        .filter(|&a| all.clone().any(|b| clash(a, b)))
        .collect();
    let found = [alone, paired]
        .into_iter()
        .find(|found: &Vec<_>| !found.is_empty());
    found.unwrap_or_else(|| all.collect())
}
