//! Inline functions whose kept copy needs more than the copies that it replaces.

use foldhash::{HashMap, HashSet};

use super::Needs;
use crate::finding::Finding;
use crate::ordered::OrderedMap;

use crate::summary::{FunctionTable, Module};
use crate::tables::FeatureSet;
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

impl<'a> Needs<'a> {
    /// The modules must be in load order, since the first copy wins.
    pub(crate) fn differing_copies(
        &self,
        functions_of: impl Fn(Module<'a>) -> Option<&'a FunctionTable>,
        is_kept_from_object: impl Fn(&str) -> bool,
    ) -> Vec<Finding<'a>> {
        let mut kept: HashMap<&str, Definition> = HashMap::default();
        let mut causes: OrderedMap<FeatureSet, Cause> = OrderedMap::default();
        for (owner, each) in self.modules.iter().enumerate() {
            let functions = functions_of(each.module)
                .into_iter()
                .flat_map(FunctionTable::iter);
            for (name, function) in functions.filter(|(_, each)| each.in_comdat && !each.is_local) {
                let features = self
                    .of_group(owner, function.group as usize)
                    .unwrap_or_default();
                let winner = *kept.entry(name).or_insert(Definition { owner, features });
                let features = winner.features - features;
                if !features.is_empty() && !is_kept_from_object(name) {
                    let cause = causes.entry(features).or_insert_with(|| Cause {
                        features,
                        ..Cause::default()
                    });
                    cause.functions.push(name);
                    cause.winners.push(winner.owner);
                    cause.losers.push(owner);
                }
            }
        }
        let causes = causes.into_values();
        causes.map(|cause| cause.finding(self)).collect()
    }
}

impl<'a> Cause<'a> {
    fn finding(self, needs: &Needs<'a>) -> Finding<'a> {
        let modules = |positions: &[usize]| {
            Vec::from_iter(distinct(positions).map(|at| needs.modules[at].module))
        };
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
