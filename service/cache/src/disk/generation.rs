//! The young generation, whose keys are in memory, and full ones, whose keys are in the index.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use subtarget_migrations::{fault::Fault, format_2::KeyPrefix};

use super::{
    filter::{Filter, KeyHash},
    index::{Column, Index},
    log::Log,
    recency::{Tick, Uses},
};

/// The generation that takes writes.
pub(super) struct Young {
    pub(super) log: Arc<Log>,
    slots: Mutex<HashMap<KeyHash, Slot, foldhash::fast::RandomState>>,
}

#[derive(Clone, Copy)]
struct Slot {
    offset: u32,
    last_use: Tick,
}

impl Young {
    pub(super) fn new(log: Log) -> Young {
        Young {
            log: Arc::new(log),
            slots: Mutex::default(),
        }
    }

    /// Finds the entries in the file. False if committed ones are missing.
    pub(super) fn recover(&self, last_use: Tick) -> Result<bool, Fault> {
        let mut slots = self.slots.lock();
        self.log.recover(|key, offset| {
            slots.insert(KeyHash::of(key), Slot { offset, last_use });
        })
    }

    pub(super) fn entries(&self) -> u64 {
        self.slots.lock().len() as u64
    }

    pub(super) fn append(&self, key: &KeyPrefix, value: &[u8], last_use: Tick) -> io::Result<()> {
        let offset = self.log.append(key, value)?;
        let slot = Slot { offset, last_use };
        self.slots.lock().insert(KeyHash::of(key), slot);
        Ok(())
    }

    /// The offset of the record that may be `key`'s, and its last use before `now`.
    pub(super) fn touch(&self, key: KeyHash, now: Tick) -> Option<(u32, Tick)> {
        let mut slots = self.slots.lock();
        let slot = slots.get_mut(&key)?;
        Some((slot.offset, std::mem::replace(&mut slot.last_use, now)))
    }

    pub(super) fn renumber_uses(&self, renumber: impl Fn(Tick) -> Tick) {
        for slot in self.slots.lock().values_mut() {
            slot.last_use = renumber(slot.last_use);
        }
    }

    /// Commits the file and writes its index. Nothing may be appended afterwards.
    pub(super) fn seal(&self, index: &Index) -> Result<Sealed, Fault> {
        self.log.commit()?;
        let mut slots = Vec::from_iter(self.slots.lock().iter().map(|(key, slot)| (*key, *slot)));
        slots.sort_unstable_by_key(|(key, _)| *key);
        let filter = Filter::new(slots.iter().map(|(key, _)| *key));
        let offsets = Vec::from_iter(slots.iter().flat_map(|(_, slot)| slot.offset.to_le_bytes()));
        let summary = [slots.len() as u64, self.log.len()].map(u64::to_le_bytes);

        let number = self.log.number;
        index.remove(number)?;
        index.write(number, Column::Offsets, &offsets)?;
        index.write(number, Column::Filter, filter.as_bytes())?;
        index.write(number, Column::Summary, summary.as_flattened())?;
        index.flush()?;
        Ok(Sealed {
            log: self.log.clone(),
            filter,
            uses: slots.iter().map(|(_, slot)| slot.last_use.into()).collect(),
        })
    }
}

/// A generation that is full.
pub(super) struct Sealed {
    pub(super) log: Arc<Log>,
    pub(super) filter: Filter,
    /// By rank.
    pub(super) uses: Uses,
}

impl Sealed {
    /// `None` unless the index describes the file as it is. Every entry gets `last_use`.
    pub(super) fn load(
        log: &Arc<Log>,
        index: &Index,
        last_use: Tick,
    ) -> Result<Option<Sealed>, Fault> {
        let summary = index.read(log.number, Column::Summary)?;
        let entries = match summary.as_chunks().0 {
            &[entries, len] if u64::from_le_bytes(len) == log.len() => {
                u64::from_le_bytes(entries).min(log.len()) as usize
            }
            _ => return Ok(None),
        };
        let filter = Filter::from_bytes(entries, index.read(log.number, Column::Filter)?);
        Ok(filter.map(|filter| Sealed {
            log: log.clone(),
            filter,
            uses: (0..entries).map(|_| AtomicU8::new(last_use)).collect(),
        }))
    }

    pub(super) fn entries(&self) -> u64 {
        self.uses.len() as u64
    }

    pub(super) fn save_uses(&self, index: &Index) -> Result<(), Fault> {
        let ticks = Vec::from_iter(self.uses.iter().map(|tick| tick.load(Relaxed)));
        index.write(self.log.number, Column::Uses, &ticks)
    }

    pub(super) fn load_uses(&self, index: &Index) -> Result<(), Fault> {
        let saved = index.read(self.log.number, Column::Uses)?;
        for (tick, saved) in self.uses.iter().zip(saved) {
            tick.store(saved, Relaxed);
        }
        Ok(())
    }

    /// The offset and the last use of each entry used after `tick`, in the file's order.
    pub(super) fn used_after(&self, tick: Tick, index: &Index) -> Result<Vec<(u32, Tick)>, Fault> {
        let mut used = Vec::new();
        for (rank, last_use) in self.uses.iter().enumerate() {
            let last_use = last_use.load(Relaxed);
            if last_use > tick {
                used.push((index.offset(self.log.number, rank)?, last_use));
            }
        }
        used.sort_unstable();
        Ok(used)
    }
}
