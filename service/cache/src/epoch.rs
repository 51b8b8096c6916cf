//! How memory hits keep an entry alive in the lower tiers.
//!
//! A tier starts a new epoch whenever what it holds is in danger: the disk as it
//! takes new entries, Valkey as expiry nears, and either after an outage. An entry's
//! first hit in each epoch renews it there. Later hits cost one comparison.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) struct Epoch(AtomicU64);

/// The epoch in which an entry was last stored or renewed. The default is "never".
#[derive(Default)]
pub(crate) struct Stamp(AtomicU64);

impl Default for Epoch {
    fn default() -> Epoch {
        Epoch(AtomicU64::new(1))
    }
}

impl Epoch {
    pub(crate) fn advance(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp(AtomicU64::new(self.0.load(Relaxed)))
    }

    /// Brings `stamp` up to date. True for the one caller who must then renew the entry.
    #[inline]
    pub(crate) fn claim(&self, stamp: &Stamp) -> bool {
        let now = self.0.load(Relaxed);
        stamp.0.load(Relaxed) != now && stamp.0.swap(now, Relaxed) != now
    }
}

impl Stamp {
    /// Leaves the renewal to the next hit.
    pub(crate) fn clear(&self) {
        self.0.store(0, Relaxed);
    }
}

impl Clone for Stamp {
    fn clone(&self) -> Stamp {
        Stamp(AtomicU64::new(self.0.load(Relaxed)))
    }
}
