//! Work for the writer. Entries stay readable here until they are on disk.

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use parking_lot::{Condvar, Mutex};
use subtarget_migrations::fault::Fault;
use tokio::sync::{Notify, oneshot};

use crate::{Entry, Key};

/// How many entries of a lane the writer takes at a time.
pub(crate) const BATCH: usize = 512;
/// A backlog that the writer clears in a fraction of the second that a crash may cost.
const MAX_FRESH: usize = 4 * BATCH;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    /// New values, which exist nowhere else yet.
    Fresh,
    /// Values from Valkey. However many wait, they do not hold up new ones.
    Copy,
}

pub(super) struct Purge {
    pub(super) keys: Option<Vec<Key>>,
    pub(super) reply: oneshot::Sender<Result<(), Fault>>,
}

pub(super) enum Work {
    Write {
        fresh: Vec<Entry>,
        copies: Vec<Entry>,
        /// The keys of entries that were used in memory.
        renewals: Vec<Key>,
    },
    Purge(Purge),
    /// The deadline passed, or the store's clock needs winding.
    Check,
    Close,
}

pub(super) struct Queue {
    lane_bytes: u64,
    state: Mutex<State>,
    work: Condvar,
    room: Notify,
}

#[derive(Default)]
struct State {
    /// By [`Lane`].
    lanes: [Backlog; 2],
    renewals: VecDeque<Key>,
    purges: VecDeque<Purge>,
    woken: bool,
    closed: bool,
}

impl Queue {
    pub(super) fn new(lane_bytes: u64) -> Queue {
        Queue {
            lane_bytes,
            state: Mutex::default(),
            work: Condvar::new(),
            room: Notify::new(),
        }
    }

    pub(super) fn get(&self, key: &Key) -> Option<Entry> {
        self.state
            .lock()
            .lanes
            .iter()
            .find_map(|lane| lane.entries.get(key))
            .cloned()
    }

    /// Waits until `lane` is within its bounds. The caller may then push one batch of any weight.
    pub(super) async fn room_in(&self, lane: Lane) {
        loop {
            let changed = self.room.notified();
            if self.has_room(lane) {
                return;
            }
            changed.await;
        }
    }

    fn has_room(&self, lane: Lane) -> bool {
        let state = self.state.lock();
        let backlog = &state.lanes[lane as usize];
        let is_short = lane == Lane::Copy || backlog.entries.len() < MAX_FRESH;
        state.closed || (is_short && backlog.bytes <= self.lane_bytes)
    }

    /// False once closed.
    pub(super) fn push(&self, lane: Lane, entries: &[Entry]) -> bool {
        self.if_open(|state| {
            entries
                .iter()
                .for_each(|entry| state.lanes[lane as usize].push(entry))
        })
    }

    /// False if too many wait already.
    pub(super) fn renew(&self, key: Key) -> bool {
        let mut has_room = true;
        self.if_open(|state| {
            has_room = (state.renewals.len() * size_of::<Key>()) as u64 <= self.lane_bytes;
            state.renewals.extend(has_room.then_some(key));
        });
        has_room
    }

    pub(super) fn request(&self, purge: Purge) {
        self.if_open(|state| state.purges.push_back(purge));
    }

    pub(super) fn wake(&self) {
        self.if_open(|state| state.woken = true);
    }

    pub(super) fn close(&self) {
        self.if_open(|state| state.closed = true);
        self.room.notify_waiters();
    }

    fn if_open(&self, change: impl FnOnce(&mut State)) -> bool {
        let mut state = self.state.lock();
        let is_open = !state.closed;
        if is_open {
            change(&mut state);
            self.work.notify_one();
        }
        is_open
    }

    /// Blocks until there is work or `deadline` passes. Closing comes after everything else.
    pub(super) fn next(&self, deadline: Instant) -> Work {
        let mut state = self.state.lock();
        loop {
            if let Some(purge) = state.purges.pop_front() {
                state
                    .lanes
                    .iter_mut()
                    .for_each(|lane| lane.purge(purge.keys.as_deref()));
                self.room.notify_waiters();
                return Work::Purge(purge);
            }
            let has_entries = state.lanes.iter().any(|lane| !lane.waiting.is_empty());
            if has_entries || !state.renewals.is_empty() {
                let [fresh, copies] = state.lanes.each_mut().map(Backlog::next_batch);
                let count = state.renewals.len().min(4 * BATCH);
                return Work::Write {
                    fresh,
                    copies,
                    renewals: state.renewals.drain(..count).collect(),
                };
            }
            if std::mem::take(&mut state.woken) {
                return Work::Check;
            }
            if state.closed {
                return Work::Close;
            }
            state.woken |= self.work.wait_until(&mut state, deadline).timed_out();
        }
    }

    /// Forgets entries that the writer has dealt with.
    pub(super) fn finish(&self, lane: Lane, written: &[Entry]) {
        self.state.lock().lanes[lane as usize].finish(written);
        self.room.notify_waiters();
    }
}

#[derive(Default)]
struct Backlog {
    /// Those that wait, and those being written.
    entries: HashMap<Key, Entry>,
    waiting: VecDeque<Key>,
    bytes: u64,
}

impl Backlog {
    fn push(&mut self, entry: &Entry) {
        self.remove(&entry.key);
        self.bytes += entry.weight;
        self.entries.insert(entry.key, entry.clone());
        self.waiting.push_back(entry.key);
    }

    fn remove(&mut self, key: &Key) {
        self.bytes -= self.entries.remove(key).map_or(0, |entry| entry.weight);
    }

    fn next_batch(&mut self) -> Vec<Entry> {
        let keys = self.waiting.drain(..BATCH.min(self.waiting.len()));
        keys.filter_map(|key| self.entries.get(&key).cloned())
            .collect()
    }

    fn finish(&mut self, written: &[Entry]) {
        for entry in written {
            if self
                .entries
                .get(&entry.key)
                .is_some_and(|queued| queued.is(entry))
            {
                self.remove(&entry.key);
            }
        }
        if self.entries.is_empty() {
            // Gives back what a burst took.
            self.entries.shrink_to(MAX_FRESH);
            self.waiting.shrink_to(MAX_FRESH);
        }
    }

    fn purge(&mut self, keys: Option<&[Key]>) {
        match keys {
            Some(keys) => keys.iter().for_each(|key| self.remove(key)),
            None => *self = Backlog::default(),
        }
    }
}
