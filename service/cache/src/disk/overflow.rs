//! Holds the latest writes that the disk could not take.
//!
//! The memory tier may refuse or evict any entry at once, but a value that was
//! just acknowledged must be there for the call that follows.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;

use crate::{Entry, Key};

pub(super) struct Overflow {
    capacity: u64,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    entries: HashMap<Key, Entry>,
    oldest_first: VecDeque<Key>,
    bytes: u64,
}

impl Overflow {
    pub(super) fn new(capacity: u64) -> Overflow {
        Overflow {
            capacity,
            held: Mutex::default(),
        }
    }

    pub(super) fn get(&self, key: &Key) -> Option<Entry> {
        self.held.lock().entries.get(key).cloned()
    }

    /// Keeps all of `entries`, whatever they weigh, and earlier ones as far as there is room.
    pub(super) fn hold(&self, entries: Vec<Entry>) {
        let room = self
            .capacity
            .saturating_sub(entries.iter().map(|entry| entry.weight).sum());
        let mut held = self.held.lock();
        while held.bytes > room
            && let Some(key) = held.oldest_first.pop_front()
        {
            held.remove(&key);
        }
        for entry in entries {
            held.bytes += entry.weight;
            let key = entry.key;
            match held.entries.insert(key, entry) {
                Some(replaced) => held.bytes -= replaced.weight,
                None => held.oldest_first.push_back(key),
            }
        }
    }

    pub(super) fn purge(&self, keys: Option<&[Key]>) {
        let held = &mut *self.held.lock();
        match keys {
            Some(keys) => {
                keys.iter().for_each(|key| held.remove(key));
                held.oldest_first
                    .retain(|key| held.entries.contains_key(key));
            }
            None => *held = Held::default(),
        }
    }
}

impl Held {
    fn remove(&mut self, key: &Key) {
        self.bytes -= self.entries.remove(key).map_or(0, |entry| entry.weight);
    }
}
