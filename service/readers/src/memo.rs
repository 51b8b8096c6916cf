//! What a [`Reader`](crate::Reader) remembers from one file to the next.

use std::sync::Arc;

use foldhash::HashMap;
use subtarget_rules::summary::{AttributeSection, Str};

use crate::bitcode::BlockInfo;
use crate::bytes::lossy;
use crate::ir::attributes::FunctionAttributes;

#[derive(Default)]
pub(crate) struct Memos {
    pub(crate) strings: Strings,
    pub(crate) attribute_sections: Memo<Arc<[AttributeSection]>>,
    pub(crate) attribute_groups: Memo<FunctionAttributes>,
    pub(crate) block_infos: Memo<Arc<BlockInfo>>,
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
