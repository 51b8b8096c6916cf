//! What `subtarget-tables` has found in each LLVM release.
//!
//! The generated files are text that all releases share. A process decodes only the back ends and
//! processors that it asks about.

mod back_end;
mod feature_set;
mod rows;

use std::fmt;
use std::sync::LazyLock;

pub(crate) use back_end::BackEnd;
pub(crate) use feature_set::{FeatureSet, Flag, Vocabulary};
use rows::Row;
pub(crate) use rows::Rows;

/// The size of the largest vocabulary of any release.
const MOST_NAMES: usize = include!("tables/generated/most_names.rs");

type Table = LazyLock<Vec<Row>>;

static AARCH64: Table = LazyLock::new(|| Row::all(include_str!("tables/generated/aarch64.txt")));
static AMDGCN: Table = LazyLock::new(|| Row::all(include_str!("tables/generated/amdgcn.txt")));
static ARM: Table = LazyLock::new(|| Row::all(include_str!("tables/generated/arm.txt")));
static CALLS: Table = LazyLock::new(|| Row::all(include_str!("tables/generated/calls.txt")));
static R600: Table = LazyLock::new(|| Row::all(include_str!("tables/generated/r600.txt")));
static RISCV: Table = LazyLock::new(|| Row::all(include_str!("tables/generated/riscv.txt")));
static X86: Table = LazyLock::new(|| Row::all(include_str!("tables/generated/x86.txt")));
pub(crate) static RUST_TARGETS: &str = include_str!("tables/generated/rustc.txt");

/// The tables of one release.
pub(crate) struct Tables {
    pub(crate) aarch64: LazyLock<BackEnd>,
    pub(crate) amdgcn: LazyLock<BackEnd>,
    pub(crate) arm: LazyLock<BackEnd>,
    pub(crate) r600: LazyLock<BackEnd>,
    pub(crate) riscv: LazyLock<BackEnd>,
    pub(crate) x86: LazyLock<BackEnd>,
    pub(crate) isa: LazyLock<IsaTable>,
    pub(crate) gpus: LazyLock<Vec<Gpu>>,
    /// `runtime ARCHITECTURE` lists the calls that code generation may emit, and `library all` the
    /// functions whose calls the optimiser may recognise.
    pub(crate) calls: LazyLock<Rows>,
}

impl Tables {
    pub(crate) const fn of<const MAJOR: u32>() -> Self {
        Self {
            aarch64: LazyLock::new(|| BackEnd::new(Rows::new(&AARCH64, MAJOR))),
            amdgcn: LazyLock::new(|| BackEnd::new(Rows::new(&AMDGCN, MAJOR))),
            arm: LazyLock::new(|| BackEnd::new(Rows::new(&ARM, MAJOR))),
            r600: LazyLock::new(|| BackEnd::new(Rows::new(&R600, MAJOR))),
            riscv: LazyLock::new(|| BackEnd::new(Rows::new(&RISCV, MAJOR))),
            x86: LazyLock::new(|| BackEnd::new(Rows::new(&X86, MAJOR))),
            isa: LazyLock::new(|| IsaTable::new(Rows::new(&RISCV, MAJOR))),
            gpus: LazyLock::new(|| Gpu::all(MAJOR)),
            calls: LazyLock::new(|| Rows::new(&CALLS, MAJOR)),
        }
    }
}

/// The extensions of RISC-V, as ISA strings name them.
pub(crate) struct IsaTable {
    pub(crate) vocabulary: Vocabulary,
    /// One for each name of the vocabulary.
    pub(crate) extensions: Vec<Extension>,
    /// Names and their ISA strings.
    pub(crate) profiles: Vec<(&'static str, &'static str)>,
}

impl IsaTable {
    fn new(rows: Rows) -> Self {
        let vocabulary = Vocabulary::new(rows, "extension");
        let experimental = vocabulary.set_of(rows.values("experimental", "all"));
        let versions = rows.entries("version").enumerate();
        let mut extensions = Vec::from_iter(versions.map(|(at, (_, mut values))| {
            Extension {
                version: (values.next().and_then(Version::parse))
                    .expect("the generator gives each extension a version"),
                feature: None,
                is_experimental: experimental.contains(at),
            }
        }));
        for (at, feature) in rows.names("feature").enumerate() {
            let name = feature.strip_prefix("experimental-").unwrap_or(feature);
            if let Some(extension) = vocabulary.position(name) {
                extensions[extension].feature = Some(at);
            }
        }
        let profiles = rows.names("profile");
        let profiles = profiles.filter_map(|name| Some((name, rows.value("profile", name)?)));
        Self {
            extensions,
            profiles: profiles.collect(),
            vocabulary,
        }
    }
}

pub(crate) struct Extension {
    pub(crate) version: Version,
    /// Its position among the back end's features. LLVM 18 has none for the base `i`.
    pub(crate) feature: Option<usize>,
    pub(crate) is_experimental: bool,
}

/// The major and minor version of a RISC-V extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Version(pub(crate) u32, pub(crate) u32);

impl Version {
    /// Reads `2p1`, or `2` for `2p0`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('p').unwrap_or((text, "0"));
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}p{}", self.0, self.1)
    }
}

pub(crate) struct Gpu {
    pub(crate) name: &'static str,
    /// What stands for it in `e_flags`.
    pub(crate) number: u32,
    /// The settings that its target ID may have.
    pub(crate) settings: Vec<&'static str>,
}

impl Gpu {
    fn all(major: u32) -> Vec<Self> {
        let mut gpus = Vec::new();
        for rows in [&AMDGCN, &R600].map(|table| Rows::new(table, major)) {
            gpus.extend(rows.names("gpu-number").filter_map(|name| {
                let digits = rows.value("gpu-number", name)?.strip_prefix("0x")?;
                Some(Self {
                    name,
                    number: u32::from_str_radix(digits, 16).ok()?,
                    settings: rows.values("gpu-settings", name).collect(),
                })
            }));
        }
        gpus
    }
}
