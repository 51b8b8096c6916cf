//! The thread that writes: it commits in time, and stops and starts again around an outage.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use subtarget_migrations::fault::Fault;

use super::{
    Places,
    queue::{Lane, Purge, Work},
    store::Store,
};
use crate::{Entry, Key};

/// With the queue's backlog, well inside the second that a crash may cost.
const COMMIT_DELAY: Duration = Duration::from_millis(250);
/// How often the store's files are checked for having been removed or cut.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// How long a full disk is taken to be somebody else's passing problem.
const FULL_DISK_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum State {
    Committed,
    Dirty { commit_at: Instant },
    Outage { since: Instant, retry_at: Instant },
}

pub(super) struct Writer {
    store: Store,
    places: Arc<Places>,
    state: State,
    check_at: Instant,
}

impl Writer {
    pub(super) fn new(store: Store, places: Arc<Places>) -> Writer {
        let mut writer = Writer {
            store,
            places,
            state: State::Committed,
            check_at: Instant::now() + CHECK_INTERVAL,
        };
        match writer.store.prepare() {
            Ok(()) => writer.places.shelf.writable.store(true, Relaxed),
            Err(fault) => writer.suspend(&fault),
        }
        writer
    }

    pub(super) fn run(mut self) {
        loop {
            match self.places.queue.next(self.deadline()) {
                Work::Write {
                    fresh,
                    copies,
                    renewals,
                } => {
                    // Renewals come first, so that the writes do not evict their entries.
                    self.renew(&renewals);
                    self.write_fresh(&fresh);
                    self.write_copies(&copies);
                }
                Work::Purge(purge) => self.purge(purge),
                Work::Check => self.check_at = Instant::now(),
                Work::Close => return self.store.stop(),
            }
            self.meet_deadline();
        }
    }

    fn deadline(&self) -> Instant {
        match self.state {
            State::Committed => self.check_at,
            State::Dirty { commit_at } => commit_at,
            State::Outage { retry_at, .. } => retry_at,
        }
    }

    fn meet_deadline(&mut self) {
        match self.state {
            State::Committed if self.check_at <= Instant::now() => self.heal(),
            State::Dirty { commit_at } if commit_at <= Instant::now() => self.commit(),
            State::Outage { since, retry_at } if retry_at <= Instant::now() => self.retry(since),
            _ => {}
        }
    }

    fn write_fresh(&mut self, entries: &[Entry]) {
        let refused: Vec<_> = entries
            .iter()
            .filter(|entry| !self.write(entry))
            .cloned()
            .collect();
        if !refused.is_empty() {
            self.places.shelf.losses.dropped_writes.add(refused.len());
            self.places.overflow.hold(refused);
        }
        self.places.queue.finish(Lane::Fresh, entries);
    }

    fn write_copies(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.write(entry);
        }
        self.places.queue.finish(Lane::Copy, entries);
    }

    fn renew(&mut self, keys: &[Key]) {
        for key in keys {
            if !self.store.touch(key)
                && let Some(entry) = self.places.memory.inspect(key)
            {
                self.write(&entry);
            }
        }
    }

    fn write(&mut self, entry: &Entry) -> bool {
        if let State::Outage { .. } = self.state {
            return false;
        }
        let Some(sealed) = entry.sealed() else {
            return false;
        };
        let written = match self.store.insert(&entry.key, &sealed) {
            Err(Fault::Damage(_)) => self
                .store
                .heal()
                .and_then(|()| self.store.insert(&entry.key, &sealed)),
            written => written,
        };
        match &written {
            Ok(true) => self.commit_soon(),
            Ok(false) => tracing::warn!(
                bytes = sealed.len(),
                "a value is too large for the disk limit, and stays in memory only"
            ),
            Err(fault) => self.suspend(fault),
        }
        written == Ok(true)
    }

    fn commit_soon(&mut self) {
        if let State::Committed = self.state {
            self.state = State::Dirty {
                commit_at: Instant::now() + COMMIT_DELAY,
            };
        }
        self.meet_deadline();
    }

    fn commit(&mut self) {
        self.state = State::Committed;
        self.heal();
        if let Err(fault) = self.store.commit() {
            self.suspend(&fault);
        }
    }

    fn purge(&mut self, Purge { keys, reply }: Purge) {
        self.places.overflow.purge(keys.as_deref());
        let _ = reply.send(self.store.purge(keys.as_deref()));
    }

    fn heal(&mut self) {
        self.check_at = Instant::now() + CHECK_INTERVAL;
        if let Err(fault) = self.store.heal() {
            self.suspend(&fault);
        }
    }

    fn suspend(&mut self, fault: &Fault) {
        if let State::Outage { .. } = self.state {
            return;
        }
        // This saves what it can, and the retry deals with a failure.
        let _ = self.store.commit();
        tracing::warn!(cause = %fault, "the store cannot write; new entries stay in memory until it can");
        let since = Instant::now();
        self.state = State::Outage {
            since,
            retry_at: since + RETRY_INTERVAL,
        };
        self.places.shelf.writable.store(false, Relaxed);
    }

    fn retry(&mut self, mut since: Instant) {
        if self.store.prepare().is_ok() {
            tracing::info!("the store can write again");
            self.state = State::Committed;
            self.places.shelf.epoch.advance();
            self.places.shelf.writable.store(true, Relaxed);
            return;
        }
        if since.elapsed() >= FULL_DISK_PATIENCE && self.store.sacrifice_oldest() {
            tracing::warn!("the disk stays full, so the store deleted its oldest generation");
            since = Instant::now();
        }
        self.state = State::Outage {
            since,
            retry_at: Instant::now() + RETRY_INTERVAL,
        };
    }
}

impl Drop for Writer {
    /// Should the thread panic, nobody may be left waiting for room.
    fn drop(&mut self) {
        self.places.queue.close();
    }
}
