//! What modules need beyond some offer.

use super::Needs;
use crate::Text;
use crate::arch::riscv::Isa;
use crate::finding::sides;
use crate::ordered::{OrderedMap, position_of};
use crate::summary::Module;
use crate::tables::FeatureSet;
use crate::wording::{listed_up_to, shortened};

/// How many missing features a message spells out.
const MOST_NAMED: usize = 12;

pub(super) struct Shortfalls {
    /// Each distinct list of missing names.
    lists: Vec<Text>,
    /// For each distinct need, a position in `lists`.
    by_need: Vec<Option<usize>>,
}

impl Needs<'_> {
    /// `isa` may offer extensions that the toolchain has not heard of.
    pub(super) fn beyond(&self, offered: FeatureSet, isa: Option<&Isa>) -> Shortfalls {
        let is_offered = |name: &&str| isa.is_some_and(|isa| isa.has(name));
        let missing = self.distinct.values().map(|need| {
            let unknown: Vec<_> = need.unknown().filter(|name| !is_offered(name)).collect();
            (need.features - offered, unknown)
        });
        let missing: Vec<_> = missing.collect();
        let mut lists = OrderedMap::default();
        let by_need = missing.iter().map(|missing @ (known, unknown)| {
            let names = self.vocabulary().names(*known).map(shortened);
            let names = names.chain(unknown.iter().map(|name| shortened(name)));
            let is_short = !known.is_empty() || !unknown.is_empty();
            is_short.then(|| position_of(&mut lists, missing, || listed_up_to(MOST_NAMED, names)))
        });
        Shortfalls {
            by_need: by_need.collect(),
            lists: lists.into_values().collect(),
        }
    }
}

impl Shortfalls {
    /// Groups those of the modules that fall short by what they miss. Each comes with the position
    /// of its need.
    pub(super) fn causes<'a>(
        &self,
        modules: impl Iterator<Item = (Module<'a>, usize)>,
    ) -> Vec<(&Text, Vec<Module<'a>>)> {
        let short = modules.filter_map(|(module, need)| Some((module, self.by_need[need]?)));
        let each = sides(short).into_iter();
        each.map(|side| (&self.lists[side.value], side.modules))
            .collect()
    }
}
