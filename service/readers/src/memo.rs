//! Bounded tables of decoded values.

use std::sync::Arc;

use foldhash::HashMap;
use subtarget_rules::summary::{FlagValue, ModuleFlag, Str};

/// Bounds a memo, which starts afresh when it is full.
#[derive(Default)]
pub(crate) struct Room {
    used: usize,
}

impl Room {
    const SIZE: usize = 1 << 20;
    const ENTRY_OVERHEAD: usize = 128;

    /// Finds room for an entry, if need be after `clear`. Returns false for a huge entry.
    pub(crate) fn take(&mut self, bytes: usize, clear: impl FnOnce()) -> bool {
        let weight = bytes + Self::ENTRY_OVERHEAD;
        if weight > Self::SIZE / 16 {
            return false;
        }
        if self.used + weight > Self::SIZE {
            clear();
            self.used = 0;
        }
        self.used += weight;
        true
    }
}

/// Decoded values by the bytes that they came from. A value takes up to `GROWTH` times as many.
pub(crate) struct Memo<V, const GROWTH: usize> {
    values: HashMap<Box<[u8]>, V>,
    room: Room,
}

impl<V, const GROWTH: usize> Default for Memo<V, GROWTH> {
    fn default() -> Self {
        Self {
            values: HashMap::default(),
            room: Room::default(),
        }
    }
}

impl<V: Clone, const GROWTH: usize> Memo<V, GROWTH> {
    pub(crate) fn get(&self, key: &[u8]) -> Option<V> {
        self.values.get(key).cloned()
    }

    /// Remembers `value`, unless it is huge, and gives it back.
    pub(crate) fn keep(&mut self, key: &[u8], value: V) -> V {
        if self.room.take(key.len() * GROWTH, || self.values.clear()) {
            self.values.insert(key.into(), value.clone());
        }
        value
    }
}

/// Lets equal strings share an allocation.
#[derive(Default)]
pub(crate) struct Strings(Memo<Str, 2>);

impl Strings {
    pub(crate) fn intern(&mut self, bytes: &[u8]) -> Str {
        let known = self.0.get(bytes);
        known.unwrap_or_else(|| self.0.keep(bytes, String::from_utf8_lossy(bytes).into()))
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
