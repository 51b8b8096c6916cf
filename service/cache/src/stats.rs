//! What the cache reports about itself.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Key;

/// Counts since the cache was opened, and its present state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub memory_hits: u64,
    pub disk_hits: u64,
    pub shared_hits: u64,
    /// Keys that no tier had. [`Cache::peek`](crate::Cache::peek) counts none.
    pub misses: u64,
    pub memory_entries: u64,
    pub memory_bytes: u64,
    pub memory_evictions: u64,
    /// The size of the data directory when it was last measured.
    pub disk_bytes: u64,
    /// Generations that were evicted.
    pub disk_rotations: u64,
    /// Generations that were found cut short, and indexes that were built again.
    pub damaged_generations: u64,
    /// Values on disk or in Valkey that failed their checksum or did not decode.
    pub damaged_values: u64,
    /// Values that the disk could not take, or that found the queue to Valkey full.
    pub dropped_writes: u64,
    /// Failed exchanges with Valkey, attempts to connect included.
    pub shared_errors: u64,
    /// False while the disk is full or failing.
    pub disk_writable: bool,
    pub shared: SharedState,
}

/// Whether Valkey is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SharedState {
    /// Not configured.
    #[default]
    Off,
    Up,
    /// Skipped until it answers a probe.
    Down,
}

/// The counts that more than one tier adds to.
#[derive(Default)]
pub(crate) struct Losses {
    pub(crate) damaged_values: Counter,
    pub(crate) dropped_writes: Counter,
}

impl Losses {
    pub(crate) fn damaged_value(&self, key: &Key, source: &str) {
        tracing::warn!(?key, "ignoring a damaged value from {source}");
        self.damaged_values.add(1);
    }
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
