//! Names that imply each other, and sets of them as bits.

use std::collections::BTreeSet;

use crate::Result;
use crate::probe::Records;

pub(crate) struct Vocabulary<'a> {
    /// Sorted; a name's position is its bit.
    pub(crate) names: Vec<&'a str>,
    /// For each name, itself and all that it implies, directly or not.
    closures: Vec<BTreeSet<usize>>,
}

impl<'a> Vocabulary<'a> {
    /// The names of `named`, with the direct implications of `implications`.
    pub(crate) fn new(named: &'a Records, implications: &Records) -> Self {
        let names: Vec<&str> = named.keys().map(String::as_str).collect();
        let mut vocabulary = Self {
            names,
            closures: Vec::new(),
        };
        for start in 0..vocabulary.names.len() {
            let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(at) = pending.pop() {
                if reached.insert(at) {
                    let implied = implications.get(vocabulary.names[at]);
                    pending.extend(vocabulary.positions(implied.into_iter().flatten()));
                }
            }
            vocabulary.closures.push(reached);
        }
        vocabulary
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let found = self.names.binary_search(&name);
        found.map_err(|_| format!("{name} is not in its table").into())
    }

    /// Clang knows a few names that the back end does not; those are passed over.
    fn positions<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<usize> {
        let known = names
            .into_iter()
            .filter_map(|name| self.position(name).ok());
        known.collect()
    }

    /// The source form of the set of just these names.
    pub(crate) fn set<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> String {
        bits(self.positions(names))
    }

    /// The source form of the set of these names and all that they imply.
    pub(crate) fn closed_set<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> String {
        let positions = self.positions(names).into_iter();
        bits(positions.flat_map(|at| self.closures[at].iter().copied()))
    }

    pub(crate) fn implied(&self, position: usize) -> String {
        bits(self.closures[position].iter().copied())
    }

    pub(crate) fn implying(&self, position: usize) -> String {
        bits((0..self.names.len()).filter(|&other| self.closures[other].contains(&position)))
    }
}

fn bits(positions: impl IntoIterator<Item = usize>) -> String {
    let mut words: Vec<u64> = Vec::new();
    for position in positions {
        words.resize(words.len().max(position / 64 + 1), 0);
        words[position / 64] |= 1 << (position % 64);
    }
    let words = words.into_iter().map(|word| match word {
        0 => "0".to_owned(),
        _ => format!("{word:#x}"),
    });
    format!("set(&[{}])", Vec::from_iter(words).join(", "))
}
