//! A set of extensions with their versions.

use std::collections::BTreeMap;
use std::fmt;

use super::{EF_RVC, EF_TSO, Xlen};
use crate::Toolchain;
use crate::arch::Target;
use crate::tables::{FeatureSet, Flag, IsaTable, Version, Vocabulary};

/// The order of single letters, and of `z…` extensions by their second letter.
const LETTER_ORDER: &str = "iemafdqlcbkjtpvnh";

/// The extensions that a toolchain knows.
pub(crate) fn extensions(toolchain: Toolchain) -> &'static Vocabulary {
    &toolchain.tables().isa.vocabulary
}

pub(crate) fn profile_names(toolchain: Toolchain) -> impl Iterator<Item = &'static str> {
    let profiles = &toolchain.tables().isa.profiles;
    profiles.iter().map(|profile| profile.0)
}

/// It displays as a canonical ISA string.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Isa {
    pub(super) toolchain: Toolchain,
    pub(super) xlen: Xlen,
    /// Positions in [`extensions`].
    pub(super) known: FeatureSet,
    /// Known extensions whose version is not the toolchain's.
    other_versions: BTreeMap<usize, Version>,
    unknown: BTreeMap<String, Version>,
}

impl Isa {
    /// Known extensions, each at the toolchain's version.
    pub(crate) fn new(toolchain: Toolchain, xlen: Xlen, known: FeatureSet) -> Self {
        Self {
            toolchain,
            xlen,
            known,
            other_versions: BTreeMap::new(),
            unknown: BTreeMap::new(),
        }
    }

    /// The extensions among a back end's features, closed.
    pub(crate) fn of_features(toolchain: Toolchain, xlen: Xlen, features: FeatureSet) -> Self {
        let all = toolchain.tables().isa.extensions.iter().enumerate();
        let enabled =
            all.filter(|(_, extension)| extension.feature.is_some_and(|at| features.contains(at)));
        Self::new(toolchain, xlen, enabled.map(|(at, _)| at).collect()).closed()
    }

    pub(super) fn table(&self) -> &'static IsaTable {
        &self.toolchain.tables().isa
    }

    pub(crate) fn xlen(&self) -> Xlen {
        self.xlen
    }

    /// Positions in [`extensions`].
    pub(crate) fn known(&self) -> FeatureSet {
        self.known
    }

    /// The extensions that the toolchain has not heard of, sorted.
    pub(crate) fn unknown(&self) -> impl Iterator<Item = &str> {
        self.unknown.keys().map(String::as_str)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.version(name).is_some()
    }

    pub(crate) fn version(&self, name: &str) -> Option<Version> {
        match self.table().vocabulary.position(name) {
            Some(at) => self.known.contains(at).then(|| self.version_at(at)),
            None => self.unknown.get(name).copied(),
        }
    }

    fn version_at(&self, at: usize) -> Version {
        let other = self.other_versions.get(&at).copied();
        other.unwrap_or(self.table().extensions[at].version)
    }

    /// Names and versions, in no particular order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Version)> {
        let names = self.table().vocabulary.all();
        let known = self.known.iter().map(|at| (names[at], self.version_at(at)));
        known.chain(self.unknown.iter().map(|(name, at)| (name.as_str(), *at)))
    }

    /// Adds an extension; of two versions the higher stays.
    pub(super) fn insert(&mut self, name: &str, version: Version) {
        if let Some(at) = self.table().vocabulary.position(name) {
            self.insert_at(at, version);
        } else {
            let held = self.unknown.entry(name.to_owned()).or_insert(version);
            *held = version.max(*held);
        }
    }

    fn insert_at(&mut self, at: usize, version: Version) {
        if self.known.contains(at) && self.version_at(at) >= version {
            return;
        }
        self.known.insert(at);
        if version == self.table().extensions[at].version {
            self.other_versions.remove(&at);
        } else {
            self.other_versions.insert(at, version);
        }
    }

    /// All of their extensions, closed, with the first one's width. Of two versions the higher stays.
    pub(crate) fn union<'a>(isas: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut isas = isas.into_iter();
        let mut union = isas.next()?.clone();
        for isa in isas {
            for at in isa.known.iter() {
                union.insert_at(at, isa.version_at(at));
            }
            for (name, version) in &isa.unknown {
                union.insert(name, *version);
            }
        }
        Some(union.closed())
    }

    /// The known extensions of both, closed, without regard to versions.
    pub(crate) fn with_known_of(&self, other: &Self) -> Self {
        Self::new(self.toolchain, self.xlen, self.known | other.known).closed()
    }

    pub(crate) fn vocabulary(&self) -> &'static Vocabulary {
        extensions(self.toolchain)
    }

    /// The back end's features for the known extensions, without what those imply.
    pub(crate) fn features(&self) -> FeatureSet {
        let extensions = &self.table().extensions;
        self.known
            .iter()
            .filter_map(|at| extensions[at].feature)
            .collect()
    }

    /// The flags that put these extensions in place of a processor's.
    pub(crate) fn replacing_flags(&self) -> Vec<Flag<'static>> {
        let vocabulary = &Target::Riscv(self.xlen).back_end(self.toolchain).features;
        let all = self
            .table()
            .extensions
            .iter()
            .filter_map(|each| each.feature);
        let present = self.features();
        let absent = all.collect::<FeatureSet>() - present;
        vocabulary
            .flags(true, present)
            .chain(vocabulary.flags(false, absent))
            .collect()
    }

    /// The bits of `e_flags` that do not come from the ABI.
    pub(crate) fn elf_flags(&self) -> u32 {
        let is_compressed =
            self.has("c") || (self.has("zca") && self.toolchain.release().flags_zca_as_compressed);
        (u32::from(is_compressed) * EF_RVC) | (u32::from(self.has("ztso")) * EF_TSO)
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all: Vec<_> = self.iter().collect();
        all.sort_unstable_by_key(|&(name, _)| (rank(name), name));
        f.write_str(self.xlen.prefix())?;
        for (index, (name, version)) in all.into_iter().enumerate() {
            let separator = if index == 0 { "" } else { "_" };
            write!(f, "{separator}{name}{version}")?;
        }
        Ok(())
    }
}

/// The kind of a name, then its place within that kind.
pub(super) fn rank(name: &str) -> (u8, usize) {
    let place = |letter: u8| {
        let listed = LETTER_ORDER.bytes().position(|known| known == letter);
        listed.unwrap_or(LETTER_ORDER.len() + usize::from(letter))
    };
    match *name.as_bytes() {
        [b'z', second, ..] => (1, place(second)),
        [b's', ..] => (2, 0),
        [b'x', ..] => (3, 0),
        [first, ..] => (0, place(first)),
        [] => (0, 0),
    }
}
