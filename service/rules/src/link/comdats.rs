//! Inline functions whose kept copy needs more than the copies that it replaces.

use foldhash::{HashMap, HashSet};

use super::LinkInput;
use crate::finding::Finding;
use crate::memo::Memo;
use crate::merge::Needs;
use crate::summary::{FunctionTable, Module};
use crate::target::FeatureSet;
use crate::wording::{listed, listed_up_to, quoted};
use crate::{Code, Diagnostic, text};

const MOST_FEATURES: usize = 8;

#[derive(Clone, Copy)]
struct Definition {
    /// Its module's position among the loaded ones.
    owner: usize,
    features: FeatureSet,
}

/// Replacements that bring the same features.
#[derive(Default)]
struct Cause<'a> {
    features: FeatureSet,
    functions: Vec<&'a str>,
    winners: Vec<usize>,
    losers: Vec<usize>,
}

/// `needs` are those of `loaded`.
pub(super) fn differing_copies<'a>(
    inputs: &[LinkInput<'a>],
    loaded: &[Module<'a>],
    needs: &Needs,
) -> Vec<Finding<'a>> {
    let mut kept: HashMap<&str, Definition> = HashMap::default();
    let mut causes: Memo<FeatureSet, Cause> = Memo::default();
    for (owner, module) in loaded.iter().enumerate() {
        let functions = inputs[module.input].functions.get(module.index);
        let functions = functions.into_iter().flat_map(FunctionTable::iter);
        for (name, function) in functions.filter(|(_, each)| each.in_comdat && !each.is_local) {
            let features = needs
                .of_group(owner, function.group as usize)
                .unwrap_or_default();
            let winner = *kept.entry(name).or_insert(Definition { owner, features });
            let features = winner.features - features;
            if !features.is_empty() {
                let cause = causes.get(features, || Cause {
                    features,
                    ..Cause::default()
                });
                cause.functions.push(name);
                cause.winners.push(winner.owner);
                cause.losers.push(owner);
            }
        }
    }
    let causes = causes.into_values().into_iter();
    causes.map(|cause| cause.finding(loaded, needs)).collect()
}

impl<'a> Cause<'a> {
    fn finding(self, loaded: &[Module<'a>], needs: &Needs) -> Finding<'a> {
        let modules =
            |positions: &[usize]| Vec::from_iter(distinct(positions).map(|at| loaded[at]));
        let (winners, losers) = (
            listed(modules(&self.winners)),
            listed(modules(&self.losers)),
        );
        let features = listed_up_to(MOST_FEATURES, needs.vocabulary().names(self.features));
        let message = text![
            "the linker keeps ",
            listed(distinct(&self.functions).map(quoted)),
            " from ",
            winners,
            ", built with ",
            features,
            ", in place of the code in ",
            losers,
            ", built without"
        ];
        let help = text![
            "link ",
            losers,
            " first, or give the inline functions of ",
            winners,
            " internal linkage or a namespace of their own"
        ];
        let warning = Diagnostic::warning(Code::ComdatFeaturesDiffer, message).with_help(help);
        Finding::new(warning, modules(&[self.winners, self.losers].concat()))
    }
}

fn distinct<T: Copy + Eq + std::hash::Hash>(all: &[T]) -> impl Iterator<Item = T> {
    let mut seen = HashSet::default();
    all.iter().copied().filter(move |&one| seen.insert(one))
}
