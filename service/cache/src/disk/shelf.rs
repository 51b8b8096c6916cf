//! What the writer shows to readers: the open generations, and how the store is doing.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use parking_lot::RwLock;

use super::generation::Generation;
use crate::{Stats, epoch::Epoch, stats::Counter};

#[derive(Default)]
pub(super) struct Shelf {
    pub(super) generations: RwLock<Generations>,
    pub(super) epoch: Epoch,
    pub(super) bytes: AtomicU64,
    pub(super) writable: AtomicBool,
    pub(super) rotations: Counter,
    pub(super) damaged: Counter,
}

/// Either is absent until it is needed, and while it cannot be opened.
#[derive(Default)]
pub(super) struct Generations {
    pub(super) young: Option<Arc<Generation>>,
    pub(super) old: Option<Arc<Generation>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Age {
    /// Takes all writes.
    Young,
    /// Is deleted at the next rotation.
    Old,
}

impl Age {
    pub(super) const BOTH: [Age; 2] = [Age::Old, Age::Young];
}

impl Shelf {
    pub(super) fn get(&self, age: Age) -> Option<Arc<Generation>> {
        let generations = self.generations.read();
        match age {
            Age::Young => generations.young.clone(),
            Age::Old => generations.old.clone(),
        }
    }

    /// Waits for the reads under way, so that nobody else still holds the generation returned.
    pub(super) fn replace(
        &self,
        age: Age,
        with: Option<Arc<Generation>>,
    ) -> Option<Arc<Generation>> {
        let mut generations = self.generations.write();
        let place = match age {
            Age::Young => &mut generations.young,
            Age::Old => &mut generations.old,
        };
        std::mem::replace(place, with)
    }

    /// Makes the young generation the old one, whose place must be empty.
    pub(super) fn rotate(&self) {
        let mut generations = self.generations.write();
        generations.old = generations.young.take();
        self.epoch.advance();
        self.rotations.add(1);
    }

    pub(super) fn report(&self, stats: &mut Stats) {
        stats.disk_bytes = self.bytes.load(Relaxed);
        stats.disk_writable = self.writable.load(Relaxed);
        stats.disk_rotations = self.rotations.get();
        stats.damaged_generations = self.damaged.get();
    }
}
