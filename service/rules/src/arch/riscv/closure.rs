//! What a set of extensions implies, and which sets are impossible.

use super::{Isa, Xlen};
use crate::tables::FeatureSet;
use crate::{Text, TextPart, text};

/// Extensions that are nothing but their parts.
const BUNDLES: [&str; 9] = [
    "zk", "zkn", "zks", "zvkn", "zvknc", "zvkng", "zvks", "zvksc", "zvksg",
];
const EXCLUSIONS: [(&str, &str); 5] = [
    ("f", "zfinx"),
    ("xwchc", "d"),
    ("xwchc", "zcb"),
    ("zclsd", "zcf"),
    ("xqccmp", "zcmp"),
];
/// They reuse the encodings of compressed double-precision loads and stores.
const OVERLAP_ZCD: [&str; 5] = ["zcmp", "zcmt", "xqccmp", "xqciac", "xqcicm"];
/// Names, and how names begin.
const RV32_ONLY: [&str; 5] = ["zcf", "zclsd", "zilsd", "xwchc", "xqci"];
/// Extensions that need one of some others. Newer toolchains imply most of those instead.
const DEMANDS: [(&[&str], &[&str]); 4] = [
    (&["zacas", "zabha"], &["a", "zaamo"]),
    (
        &[
            "zvl32b", "zvbb", "zvkb", "zvkg", "zvkned", "zvknha", "zvksed", "zvksh",
        ],
        &["zve32x"],
    ),
    (&["zvbc", "zvknhb"], &["zve64x"]),
    (&["xsfvfbfexp16e"], &["zvfbfmin", "zvfbfa"]),
];

/// Why no processor can have a set of extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conflict {
    Excludes(&'static str, &'static str),
    OverlapsZcd(&'static str),
    Rv32Only(&'static str),
    LacksAllOf(&'static str, &'static [&'static str]),
}

impl Conflict {
    /// The extensions whose presence decides whether the conflict arises.
    pub(crate) fn involved(self) -> Vec<&'static str> {
        match self {
            Self::Excludes(first, second) => vec![first, second],
            Self::OverlapsZcd(name) => vec![name, "d", "c", "zcd"],
            Self::Rv32Only(name) | Self::LacksAllOf(name, _) => vec![name],
        }
    }

    pub(crate) fn remedy(self) -> Text {
        match self {
            Self::Excludes(first, second) => {
                text!["keep either ", first, " or ", second, " in -march"]
            }
            Self::OverlapsZcd(name) => {
                text![
                    "drop ",
                    name,
                    " from -march, or use zca in place of c and zcd"
                ]
            }
            Self::Rv32Only(name) => text!["drop ", name, " from -march, or build for riscv32"],
            Self::LacksAllOf(_, needed) => text!["add ", needed.join(" or "), " to -march"],
        }
    }
}

impl TextPart for Conflict {
    fn append_to(&self, text: &mut Text) {
        text.push(&match *self {
            Self::Excludes(first, second) => text![first, " and ", second, " exclude each other"],
            Self::OverlapsZcd(name) => {
                text![
                    name,
                    " takes the encodings that d uses together with c or zcd"
                ]
            }
            Self::Rv32Only(name) => text![name, " exists only on rv32"],
            Self::LacksAllOf(name, needed) => {
                text![name, " cannot do without ", needed.join(" or ")]
            }
        });
    }
}

impl Isa {
    /// With everything that follows from the extensions, whether or not the result is possible.
    #[must_use]
    pub(crate) fn closed(mut self) -> Self {
        let vocabulary = &self.table().vocabulary;
        self.known = match vocabulary.set(&["i"]) {
            base if !self.has("e") => self.known | base,
            base if self.toolchain.release().keeps_one_base => self.known - base,
            _ => self.known,
        };
        self.known = vocabulary.with_implied(self.known);
        let has_rv32_float = self.xlen == Xlen::Rv32 && self.has("f");
        self.add_if(has_rv32_float && self.has("zce"), "zcf");
        if self.toolchain.release().splits_c {
            self.add_if(self.has_all(&["c", "d"]), "zcd");
            self.add_if(has_rv32_float && self.has("c"), "zcf");
        }
        if self.toolchain.release().assembles_c_and_zce && (!has_rv32_float || self.has("zcf")) {
            self.add_if(self.has("zca") && (!self.has("d") || self.has("zcd")), "c");
            self.add_if(self.has_all(&["zcb", "zcmp", "zcmt"]), "zce");
        }
        self.add_complete_bundles();
        self
    }

    fn has_all(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.has(name))
    }

    fn add_if(&mut self, condition: bool, name: &str) {
        if condition {
            self.known |= self.table().vocabulary.set(&[name]);
        }
    }

    fn add_complete_bundles(&mut self) {
        let vocabulary = &self.table().vocabulary;
        let bundles =
            vocabulary.set(&BUNDLES) | vocabulary.set(self.toolchain.release().assembled_letters);
        // A bundle within a bundle is complete whenever its own parts are.
        let parts = |bundle| vocabulary.with_implied(FeatureSet::from_iter([bundle])) - bundles;
        let complete = bundles
            .iter()
            .filter(|&at| (parts(at) - self.known).is_empty());
        self.known |= complete.collect();
    }

    /// Every reason why this closed set is impossible.
    pub(crate) fn conflicts(&self) -> Vec<Conflict> {
        let present = |names: &'static [&'static str]| names.iter().filter(|name| self.has(name));
        let excluded = EXCLUSIONS.iter().filter(|(a, b)| self.has_all(&[a, b]));
        let mut found: Vec<_> = excluded.map(|&(a, b)| Conflict::Excludes(a, b)).collect();
        if self.has("d") && (self.has("c") || self.has("zcd")) {
            found.extend(present(&OVERLAP_ZCD).map(|name| Conflict::OverlapsZcd(name)));
        }
        if self.xlen == Xlen::Rv64 {
            let first_named = |start| {
                let mut names = self.table().vocabulary.names(self.known);
                names.find(|name| name.starts_with(start))
            };
            found.extend(
                RV32_ONLY
                    .into_iter()
                    .filter_map(first_named)
                    .map(Conflict::Rv32Only),
            );
        }
        for (names, needed) in DEMANDS {
            if present(needed).next().is_none() {
                found.extend(present(names).map(|name| Conflict::LacksAllOf(name, needed)));
            }
        }
        found
    }
}
