//! Moves entries between the tiers.

use std::sync::Arc;

use tokio::sync::RwLock;

use crate::{
    Config, Entry, Key, OpenError, PurgeError, Reach, Size, Tier, Value,
    config::Shares,
    disk::{Disk, Lane},
    epoch::Stamp,
    flight::Flights,
    loads::{Loaded, Loads},
    memory::{Memory, Resident},
    shared::{Endpoint, Shared},
    stats::{Counter, Losses},
    value::Decoder,
};

/// How much [`Tiers::share`] holds at once.
const REPAIR_BATCH_BYTES: usize = 256 << 10;
const REPAIR_BATCH_KEYS: usize = 4096;

pub(crate) struct Tiers {
    pub(crate) memory: Arc<Memory>,
    pub(crate) disk: Disk,
    pub(crate) shared: Option<Shared>,
    pub(crate) flights: Flights,
    loads: Loads,
    /// Held to move entries between tiers, and exclusively to purge, so that
    /// no purged entry comes back from a look-up that was under way.
    pub(crate) moving: RwLock<()>,
    /// By [`Tier`].
    pub(crate) hits: [Counter; 3],
    pub(crate) misses: Counter,
    pub(crate) losses: Arc<Losses>,
}

impl Tiers {
    pub(crate) async fn open(config: Config) -> Result<Tiers, OpenError> {
        let endpoint = config.shared.as_ref().map(Endpoint::new).transpose()?;
        let shares = Shares::of(&config);
        let losses = Arc::new(Losses::default());
        let memory = Arc::new(Memory::new(shares.memory_tier));
        let (dir, max_disk) = (config.data_dir, config.max_disk);
        let disk = Disk::open(dir, max_disk, &shares, memory.clone(), losses.clone()).await?;
        let shared = match endpoint {
            Some(endpoint) => {
                Some(Shared::start(endpoint, shares.queue, memory.clone(), losses.clone()).await)
            }
            None => None,
        };
        Ok(Tiers {
            memory,
            disk,
            shared,
            flights: Flights::default(),
            loads: Loads::default(),
            moving: RwLock::default(),
            hits: Default::default(),
            misses: Counter::default(),
            losses,
        })
    }

    #[inline]
    pub(crate) fn count_hit(&self, tier: Tier) {
        self.hits[tier as usize].add(1);
    }

    fn count(&self, tier: Option<Tier>) {
        match tier {
            Some(tier) => self.count_hit(tier),
            None => self.misses.add(1),
        }
    }

    fn shared_within(&self, reach: Reach) -> Option<&Shared> {
        self.shared.as_ref().filter(|_| reach == Reach::Shared)
    }

    /// Fills the gaps in `hits` from the lower tiers.
    pub(crate) async fn fill_gaps<V: Value>(
        &self,
        keys: &[Key],
        reach: Reach,
        hits: &mut [Option<(Arc<V>, Tier)>],
    ) {
        let (positions, missing) = gaps(keys, hits);
        // A key may be asked for many times, and its value must not be decoded as often.
        let mut distinct = missing.clone();
        distinct.sort_unstable_by_key(|key| key.0);
        distinct.dedup();
        let load = |keys| self.load(keys, reach, Entry::unsealed::<V>);
        let loaded = self.loads.share(&distinct, load).await;
        let typed = |loaded: Loaded| {
            let hit = loaded.and_then(|(entry, tier)| Some((entry.value()?, tier)));
            self.count(hit.as_ref().map(|(_, tier)| *tier));
            hit
        };
        let loaded: Vec<_> = loaded.into_iter().map(typed).collect();
        for (position, key) in positions.into_iter().zip(missing) {
            let at = distinct.partition_point(|other| other.0 < key.0);
            hits[position].clone_from(&loaded[at]);
        }
    }

    async fn load(&self, keys: Vec<Key>, reach: Reach, decode: Decoder) -> Vec<Loaded> {
        let _moving = self.moving.read().await;
        // Another caller's load may have ended since this caller looked.
        let in_memory = |key| Some((self.memory.inspect(key)?, Tier::Memory));
        let mut loaded: Vec<Loaded> = keys.iter().map(in_memory).collect();

        // The stamp is taken first, so that an epoch that begins during the read outdates it.
        let on_disk = self.disk.stamp();
        let from_disk = |missing| self.disk.get(missing, decode);
        for entry in fill(&keys, &mut loaded, Tier::Disk, from_disk).await {
            self.remember(entry, on_disk.clone(), Stamp::default());
        }
        if let Some(shared) = self.shared_within(reach) {
            let from_shared = |missing| shared.get(missing, decode);
            let copies = fill(&keys, &mut loaded, Tier::Shared, from_shared).await;
            if !copies.is_empty() {
                self.store(Lane::Copy, &copies, &Stamp::default());
                // The caller accounts for the copies until the queue is within its own share.
                self.disk.room_in(Lane::Copy).await;
            }
        }
        loaded
    }

    pub(crate) async fn sizes(&self, keys: &[Key], reach: Reach) -> Vec<Option<Size>> {
        let in_memory = |key| {
            let resident = self.memory.get(key)?;
            self.renew(&resident);
            Some((Size::Decoded(resident.entry.weight), Tier::Memory))
        };
        let mut sizes: Vec<_> = keys.iter().map(in_memory).collect();
        if sizes.iter().any(Option::is_none) {
            let _moving = self.moving.read().await;
            fill(keys, &mut sizes, Tier::Disk, |keys| self.disk.sizes(keys)).await;
            if let Some(shared) = self.shared_within(reach) {
                fill(keys, &mut sizes, Tier::Shared, |keys| shared.sizes(keys)).await;
            }
        }
        let counted = |found: Option<(Size, Tier)>| {
            self.count(found.map(|(_, tier)| tier));
            found.map(|(size, _)| size)
        };
        sizes.into_iter().map(counted).collect()
    }

    pub(crate) async fn share(&self, keys: &[Key]) -> bool {
        let Some(shared) = &self.shared else {
            return false;
        };
        let _moving = self.moving.read().await;
        let Some(lost) = shared.renew_now(keys).await else {
            return false;
        };
        let (mut lost, mut has_all) = (&lost[..], true);
        while !lost.is_empty() {
            let batch = lost[..lost.len().min(REPAIR_BATCH_KEYS)].to_vec();
            let sealed = self.disk.sealed(batch, REPAIR_BATCH_BYTES).await;
            let count = sealed.len();
            let values = lost.iter().zip(sealed);
            let values = Vec::from_iter(values.filter_map(|(key, sealed)| Some((*key, sealed?))));
            has_all &= values.len() == count;
            if count == 0 || !shared.put_sealed(&values).await {
                return false;
            }
            lost = &lost[count..];
        }
        has_all
    }

    pub(crate) async fn store_and_publish(&self, entry: Entry) {
        let _moving = self.moving.read().await;
        self.disk.room_in(Lane::Fresh).await;
        let shared_stamp = self.shared.as_ref().map(|shared| shared.publish(&entry));
        self.store(Lane::Fresh, &[entry], &shared_stamp.unwrap_or_default());
    }

    /// Does not yield, so that a cancelled caller leaves nothing stamped but not queued.
    pub(crate) fn store(&self, lane: Lane, entries: &[Entry], shared_stamp: &Stamp) {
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
    pub(crate) fn renew(&self, resident: &Resident) {
        self.disk.renew(&resident.entry.key, &resident.on_disk);
        if let Some(shared) = &self.shared {
            shared.renew(&resident.entry.key, &resident.shared);
        }
    }

    pub(crate) async fn purge_locally(&self, keys: Option<&[Key]>) -> Result<(), PurgeError> {
        let _exclusive = self.moving.write().await;
        self.memory.purge(keys);
        if let Some(shared) = &self.shared {
            shared.unqueue(keys);
        }
        self.disk.purge(keys).await
    }
}

/// Asks `tier` for the keys that are not found yet, and returns what it had.
async fn fill<T: Clone, F: Future<Output = Vec<Option<T>>>>(
    keys: &[Key],
    found: &mut [Option<(T, Tier)>],
    tier: Tier,
    ask: impl FnOnce(Vec<Key>) -> F,
) -> Vec<T> {
    let (positions, missing) = gaps(keys, found);
    if missing.is_empty() {
        return Vec::new();
    }
    let answers = positions.into_iter().zip(ask(missing).await);
    let record = |(position, answer): (usize, Option<T>)| {
        found[position] = Some((answer.clone()?, tier));
        answer
    };
    answers.filter_map(record).collect()
}

/// The position and key of everything not yet found.
fn gaps<T>(keys: &[Key], found: &[Option<T>]) -> (Vec<usize>, Vec<Key>) {
    keys.iter()
        .copied()
        .enumerate()
        .filter(|(position, _)| found[*position].is_none())
        .unzip()
}
