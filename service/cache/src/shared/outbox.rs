//! What waits to be sent to Valkey in the background. When full it refuses, and slows nobody.

use std::collections::{HashSet, VecDeque};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Entry, Key};

/// Small enough to go through well within a call's timeout.
const BATCH_KEYS: usize = 1024;
const BATCH_BYTES: u64 = 1 << 20;

pub(super) struct Batch {
    pub(super) entries: Option<Vec<Entry>>,
    pub(super) renewals: Vec<Key>,
}

pub(super) struct Outbox {
    capacity: u64,
    waiting: Mutex<Waiting>,
    filled: Notify,
}

#[derive(Default)]
struct Waiting {
    entries: VecDeque<Entry>,
    entry_bytes: u64,
    renewals: Vec<Key>,
}

impl Outbox {
    pub(super) fn new(capacity: u64) -> Outbox {
        Outbox {
            capacity,
            waiting: Mutex::default(),
            filled: Notify::new(),
        }
    }

    pub(super) fn publish(&self, entry: &Entry) -> bool {
        self.if_room(|waiting| {
            waiting.entry_bytes += entry.weight;
            waiting.entries.push_back(entry.clone());
        })
    }

    pub(super) fn renew(&self, key: Key) -> bool {
        self.if_room(|waiting| waiting.renewals.push(key))
    }

    fn if_room(&self, add: impl FnOnce(&mut Waiting)) -> bool {
        let mut waiting = self.waiting.lock();
        let has_room =
            waiting.entry_bytes + size_of_val(&waiting.renewals[..]) as u64 <= self.capacity;
        if has_room {
            add(&mut waiting);
            self.filled.notify_one();
        }
        has_room
    }

    pub(super) async fn filled(&self) {
        self.filled.notified().await;
    }

    pub(super) fn next_batch(&self) -> Option<Batch> {
        let mut waiting = self.waiting.lock();
        let entries = take_batch(&mut waiting.entries);
        waiting.entry_bytes -= entries
            .iter()
            .flatten()
            .map(|entry| entry.weight)
            .sum::<u64>();
        let rest = waiting.renewals.len().saturating_sub(BATCH_KEYS);
        let renewals: Vec<_> = waiting.renewals.drain(rest..).collect();
        (entries.is_some() || !renewals.is_empty()).then_some(Batch { entries, renewals })
    }

    /// Renewals may stay: they publish only what is still in memory.
    pub(super) fn purge(&self, keys: Option<&[Key]>) {
        let purged: Option<HashSet<_>> = keys.map(|keys| keys.iter().collect());
        let mut waiting = self.waiting.lock();
        waiting.entries.retain(|entry| {
            purged
                .as_ref()
                .is_some_and(|purged| !purged.contains(&entry.key))
        });
        waiting.entry_bytes = waiting.entries.iter().map(|entry| entry.weight).sum();
    }
}

/// The first entries, at least one, that make a batch.
pub(super) fn take_batch(entries: &mut VecDeque<Entry>) -> Option<Vec<Entry>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH_KEYS
        && bytes < BATCH_BYTES
        && let Some(entry) = entries.pop_front()
    {
        bytes += entry.weight;
        batch.push(entry);
    }
    Some(batch).filter(|batch| !batch.is_empty())
}
