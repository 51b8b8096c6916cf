//! The cache's interface.

use std::sync::Arc;

use crate::{
    Config, Entry, Key, OpenError, PurgeError, Stats, Value,
    disk::{self, Lane},
    shared::Shared,
    stats::Counter,
    tiers::Tiers,
};

/// Where a value was found, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Memory,
    /// Includes writes that are still queued.
    Disk,
    Shared,
}

/// Whether a look-up may ask Valkey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Local,
    Shared,
}

/// The bytes of a value that the cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// What it weighs in memory, where it is already.
    Decoded(u64),
    /// Its encoding and checksum, on disk or in Valkey.
    Stored(u64),
}

/// A handle to the cache. Clones share everything.
#[derive(Clone)]
pub struct Cache(Arc<Tiers>);

impl Cache {
    /// Opens or creates the store. A damaged store, a full disk and a Valkey
    /// that is down are logged and show in [`Cache::stats`], but are no errors.
    pub async fn open(config: Config) -> Result<Cache, OpenError> {
        Ok(Cache(Arc::new(Tiers::open(config).await?)))
    }

    /// Looks in memory only. Never waits, and counts no miss.
    #[inline]
    pub fn peek<V: Value>(&self, key: &Key) -> Option<Arc<V>> {
        let resident = self.0.memory.get(key)?;
        let value = resident.entry.value()?;
        self.0.count_hit(Tier::Memory);
        self.0.renew(&resident);
        Some(value)
    }

    /// The value of each key, in order, and the tier that had it. Does not
    /// yield if all are in memory; otherwise asks each lower tier once.
    /// Concurrent callers of one key share one read and one decoded value.
    pub async fn get_many<V: Value>(
        &self,
        keys: &[Key],
        reach: Reach,
    ) -> Vec<Option<(Arc<V>, Tier)>> {
        let mut hits: Vec<_> = keys
            .iter()
            .map(|key| Some((self.peek(key)?, Tier::Memory)))
            .collect();
        if hits.iter().any(Option::is_none) {
            // Boxed, to keep the future small for callers that hit.
            Box::pin(self.0.fill_gaps(keys, reach, &mut hits)).await;
        }
        hits
    }

    /// The size of each key's value, in order, without reading it. Asking counts as a use.
    ///
    /// Damage shows only when a value is read. That removes it, and it then has no size.
    pub async fn sizes(&self, keys: &[Key], reach: Reach) -> Vec<Option<Size>> {
        self.0.sizes(keys, reach).await
    }

    /// Renews these keys in Valkey, and copies there those that it has lost.
    /// True if Valkey now has them all.
    pub async fn share(&self, keys: &[Key]) -> bool {
        self.0.share(keys).await
    }

    /// The value of `key` and its tier, or else the result of `compute` and no tier.
    ///
    /// Concurrent callers of one key share one computation. If its caller fails
    /// or is cancelled, the next runs its own `compute`. Errors are not cached.
    /// A new value is stored locally, and published to Valkey in the background.
    pub async fn get_or_compute<V: Value, E>(
        &self,
        key: Key,
        reach: Reach,
        compute: impl Future<Output = Result<V, E>> + Send,
    ) -> Result<(Arc<V>, Option<Tier>), E> {
        if let Some(value) = self.peek(&key) {
            return Ok((value, Some(Tier::Memory)));
        }
        let seat = self.0.flights.join(key);
        let mut outcome = seat.turn().await;
        if let Some(value) = outcome.as_ref().and_then(Entry::value) {
            self.0.count_hit(Tier::Memory);
            return Ok((value, Some(Tier::Memory)));
        }
        let (value, tier) = match self.get_many(&[key], reach).await.pop().flatten() {
            Some((value, tier)) => (value, Some(tier)),
            None => (Arc::new(compute.await?), None),
        };
        let entry = outcome.insert(Entry::new(key, value.clone()));
        if tier.is_none() {
            self.0.store_and_publish(entry.clone()).await;
        }
        Ok((value, tier))
    }

    /// Stores the entries locally, waiting while the write queue is full, and
    /// writes them to Valkey. True if Valkey acknowledged them all.
    pub async fn put_many(&self, entries: Vec<Entry>) -> bool {
        let tiers = &*self.0;
        let _moving = tiers.moving.read().await;
        let shared_stamp = tiers.shared.as_ref().map(Shared::stamp).unwrap_or_default();
        let shared = tiers
            .shared
            .as_ref()
            .map(|shared| shared.put(entries.clone()));
        for batch in entries.chunks(disk::BATCH) {
            tiers.disk.room_in(Lane::Fresh).await;
            tiers.store(Lane::Fresh, batch, &shared_stamp);
        }
        // The caller accounts for the entries' memory until the queue is within its own share.
        tiers.disk.room_in(Lane::Fresh).await;
        match shared {
            Some(put) => put.await.unwrap_or(false),
            None => false,
        }
    }

    /// Removes these keys, or everything, from every tier. Other replicas keep
    /// their own copies, and publish them again when they use them.
    pub async fn purge(&self, keys: Option<&[Key]>) -> Result<(), PurgeError> {
        let Some(shared) = &self.0.shared else {
            return self.0.purge_locally(keys).await;
        };
        let paused = shared.pause().await;
        let locally = self.0.purge_locally(keys).await;
        locally.and(paused.purge(keys).await)
    }

    pub fn stats(&self) -> Stats {
        let tiers = &*self.0;
        let [memory_hits, disk_hits, shared_hits] = tiers.hits.each_ref().map(Counter::get);
        let mut stats = Stats {
            memory_hits,
            disk_hits,
            shared_hits,
            misses: tiers.misses.get(),
            damaged_values: tiers.losses.damaged_values.get(),
            dropped_writes: tiers.losses.dropped_writes.get(),
            ..Stats::default()
        };
        tiers.memory.report(&mut stats);
        tiers.disk.report(&mut stats);
        if let Some(shared) = &tiers.shared {
            shared.report(&mut stats);
        }
        stats
    }

    /// Drains the queues, flushes, and releases the directory. Afterwards the
    /// cache works from memory alone.
    pub async fn close(&self) {
        let shared = async {
            if let Some(shared) = &self.0.shared {
                shared.close().await;
            }
        };
        tokio::join!(self.0.disk.close(), shared);
    }
}
