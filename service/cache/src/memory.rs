//! The memory tier: decoded values, bounded by weight.

use std::sync::Arc;

use quick_cache::{Lifecycle, OptionsBuilder, Weighter, sync::Cache};

use crate::{Entry, Key, Stats, epoch::Stamp, stats::Counter};

/// quick_cache refuses a value that outweighs its shard, so shards are few and large.
const MIN_SHARD_BYTES: u64 = 64 << 20;
const MAX_SHARDS: u64 = 64;
/// The rest holds newcomers. The default would leave them 3%, too little for
/// an upload to last until the request that follows it.
const HOT_SHARE: f64 = 0.75;
const TYPICAL_WEIGHT: u64 = 2048;

/// An entry, and when each lower tier last learnt that it is in use.
pub(crate) struct Resident {
    pub(crate) entry: Entry,
    pub(crate) on_disk: Stamp,
    pub(crate) shared: Stamp,
}

pub(crate) struct Memory {
    residents: Cache<Key, Arc<Resident>, ByWeight, foldhash::fast::RandomState, Evictions>,
    evictions: Evictions,
}

impl Memory {
    pub(crate) fn new(capacity: u64) -> Memory {
        let shards = 1 << (capacity / MIN_SHARD_BYTES).clamp(1, MAX_SHARDS).ilog2();
        let options = OptionsBuilder::new()
            .shards(shards)
            .weight_capacity(capacity)
            .estimated_items_capacity((capacity / TYPICAL_WEIGHT).max(1) as usize)
            .hot_allocation(HOT_SHARE)
            .build()
            .expect("every required option is set");
        let evictions = Evictions::default();
        let residents =
            Cache::with_options(options, ByWeight, Default::default(), evictions.clone());
        Memory {
            residents,
            evictions,
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: &Key) -> Option<Arc<Resident>> {
        self.residents.get(key)
    }

    /// Does not count as a use.
    pub(crate) fn inspect(&self, key: &Key) -> Option<Entry> {
        Some(self.residents.peek(key)?.entry.clone())
    }

    pub(crate) fn insert(&self, resident: Arc<Resident>) {
        // quick_cache would report the value that it replaces as evicted.
        self.residents.remove(&resident.entry.key);
        self.residents.insert(resident.entry.key, resident);
    }

    pub(crate) fn purge(&self, keys: Option<&[Key]>) {
        match keys {
            Some(keys) => keys.iter().for_each(|key| drop(self.residents.remove(key))),
            None => self.residents.clear(),
        }
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        stats.memory_entries = self.residents.len() as u64;
        stats.memory_bytes = self.residents.weight();
        stats.memory_evictions = self.evictions.0.get();
    }
}

#[derive(Clone)]
struct ByWeight;

impl Weighter<Key, Arc<Resident>> for ByWeight {
    fn weight(&self, _: &Key, resident: &Arc<Resident>) -> u64 {
        resident.entry.weight
    }
}

#[derive(Clone, Default)]
struct Evictions(Arc<Counter>);

impl Lifecycle<Key, Arc<Resident>> for Evictions {
    /// Evicted values, which are freed once the shard is unlocked.
    type RequestState = Vec<Arc<Resident>>;

    fn on_evict(&self, evicted: &mut Self::RequestState, _: Key, resident: Arc<Resident>) {
        self.0.add(1);
        evicted.push(resident);
    }
}
