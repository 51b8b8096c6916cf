//! The summary of a bitcode or IR text module.

use std::sync::Arc;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use super::Str;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct IrSummary {
    pub form: IrForm,
    pub lto: Lto,
    /// The triple as written; empty where the module has none.
    pub triple: Str,
    /// Every module flag, in order. Equal lists often share one allocation.
    pub flags: Arc<[ModuleFlag]>,
    /// The groups are in order of first definition.
    pub groups: Vec<FunctionGroup>,
    /// `!llvm.dependent-libraries` is not empty.
    pub names_libraries: bool,
}

impl IrSummary {
    pub fn flag(&self, key: &str) -> Option<&FlagValue> {
        let flag = self.flags.iter().find(|flag| *flag.key == *key)?;
        Some(&flag.value)
    }

    pub fn integer_flag(&self, key: &str) -> Option<u64> {
        self.flag(key)?.as_integer()
    }

    /// The `target-abi` module flag.
    pub fn target_abi(&self) -> Option<&Str> {
        self.flag("target-abi")?.as_text()
    }

    /// The strings of the `riscv-isa` module flag.
    pub fn riscv_isas(&self) -> &[Str] {
        match self.flag("riscv-isa") {
            Some(FlagValue::List(listed)) => listed,
            _ => &[],
        }
    }

    /// Whether the module's code takes part in ThinLTO rather than full LTO.
    pub fn is_thin(&self) -> bool {
        self.lto != Lto::Full
    }

    /// Whether the module's flags are merged into the one module of full LTO.
    pub(crate) fn joins_full_lto(&self) -> bool {
        matches!(self.lto, Lto::Full | Lto::Split)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum Lto {
    Full,
    /// It has a ThinLTO summary.
    Thin,
    /// Thin, with a second module for full LTO, which holds its vtables and a copy of its flags.
    Split,
    /// What `-fthin-link-bitcode` writes for a thin module: symbols, but no functions or flags.
    SummaryOnly,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum IrForm {
    Text,
    Bitcode {
        /// The identification string, such as `LLVM22.1.8`; empty where there is none.
        producer: Str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct ModuleFlag {
    /// How a link merges the flag: 1 demands equal values.
    pub behavior: u32,
    pub key: Str,
    pub value: FlagValue,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum FlagValue {
    /// The value is zero-extended from `bits`.
    Integer {
        bits: u32,
        value: u64,
    },
    Text(Str),
    /// A node of strings.
    List(Vec<Str>),
    /// Any other node, or a `double`, as a hash of its contents; equal nodes have equal hashes.
    Node(u64),
    /// Something that rules cannot compare, such as a reference to a function.
    Other,
}

impl FlagValue {
    pub fn as_integer(&self) -> Option<u64> {
        match self {
            Self::Integer { value, .. } => Some(*value),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&Str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// Defined functions that have the same attributes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct FunctionGroup {
    pub attributes: Attributes,
    /// Every function of the group is the resolver of an ifunc.
    pub only_resolvers: bool,
}

/// A function's string attributes, and `strictfp` with an empty value where it is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct Attributes(Arc<[(Str, Str)]>);

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&Str> {
        // Halving compares text at each step, where a scan mostly compares lengths.
        const SCAN_UP_TO: usize = 32;
        let at = match self.0.len() {
            ..=SCAN_UP_TO => self.0.iter().position(|(held, _)| **held == *key),
            _ => self.0.binary_search_by(|(held, _)| (**held).cmp(key)).ok(),
        };
        Some(&self.0[at?].1)
    }

    /// Sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&Str, &Str)> {
        self.0.iter().map(|(key, value)| (key, value))
    }
}

/// Where a key repeats, the last value wins.
impl<K: Into<Str>, V: Into<Str>> FromIterator<(K, V)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pairs = pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()));
        let mut pairs: Vec<(Str, Str)> = pairs.collect();
        pairs.reverse();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|later, kept| later.0 == kept.0);
        Self(pairs.into())
    }
}
