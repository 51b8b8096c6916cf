//! Decides, from measurements alone, whether a write has room.

use super::index::SEGMENT_BYTES;
use crate::OpenError;

/// An eviction forgets one of this many parts of a full store.
const GENERATIONS: u64 = 64;
/// Offsets in a generation have 32 bits.
const MAX_GENERATION_BYTES: u64 = 2 << 30;
const LEAST_DISK: u64 = 2 << 20;

/// What sled may add unasked: segments begun, and more as it reopens.
const INDEX_SLACK: u64 = 4 * SEGMENT_BYTES;
/// What sled may add at once as a generation is sealed, however few entries that has.
const INDEX_STEP: u64 = 2 * SEGMENT_BYTES;
/// What sled writes for an entry as its generation is sealed, rewritten pages included.
const INDEX_BYTES_PER_NEW_ENTRY: u64 = 48;
/// What it writes for every entry around a restart: the last uses, and a second snapshot.
const INDEX_BYTES_PER_ENTRY: u64 = 6;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) max_disk: u64,
    pub(super) max_entries: u64,
    pub(super) page_cache: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// Of the whole directory.
    pub(super) bytes: u64,
    pub(super) entries: u64,
    pub(super) young_bytes: u64,
    pub(super) young_entries: u64,
    /// The limit, or what the store has and the volume has left if that is less.
    pub(super) budget: u64,
}

impl Usage {
    /// What is left of the budget, once the index has all that it may need for the entries so far.
    pub(super) fn room(&self) -> u64 {
        let index_growth = INDEX_SLACK
            + self.young_entries * INDEX_BYTES_PER_NEW_ENTRY
            + self.entries * INDEX_BYTES_PER_ENTRY;
        self.budget.saturating_sub(self.bytes + index_growth)
    }

    pub(super) fn count_record(&mut self, record_len: u64) {
        self.bytes += record_len;
        self.young_bytes += record_len;
        self.entries += 1;
        self.young_entries += 1;
    }

    fn generation_bytes(&self) -> u64 {
        (self.budget / GENERATIONS).min(MAX_GENERATION_BYTES)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Plan {
    Write,
    Evict,
    /// Others have filled the volume.
    Wait,
    /// The value would push out most of the store.
    Refuse,
}

impl Limits {
    pub(super) fn new(max_disk: u64, max_entries: u64, page_cache: u64) -> Result<Self, OpenError> {
        if max_disk < LEAST_DISK {
            return Err(OpenError::DiskLimit {
                given: max_disk,
                least: LEAST_DISK,
            });
        }
        Ok(Limits {
            max_disk,
            max_entries,
            page_cache,
        })
    }

    pub(super) fn is_young_full(&self, usage: &Usage) -> bool {
        usage.young_bytes >= usage.generation_bytes()
            || usage.young_entries >= self.max_entries / GENERATIONS
    }

    /// Whether a store of this size has enough to give up a generation.
    pub(super) fn can_shrink(usage: &Usage) -> bool {
        usage.budget >= LEAST_DISK
    }

    /// The next step towards writing a record of this length.
    pub(super) fn plan(&self, usage: &Usage, record_len: u64) -> Plan {
        // An eviction copies what is in use before it deletes the rest.
        let headroom = usage.generation_bytes();
        // The store's own writes always leave the headroom on the volume.
        let is_crowded_out =
            usage.budget < self.max_disk && usage.budget.saturating_sub(usage.bytes) < headroom / 2;
        if is_crowded_out || !Limits::can_shrink(usage) {
            Plan::Wait
        } else if record_len > (usage.budget / 2).min(MAX_GENERATION_BYTES) {
            Plan::Refuse
        } else if usage.room() < record_len + headroom + INDEX_STEP
            || usage.entries >= self.max_entries
        {
            Plan::Evict
        } else {
            Plan::Write
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const PLENTY: u64 = 1000;

    /// Sizes are in MiB, under limits of 128 MiB and 1,000 entries.
    fn plan(used: u64, free: u64, entries: u64, record: u64) -> Plan {
        let usage = Usage {
            bytes: used * MIB,
            entries,
            budget: (used + free).min(128) * MIB,
            ..Usage::default()
        };
        let limits = Limits::new(128 * MIB, 1000, 0).unwrap();
        limits.plan(&usage, record * MIB)
    }

    #[test]
    fn nothing_is_evicted_until_a_limit_is_near() {
        assert_eq!(plan(124, PLENTY, 999, 1), Plan::Write);
        assert_eq!(plan(125, PLENTY, 999, 1), Plan::Evict);
        assert_eq!(plan(200, PLENTY, 999, 0), Plan::Evict);
        assert_eq!(plan(1, PLENTY, 1000, 0), Plan::Evict);
    }

    #[test]
    fn one_value_may_take_half_of_the_store() {
        assert_eq!(plan(0, PLENTY, 0, 64), Plan::Write);
        assert_eq!(plan(0, PLENTY, 0, 65), Plan::Refuse);
    }

    #[test]
    fn a_small_volume_is_used_like_the_limit() {
        assert_eq!(plan(62, 2, 0, 0), Plan::Write);
        assert_eq!(plan(63, 1, 0, 0), Plan::Evict);
        assert_eq!(plan(1, 19, 0, 15), Plan::Refuse);
    }

    #[test]
    fn a_volume_that_others_filled_is_waited_for() {
        assert_eq!(plan(0, 0, 0, 0), Plan::Wait);
        assert_eq!(plan(0, 1, 0, 0), Plan::Wait);
        assert_eq!(plan(60, 0, 0, 0), Plan::Wait);
    }
}
