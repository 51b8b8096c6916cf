//! Remembers in one byte when each entry was last used, and picks what to forget.
//!
//! Reading only changes that byte. It writes nothing, and so it evicts nothing.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

/// A time on the [`Clock`].
pub(super) type Tick = u8;
pub(super) type Uses = Box<[AtomicU8]>;

/// The clock ticks each time that this fraction of the store has been written or used.
const TICKS_PER_STORE: u64 = 64;
/// From here on, the writer renumbers all ticks, in order, to end at [`RENUMBERED_NOW`].
const LATE: Tick = 208;
pub(super) const RENUMBERED_NOW: Tick = 128;
/// Only the least recently used quarter may be forgotten. So an eviction gains a quarter of a
/// generation or more, and copies at most three entries for each that it forgets.
const COLD_FRACTION: u64 = 4;

/// A whole store, in the unit in which entries are weighed.
pub(super) const FULL_STORE: u64 = 1 << 40;

#[derive(Default)]
pub(super) struct Clock(AtomicU64);

impl Clock {
    const PER_TICK: u64 = FULL_STORE / TICKS_PER_STORE;

    pub(super) fn now(&self) -> Tick {
        (self.0.load(Relaxed) / Self::PER_TICK).min(Tick::MAX.into()) as Tick
    }

    pub(super) fn set(&self, now: Tick) {
        self.0.store(u64::from(now) * Self::PER_TICK, Relaxed);
    }

    /// Counts an entry's write, or its first use in a tick.
    pub(super) fn advance(&self, weight: u64) {
        self.0.fetch_add(weight.min(Self::PER_TICK), Relaxed);
    }

    pub(super) fn is_late(&self) -> bool {
        self.now() >= LATE
    }
}

/// How many of a generation's entries were last used at each tick.
pub(super) struct Census {
    counts: [u64; 256],
    mean_weight: u64,
}

impl Census {
    pub(super) fn new(uses: &[AtomicU8], mean_weight: u64) -> Census {
        let mut counts = [0; 256];
        for tick in uses {
            counts[usize::from(tick.load(Relaxed))] += 1;
        }
        Census {
            counts,
            mean_weight,
        }
    }

    fn up_to(&self, tick: Tick) -> u64 {
        self.counts[..=tick.into()].iter().sum()
    }
}

/// The weight of everything last used at each tick or before.
fn weight_up_to(generations: &[Census]) -> [u64; 256] {
    let mut sum = 0;
    std::array::from_fn(|tick| {
        let weight = |census: &Census| census.counts[tick] * census.mean_weight;
        sum += generations.iter().map(weight).sum::<u64>();
        sum
    })
}

/// The generation to evict, of those given oldest first, and the last tick that is forgotten.
pub(super) fn choose_victim(generations: &[Census]) -> Option<(usize, Tick)> {
    let weights = weight_up_to(generations);
    let cold = weights.partition_point(|weight| weight * COLD_FRACTION < weights[255]) as Tick;
    let is_cold = |census: &Census| census.up_to(cold) * COLD_FRACTION >= census.up_to(Tick::MAX);
    Some((generations.iter().position(is_cold)?, cold))
}

/// A new tick for each old one: in the same order, below [`RENUMBERED_NOW`], and spread by weight.
pub(super) fn renumbering(generations: &[Census]) -> [Tick; 256] {
    let weights = weight_up_to(generations);
    let last = u64::from(RENUMBERED_NOW - 1);
    weights.map(|weight| (weight * last / weights[255].max(1)) as Tick)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn censuses(generations: &[&[Tick]]) -> Vec<Census> {
        let census = |ticks: &&[Tick]| {
            Census::new(&Vec::from_iter(ticks.iter().map(|&tick| tick.into())), 1)
        };
        generations.iter().map(census).collect()
    }

    #[test]
    fn the_oldest_generation_with_enough_cold_entries_is_evicted() {
        let choose = |generations: &[&[Tick]]| choose_victim(&censuses(generations));
        assert_eq!(choose(&[]), None);
        assert_eq!(choose(&[&[0; 4], &[1; 4], &[2; 4]]), Some((0, 0)));
        assert_eq!(choose(&[&[9; 4], &[1; 4], &[2; 4]]), Some((1, 1)));
        assert_eq!(choose(&[&[9, 9, 9, 0], &[1; 4], &[2; 4]]), Some((0, 1)));
        assert_eq!(choose(&[&[255; 4], &[255; 4]]), Some((0, 255)));
    }

    #[test]
    fn some_generation_is_always_evicted_and_renumbering_keeps_the_order() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let census = |_| {
                let (least, count) = (rng.u8(..), rng.usize(..40));
                let uses: Uses = (0..count).map(|_| rng.u8(least..).into()).collect();
                Census::new(&uses, rng.u64(1..FULL_STORE / 100))
            };
            let generations: Vec<_> = (0..5).map(census).collect();
            assert!(choose_victim(&generations).is_some());
            let ticks = renumbering(&generations);
            assert!(ticks.is_sorted() && ticks[255] < RENUMBERED_NOW);
        }
    }
}
