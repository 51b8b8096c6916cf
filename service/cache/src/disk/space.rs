//! Decides, from measurements alone, how to find room for a write.

use super::generation::SEGMENT_BYTES;
use crate::OpenError;

/// What sled may add to a generation unasked: a segment begun, and one more as it reopens.
const GENERATION_SLACK: u64 = 3 * SEGMENT_BYTES;
/// For the two snapshots that exist side by side while sled opens.
const SNAPSHOT_BYTES_PER_WRITE: u64 = 32;
/// Measuring costs a flush, so a generation with less room than this is full.
const LEAST_ROOM: u64 = SEGMENT_BYTES;
const LEAST_DISK: u64 = 2 << 20;

/// sled's tables for an entry stay in memory even when the entry does not.
const MEMORY_PER_WRITE: u64 = 80;
/// sled counts a cached page by its size on disk, but it takes several times that.
const PAGE_INFLATION: u64 = 4;
const MAX_PAGE_CACHE: u64 = 16 << 20;
const MIN_PAGE_CACHE: u64 = 256 << 10;
const MIN_WRITES: u64 = 32_768;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    max_disk: u64,
    /// For one generation.
    max_writes: u64,
    pub(super) page_cache: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct GenerationSize {
    /// Zero if it does not exist.
    pub(super) bytes: u64,
    pub(super) writes: u64,
}

impl GenerationSize {
    /// After a crash, a generation may hold bytes of writes that it never counted.
    fn is_empty(self) -> bool {
        self.writes == 0 && self.bytes <= GENERATION_SLACK
    }

    /// What it could take without another write.
    fn claim(self) -> u64 {
        self.bytes + self.writes * SNAPSHOT_BYTES_PER_WRITE + GENERATION_SLACK
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) young: GenerationSize,
    pub(super) old: GenerationSize,
    pub(super) damaged: u64,
    /// What the volume has left.
    pub(super) free: u64,
}

impl Usage {
    pub(super) fn bytes(&self) -> u64 {
        self.young.bytes + self.old.bytes + self.damaged
    }
}

/// What may be written before the next measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Credit {
    bytes: u64,
    writes: u64,
}

impl Credit {
    pub(super) fn spend(&mut self, cost: u64) -> bool {
        let is_covered = self.bytes >= cost && self.writes > 0;
        if is_covered {
            self.bytes -= cost;
            self.writes -= 1;
        }
        is_covered
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Plan {
    Write(Credit),
    DropDamaged,
    Rotate,
    DropOld,
    /// Others have filled the volume.
    Wait,
    /// No generation could hold the value.
    Refuse,
}

impl Limits {
    /// `memory` is one generation's.
    pub(super) fn new(max_disk: u64, memory: u64) -> Result<Limits, OpenError> {
        if max_disk < LEAST_DISK {
            return Err(OpenError::DiskLimit {
                given: max_disk,
                least: LEAST_DISK,
            });
        }
        let page_cache = (memory / 3 / PAGE_INFLATION).clamp(MIN_PAGE_CACHE, MAX_PAGE_CACHE);
        let max_writes =
            (memory.saturating_sub(page_cache * PAGE_INFLATION) / MEMORY_PER_WRITE).max(MIN_WRITES);
        Ok(Limits {
            max_disk,
            max_writes,
            page_cache,
        })
    }

    pub(super) fn max_disk(&self) -> u64 {
        self.max_disk
    }

    /// The next step towards a write of `cost` bytes.
    pub(super) fn plan(&self, usage: &Usage, cost: u64) -> Plan {
        let need = cost.max(LEAST_ROOM);
        // A volume smaller than the limit is shared out like the limit.
        let budget = self.max_disk.min(usage.bytes().saturating_add(usage.free));
        let room_in_young = (budget / 2).saturating_sub(usage.young.claim());
        let room_in_all =
            budget.saturating_sub(usage.young.claim() + usage.old.claim() + usage.damaged);
        let credit = Credit {
            bytes: room_in_young.min(room_in_all),
            writes: self.max_writes.saturating_sub(usage.young.writes),
        };
        let young_is_full = room_in_young < need || credit.writes == 0;
        if budget >= LEAST_DISK && need + GENERATION_SLACK > budget / 2 {
            Plan::Refuse
        } else if credit.bytes >= need && !young_is_full {
            Plan::Write(credit)
        } else if usage.damaged > 0 && !young_is_full {
            Plan::DropDamaged
        } else if young_is_full && !usage.young.is_empty() {
            Plan::Rotate
        } else if usage.old.bytes > 0 && budget == self.max_disk && !young_is_full {
            Plan::DropOld
        } else if budget == self.max_disk {
            Plan::Refuse
        } else {
            Plan::Wait
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const PLENTY: u64 = 1000;

    /// Sizes are in MiB, under a limit of 100. `None` expects a write.
    #[track_caller]
    fn check([young, old, damaged, free]: [u64; 4], cost: u64, expected: Option<Plan>) {
        let size = |mib| GenerationSize {
            bytes: mib * MIB,
            writes: mib,
        };
        let usage = Usage {
            young: size(young),
            old: size(old),
            damaged: damaged * MIB,
            free: free * MIB,
        };
        let plan = Limits::new(100 * MIB, 0).unwrap().plan(&usage, cost * MIB);
        assert_eq!(
            Some(plan).filter(|plan| !matches!(plan, Plan::Write(_))),
            expected
        );
    }

    #[test]
    fn each_generation_gets_half_of_the_limit() {
        check([0, 0, 0, PLENTY], 49, None);
        check([0, 0, 0, PLENTY], 50, Some(Plan::Refuse));
        check([48, 49, 0, PLENTY], 1, None);
        check([48, 49, 0, PLENTY], 2, Some(Plan::Rotate));
        check([10, 90, 0, PLENTY], 1, Some(Plan::DropOld));
    }

    #[test]
    fn a_damaged_generation_stays_until_its_room_is_needed() {
        check([10, 49, 30, PLENTY], 1, None);
        check([20, 49, 30, PLENTY], 1, Some(Plan::DropDamaged));
    }

    #[test]
    fn a_small_volume_is_shared_out_like_the_limit() {
        check([9, 0, 0, 11], 0, None);
        check([10, 0, 0, 10], 0, Some(Plan::Rotate));
        check([1, 0, 0, 19], 15, Some(Plan::Refuse));
    }

    #[test]
    fn a_volume_that_others_filled_is_waited_for() {
        check([0, 0, 0, 0], 0, Some(Plan::Wait));
        check([0, 30, 0, 0], 0, Some(Plan::Wait));
        check([10, 49, 0, 0], 0, Some(Plan::Wait));
    }

    #[test]
    fn a_generation_filled_by_uncounted_writes_is_rotated() {
        let limits = Limits::new(100 * MIB, 0).unwrap();
        let young = GenerationSize {
            bytes: 49 * MIB,
            writes: 0,
        };
        assert_eq!(
            limits.plan(
                &Usage {
                    young,
                    free: u64::MAX,
                    ..Usage::default()
                },
                MIB
            ),
            Plan::Rotate
        );
    }

    #[test]
    fn memory_bounds_the_entries_of_a_generation() {
        let limits = Limits::new(100 * MIB, 0).unwrap();
        let young = GenerationSize {
            bytes: MIB,
            writes: MIN_WRITES,
        };
        assert_eq!(
            limits.plan(
                &Usage {
                    young,
                    free: u64::MAX,
                    ..Usage::default()
                },
                0
            ),
            Plan::Rotate
        );
    }
}
