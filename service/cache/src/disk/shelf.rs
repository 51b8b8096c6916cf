//! What the writer shows to readers: the open generations, and how the store is doing.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use parking_lot::RwLock;
use subtarget_migrations::format_2::{KeyPrefix, RecordHeader};

use super::{
    filter::KeyHash,
    generation::{Sealed, Young},
    index::Index,
    log::{Log, Record},
    recency::{self, Census, Clock, FULL_STORE, RENUMBERED_NOW, Tick},
};
use crate::{
    Key, Stats,
    epoch::Epoch,
    stats::{Counter, Losses},
};

pub(super) struct Shelf {
    /// Absent while the store cannot be opened. Only the writer changes it.
    pub(super) contents: RwLock<Option<Contents>>,
    pub(super) clock: Clock,
    pub(super) epoch: Epoch,
    max_entries: u64,
    /// The bytes that the store may take: the limit, or less on a small volume.
    pub(super) budget: AtomicU64,
    pub(super) bytes: AtomicU64,
    pub(super) writable: AtomicBool,
    pub(super) rotations: Counter,
    pub(super) damaged: Counter,
    pub(super) losses: Arc<Losses>,
}

pub(super) struct Contents {
    pub(super) index: Index,
    /// Oldest first.
    pub(super) sealed: Vec<Sealed>,
    /// Absent until it is needed.
    pub(super) young: Option<Young>,
}

impl Contents {
    pub(super) fn logs(&self) -> impl Iterator<Item = &Arc<Log>> {
        let sealed = self.sealed.iter().map(|sealed| &sealed.log);
        sealed.chain(self.young.iter().map(|young| &young.log))
    }
}

pub(super) fn prefix(key: &Key) -> KeyPrefix {
    std::array::from_fn(|i| key.0[i])
}

impl Shelf {
    pub(super) fn new(max_disk: u64, max_entries: u64, losses: Arc<Losses>) -> Shelf {
        Shelf {
            contents: RwLock::default(),
            clock: Clock::default(),
            epoch: Epoch::default(),
            max_entries,
            budget: max_disk.into(),
            bytes: AtomicU64::default(),
            writable: AtomicBool::default(),
            rotations: Counter::default(),
            damaged: Counter::default(),
            losses,
        }
    }

    /// Gives `read` the newest record of `key`, if there is one. That counts as a use.
    pub(super) fn find<T>(&self, key: &Key, read: impl FnOnce(Record<'_>) -> T) -> Option<T> {
        let contents = self.contents.read();
        let Contents {
            index,
            sealed,
            young,
        } = contents.as_ref()?;
        let (wanted, now) = (prefix(key), self.clock.now());
        let hash = KeyHash::of(&wanted);
        let matching = |log, offset| {
            let record = Log::record_at(log, offset);
            if record.is_none() {
                self.losses.damaged_value(key, "the disk");
            }
            record.filter(|record| record.header.key == wanted && wanted != RecordHeader::ERASED)
        };
        let in_young = young.as_ref().and_then(|young| {
            let (offset, last_use) = young.touch(hash, now)?;
            Some((matching(&young.log, offset)?, last_use))
        });
        let (record, last_use) = in_young.or_else(|| {
            sealed.iter().rev().find_map(|generation| {
                generation.filter.candidates(hash).find_map(|rank| {
                    // The index remembers its failure, and the writer mends it.
                    let offset = index.offset(generation.log.number, rank).ok()?;
                    let record = matching(&generation.log, offset)?;
                    Some((record, generation.uses[rank].swap(now, Relaxed)))
                })
            })
        })?;
        if last_use != now {
            self.clock.advance(self.weight(record.header.record_len()));
        }
        Some(read(record))
    }

    /// The part of [`FULL_STORE`] that a record takes, by the limit that it strains more.
    pub(super) fn weight(&self, record_len: u64) -> u64 {
        let budget = self.budget.load(Relaxed).max(record_len).max(1);
        let of_disk = u128::from(FULL_STORE) * u128::from(record_len) / u128::from(budget);
        (of_disk as u64).max(FULL_STORE / self.max_entries)
    }

    /// The position of the generation to evict, and the last tick that is forgotten.
    pub(super) fn choose_victim(&self, contents: &Contents) -> Option<(usize, Tick)> {
        recency::choose_victim(&self.censuses(contents))
    }

    /// Turns the clock back before it runs out of ticks, and keeps the order of all uses.
    pub(super) fn wind_clock(&self) {
        if !self.clock.is_late() {
            return;
        }
        if let Some(contents) = &*self.contents.write() {
            let ticks = recency::renumbering(&self.censuses(contents));
            let renumber = |tick| ticks[usize::from(tick)];
            for tick in contents.sealed.iter().flat_map(|sealed| &sealed.uses) {
                tick.store(renumber(tick.load(Relaxed)), Relaxed);
            }
            if let Some(young) = &contents.young {
                young.renumber_uses(renumber);
            }
            self.clock.set(RENUMBERED_NOW);
        }
    }

    fn censuses(&self, contents: &Contents) -> Vec<Census> {
        let census = |sealed: &Sealed| {
            let mean_len = sealed.log.len() / sealed.entries().max(1);
            Census::new(&sealed.uses, self.weight(mean_len))
        };
        contents.sealed.iter().map(census).collect()
    }

    pub(super) fn report(&self, stats: &mut Stats) {
        stats.disk_bytes = self.bytes.load(Relaxed);
        stats.disk_writable = self.writable.load(Relaxed);
        stats.disk_rotations = self.rotations.get();
        stats.damaged_generations = self.damaged.get();
    }
}
