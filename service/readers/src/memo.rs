//! What a [`Reader`](crate::Reader) remembers from one file to the next.

use std::sync::Arc;

use foldhash::HashMap;
use subtarget_rules::summary::{AttributeSection, FlagValue, ModuleFlag, Str};

use crate::bitcode::BlockInfo;
use crate::bytes::lossy;
use crate::ir::attributes::FunctionAttributes;

#[derive(Default)]
pub(crate) struct Memos {
    pub(crate) strings: Strings,
    pub(crate) attribute_sections: Memo<Arc<[AttributeSection]>>,
    pub(crate) attribute_groups: Memo<FunctionAttributes>,
    pub(crate) block_infos: Memo<Arc<BlockInfo>>,
    pub(crate) flag_lists: FlagLists,
    /// Room to put a key together.
    pub(crate) key: Vec<u8>,
}

/// Decoded values by the bytes that they came from. When full, it starts afresh.
pub(crate) struct Memo<V> {
    values: HashMap<Box<[u8]>, V>,
    weight: usize,
}

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self {
            values: HashMap::default(),
            weight: 0,
        }
    }
}

impl<V: Clone> Memo<V> {
    const MAX_WEIGHT: usize = 1 << 20;
    const ENTRY_WEIGHT: usize = 128;

    pub(crate) fn get(&self, key: &[u8]) -> Option<V> {
        self.values.get(key).cloned()
    }

    /// Remembers `value`, unless it is huge, and gives it back.
    pub(crate) fn keep(&mut self, key: &[u8], value: V) -> V {
        let weight = key.len() + Self::ENTRY_WEIGHT;
        if weight > Self::MAX_WEIGHT / 16 {
            return value;
        }
        if self.weight + weight > Self::MAX_WEIGHT {
            *self = Self::default();
        }
        self.weight += weight;
        self.values.insert(key.into(), value.clone());
        value
    }
}

/// Lets equal strings share an allocation.
#[derive(Default)]
pub(crate) struct Strings(Memo<Str>);

impl Strings {
    pub(crate) fn intern(&mut self, bytes: &[u8]) -> Str {
        let known = self.0.get(bytes);
        known.unwrap_or_else(|| self.0.keep(bytes, lossy(bytes).into()))
    }
}

/// Lets equal lists of module flags share an allocation. Rules scan every module's list several
/// times, which for thousands of separate copies is mostly waiting on memory.
#[derive(Default)]
pub(crate) struct FlagLists(Vec<Arc<[ModuleFlag]>>);

impl FlagLists {
    const MAX_LISTS: usize = 32;
    const MAX_LIST_WEIGHT: usize = 16 << 10;

    pub(crate) fn share(&mut self, flags: Vec<ModuleFlag>) -> Arc<[ModuleFlag]> {
        if let Some(known) = self.0.iter().find(|known| known[..] == flags[..]) {
            return known.clone();
        }
        let flags = Arc::<[_]>::from(flags);
        if flags.iter().map(weight).sum::<usize>() <= Self::MAX_LIST_WEIGHT {
            self.0.truncate(Self::MAX_LISTS - 1);
            self.0.insert(0, flags.clone());
        }
        flags
    }
}

fn weight(flag: &ModuleFlag) -> usize {
    let texts = match &flag.value {
        FlagValue::Text(text) => std::slice::from_ref(text),
        FlagValue::List(texts) => texts,
        _ => &[],
    };
    let texts = texts.iter().chain([&flag.key]);
    texts.map(|text| size_of::<Str>() + text.len()).sum()
}
