//! The tiers, joined.

use std::sync::Arc;

use tokio::sync::RwLock;

use crate::{
    Config, Entry, Key, OpenError, PurgeError, Stats, Value,
    config::Shares,
    disk::{self, Disk, Lane},
    epoch::Stamp,
    flight::Flights,
    memory::{Memory, Resident},
    shared::{Endpoint, Shared},
    stats::{Counter, Losses},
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

type Hit<V> = Option<(Arc<V>, Tier)>;

/// A handle to the cache. Clones share everything.
#[derive(Clone)]
pub struct Cache(Arc<Tiers>);

struct Tiers {
    memory: Arc<Memory>,
    disk: Disk,
    shared: Option<Shared>,
    flights: Flights,
    /// Held to move entries between tiers, and exclusively to purge, so that
    /// no purged entry comes back from a look-up that was under way.
    moving: RwLock<()>,
    /// By [`Tier`].
    hits: [Counter; 3],
    misses: Counter,
    losses: Arc<Losses>,
}

impl Cache {
    /// Opens or creates the store. A damaged store, a full disk and a Valkey
    /// that is down are logged and show in [`Cache::stats`], but are no errors.
    pub async fn open(config: Config) -> Result<Cache, OpenError> {
        let endpoint = config.shared.as_ref().map(Endpoint::new).transpose()?;
        let shares = Shares::of(config.max_memory);
        let losses = Arc::new(Losses::default());
        let memory = Arc::new(Memory::new(shares.memory_tier));
        let disk = Disk::open(config.data_dir, config.max_disk, &shares, losses.clone()).await?;
        let shared = match endpoint {
            Some(endpoint) => {
                Some(Shared::start(endpoint, shares.queue, memory.clone(), losses.clone()).await)
            }
            None => None,
        };
        Ok(Cache(Arc::new(Tiers {
            memory,
            disk,
            shared,
            flights: Flights::default(),
            moving: RwLock::default(),
            hits: Default::default(),
            misses: Counter::default(),
            losses,
        })))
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

impl Tiers {
    #[inline]
    fn count_hit(&self, tier: Tier) {
        self.hits[tier as usize].add(1);
    }

    /// Fills the gaps in `hits` from the lower tiers.
    async fn fill_gaps<V: Value>(&self, keys: &[Key], reach: Reach, hits: &mut [Hit<V>]) {
        let (positions, missing) = gaps(keys, hits);
        // A key may be asked for many times, and its value must not be decoded as often.
        let mut distinct = missing.clone();
        distinct.sort_unstable_by_key(|key| key.0);
        distinct.dedup();
        let loaded = self.load(&distinct, reach).await;
        for (position, key) in positions.into_iter().zip(missing) {
            let at = distinct.partition_point(|other| other.0 < key.0);
            hits[position].clone_from(&loaded[at]);
        }
    }

    async fn load<V: Value>(&self, keys: &[Key], reach: Reach) -> Vec<Hit<V>> {
        let _moving = self.moving.read().await;
        let (mut hits, mut copies) = self.load_from_disk(keys).await;
        if let (Some(shared), Reach::Shared) = (&self.shared, reach) {
            let (positions, missing) = gaps(keys, &hits);
            let fetched = shared.get(missing, Entry::unsealed::<V>).await;
            for (position, entry) in positions.into_iter().zip(fetched) {
                let Some(entry) = entry else { continue };
                hits[position] = self.hit(&entry, Tier::Shared);
                copies.push(entry);
            }
        }
        self.misses
            .add(hits.iter().filter(|hit| hit.is_none()).count());
        if !copies.is_empty() {
            self.disk.room_in(Lane::Copy).await;
            self.store(Lane::Copy, &copies, &Stamp::default());
        }
        hits
    }

    /// Also returns the entries that must be promoted from the old generation.
    async fn load_from_disk<V: Value>(&self, keys: &[Key]) -> (Vec<Hit<V>>, Vec<Entry>) {
        // Taken first: a rotation during the read must leave it out of date.
        let on_disk = self.disk.stamp();
        let found = self.disk.get(keys.to_vec(), Entry::unsealed::<V>).await;
        let (mut hits, mut promotions) = (vec![None; keys.len()], Vec::new());
        for (hit, found) in hits.iter_mut().zip(found) {
            let Some(found) = found else { continue };
            *hit = self.hit(&found.entry, Tier::Disk);
            if found.is_old {
                promotions.push(found.entry);
            } else {
                self.remember(found.entry, on_disk.clone(), Stamp::default());
            }
        }
        (hits, promotions)
    }

    fn hit<V: Value>(&self, entry: &Entry, tier: Tier) -> Hit<V> {
        let value = entry.value()?;
        self.count_hit(tier);
        Some((value, tier))
    }

    async fn store_and_publish(&self, entry: Entry) {
        let _moving = self.moving.read().await;
        self.disk.room_in(Lane::Fresh).await;
        let shared_stamp = self.shared.as_ref().map(|shared| shared.publish(&entry));
        self.store(Lane::Fresh, &[entry], &shared_stamp.unwrap_or_default());
    }

    /// Does not yield, so that a cancelled caller leaves nothing stamped but not queued.
    fn store(&self, lane: Lane, entries: &[Entry], shared_stamp: &Stamp) {
        let on_disk = self.disk.stamp();
        self.disk.write(lane, entries);
        for entry in entries {
            self.remember(entry.clone(), on_disk.clone(), shared_stamp.clone());
        }
    }

    fn remember(&self, entry: Entry, on_disk: Stamp, shared: Stamp) {
        let resident = Arc::new(Resident {
            entry,
            on_disk,
            shared,
        });
        self.memory.insert(resident.clone());
        self.renew(&resident);
    }

    /// Tells the lower tiers, once an epoch, that the entry is in use.
    #[inline]
    fn renew(&self, resident: &Resident) {
        self.disk.renew(&resident.entry, &resident.on_disk);
        if let Some(shared) = &self.shared {
            shared.renew(&resident.entry.key, &resident.shared);
        }
    }

    async fn purge_locally(&self, keys: Option<&[Key]>) -> Result<(), PurgeError> {
        let _exclusive = self.moving.write().await;
        self.memory.purge(keys);
        if let Some(shared) = &self.shared {
            shared.unqueue(keys);
        }
        self.disk.purge(keys).await
    }
}

/// The position and key of everything not yet found.
fn gaps<V>(keys: &[Key], hits: &[Hit<V>]) -> (Vec<usize>, Vec<Key>) {
    keys.iter()
        .copied()
        .enumerate()
        .filter(|(position, _)| hits[*position].is_none())
        .unzip()
}
