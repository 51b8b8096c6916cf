//! Sets of features, and how processors and flags resolve to them on any target.

use std::borrow::Cow;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use super::{BackEnd, MOST_NAMES, Processor, Vocabulary};

/// Enough for the largest vocabulary of any release.
const WORDS: usize = {
    let (mut words, mut release) = (1, 0);
    while release < MOST_NAMES.len() {
        if MOST_NAMES[release] > words * 64 {
            words = MOST_NAMES[release].div_ceil(64);
        }
        release += 1;
    }
    words
};

/// A set as the tables spell it: without its trailing zeros.
pub(super) const fn set(words: &[u64]) -> FeatureSet {
    let mut all = [0; WORDS];
    all.split_at_mut(words.len()).0.copy_from_slice(words);
    FeatureSet(all)
}

/// Positions in one [`Vocabulary`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FeatureSet([u64; WORDS]);

impl FeatureSet {
    pub(crate) fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub(crate) fn contains(self, position: usize) -> bool {
        self.0[position / 64] >> (position % 64) & 1 == 1
    }

    pub(crate) fn insert(&mut self, position: usize) {
        self.0[position / 64] |= 1 << (position % 64);
    }

    /// In rising order.
    pub(crate) fn iter(self) -> impl Iterator<Item = usize> {
        let words = self.0.into_iter().enumerate();
        words.flat_map(|(index, mut word)| {
            std::iter::from_fn(move || {
                let bit = word.trailing_zeros() as usize;
                word &= word.checked_sub(1)?;
                Some(index * 64 + bit)
            })
        })
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|at| combine(self.0[at], other.0[at])))
    }
}

impl BitOr for FeatureSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for FeatureSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for FeatureSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl Sub for FeatureSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

impl FromIterator<usize> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        let mut set = Self::default();
        positions.into_iter().for_each(|at| set.insert(at));
        set
    }
}

/// One entry of `-mattr` or `target-features`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Flag<'a> {
    pub(crate) enables: bool,
    /// In lower case.
    pub(crate) name: Cow<'a, str>,
}

impl<'a> Flag<'a> {
    /// The entries of a comma list. One without a sign enables; empty ones are skipped.
    pub(crate) fn list(list: &'a str) -> impl Iterator<Item = Self> + Clone {
        let entries = list.split(',').map(str::trim_ascii);
        entries.filter(|entry| !entry.is_empty()).map(|entry| {
            let name = entry.strip_prefix(['+', '-']).unwrap_or(entry);
            Self {
                enables: !entry.starts_with('-'),
                name: if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
                    name.to_ascii_lowercase().into()
                } else {
                    name.into()
                },
            }
        })
    }
}

impl Vocabulary {
    pub(crate) fn all(&self) -> &'static [&'static str] {
        self.names
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.names.binary_search(&name).ok()
    }

    pub(crate) fn has(&self, set: FeatureSet, name: &str) -> bool {
        self.position(name).is_some_and(|at| set.contains(at))
    }

    /// The set of just those of `names` that this toolchain knows.
    pub(crate) fn set(&self, names: &[&str]) -> FeatureSet {
        let positions = names.iter().map(|name| self.position(name));
        positions.flatten().collect()
    }

    /// Sorted bytewise.
    pub(crate) fn names(&self, set: FeatureSet) -> impl Iterator<Item = &'static str> + use<> {
        let names = self.names;
        set.iter().map(move |at| names[at])
    }

    /// `set` with all that its members imply.
    pub(crate) fn with_implied(&self, set: FeatureSet) -> FeatureSet {
        set.iter()
            .fold(set, |all, at| all | self.implications[at].0)
    }

    /// `set` with all that implies its members.
    pub(crate) fn with_implying(&self, set: FeatureSet) -> FeatureSet {
        set.iter()
            .fold(set, |all, at| all | self.implications[at].1)
    }

    /// Enables a feature and what it implies, or disables it and what implies it.
    /// Returns whether the name is known; an unknown one changes nothing.
    pub(crate) fn apply(&self, set: &mut FeatureSet, flag: &Flag) -> bool {
        let Some(at) = self.position(&flag.name) else {
            return false;
        };
        *set = if flag.enables {
            *set | self.implications[at].0
        } else {
            *set - self.implications[at].1
        };
        true
    }
}

impl BackEnd {
    pub(crate) fn processor_names(&self) -> &'static [&'static str] {
        self.processor_names
    }

    pub(crate) fn processor(&self, name: &str) -> Option<&'static Processor> {
        let at = self.processor_names.binary_search(&name).ok()?;
        Some(&self.processors[at])
    }

    /// The name that an alias stands for. Other names stand for themselves.
    pub(crate) fn canonical_name<'a>(&self, name: &'a str) -> &'a str {
        let known = self.processor(name);
        known.map_or(name, |known| self.processor_names[known.canonical])
    }

    /// The features of `cpu` with the tuning of `tune`. An unknown name contributes nothing.
    pub(crate) fn processor_features(&self, cpu: &str, tune: &str) -> FeatureSet {
        let features = self.processor(cpu).map(|known| known.features);
        let tuning = self.processor(tune).map(|known| known.tuning);
        features.unwrap_or_default() | tuning.unwrap_or_default()
    }

    /// All that code built for a known processor may use, in the view of clang or the back end.
    pub(crate) fn offered_by(&self, cpu: &str) -> Option<FeatureSet> {
        let known = self.processor(cpu)?;
        Some(known.features | known.tuning | known.granted)
    }

    /// The selectable features, less those that begin with one of `exceptions`.
    pub(crate) fn selectable_except(&self, exceptions: &[&str]) -> FeatureSet {
        let is_exception = |name: &str| exceptions.iter().any(|start| name.starts_with(start));
        let selectable = self.selectable.iter();
        selectable
            .filter(|&at| !is_exception(self.features.names[at]))
            .collect()
    }
}
