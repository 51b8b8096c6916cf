//! Sets of features, and how flags resolve to them on any target.

use std::borrow::Cow;
use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use super::{MOST_NAMES, Rows};

const WORDS: usize = MOST_NAMES.div_ceil(64);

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

impl fmt::Display for Flag<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.enables { '+' } else { '-' }, self.name)
    }
}

/// Names that imply each other. A name's position is its bit in a [`FeatureSet`].
pub(crate) struct Vocabulary {
    /// Sorted bytewise.
    names: Vec<&'static str>,
    positions: foldhash::HashMap<&'static str, usize>,
    /// For each name, itself and all that it implies.
    implied: Vec<FeatureSet>,
    /// For each name, itself and all that implies it.
    implying: Vec<FeatureSet>,
}

impl Vocabulary {
    /// The rows of `kind` list what each name implies directly.
    pub(super) fn new(rows: Rows, kind: &'static str) -> Self {
        let names = Vec::from_iter(rows.names(kind));
        let alone = Vec::from_iter((0..names.len()).map(|at| FeatureSet::from_iter([at])));
        let mut all = Self {
            positions: names.iter().copied().zip(0..).collect(),
            names,
            implied: alone.clone(),
            implying: alone,
        };
        for (at, (_, values)) in rows.entries(kind).enumerate() {
            let direct = all.set_of(values);
            all.implied[at] |= direct;
        }
        for at in 0..all.names.len() {
            let mut reached = FeatureSet::default();
            while reached != all.implied[at] {
                reached = all.implied[at];
                all.implied[at] = all.with_implied(reached);
            }
            reached
                .iter()
                .for_each(|other| all.implying[other].insert(at));
        }
        all
    }

    pub(crate) fn all(&self) -> &[&'static str] {
        &self.names
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn has(&self, set: FeatureSet, name: &str) -> bool {
        self.position(name).is_some_and(|at| set.contains(at))
    }

    /// The set of just those of `names` that this toolchain knows.
    pub(crate) fn set(&self, names: &[&str]) -> FeatureSet {
        self.set_of(names.iter().copied())
    }

    pub(crate) fn set_of<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> FeatureSet {
        let positions = names.into_iter().map(|name| self.position(name));
        positions.flatten().collect()
    }

    /// The names that begin with one of `starts`.
    pub(crate) fn beginning_with(&self, starts: &[&str]) -> FeatureSet {
        let each = starts.iter().flat_map(|start| {
            let first = self.names.partition_point(|name| name < start);
            (first..self.names.len()).take_while(move |&at| self.names[at].starts_with(start))
        });
        each.collect()
    }

    /// Sorted bytewise.
    pub(crate) fn names(&self, set: FeatureSet) -> impl Iterator<Item = &'static str> {
        set.iter().map(|at| self.names[at])
    }

    /// `set` with all that its members imply.
    pub(crate) fn with_implied(&self, set: FeatureSet) -> FeatureSet {
        set.iter().fold(set, |all, at| all | self.implied[at])
    }

    /// `set` with all that implies its members.
    pub(crate) fn with_implying(&self, set: FeatureSet) -> FeatureSet {
        set.iter().fold(set, |all, at| all | self.implying[at])
    }

    /// `set` less the members that others of them imply.
    pub(crate) fn roots(&self, set: FeatureSet) -> FeatureSet {
        set.iter().fold(set, |roots, at| {
            roots - (self.implied[at] - self.implying[at])
        })
    }

    /// `set` with the named features and all that they imply.
    pub(crate) fn enable(&self, set: FeatureSet, names: &[&str]) -> FeatureSet {
        set | self.with_implied(self.set(names))
    }

    /// `set` without the named features and all that implies them.
    pub(crate) fn disable(&self, set: FeatureSet, names: &[&str]) -> FeatureSet {
        set - self.with_implying(self.set(names))
    }

    /// A flag for each member of `set`.
    pub(crate) fn flags<'f>(
        &self,
        enables: bool,
        set: FeatureSet,
    ) -> impl Iterator<Item = Flag<'f>> {
        self.names(set).map(move |name| Flag {
            enables,
            name: name.into(),
        })
    }

    /// Enables a feature and what it implies, or disables it and what implies it.
    /// Returns whether the name is known; an unknown one changes nothing.
    pub(crate) fn apply(&self, set: &mut FeatureSet, flag: &Flag) -> bool {
        let Some(at) = self.position(&flag.name) else {
            return false;
        };
        *set = if flag.enables {
            *set | self.implied[at]
        } else {
            *set - self.implying[at]
        };
        true
    }
}
