//! The shared tier: Valkey or Redis, behind each replica's own disk.

mod circuit_breaker;
mod commands;
mod connection;
mod endpoint;
mod outbox;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use redis::RedisResult;
use tokio::{
    sync::{RwLock, RwLockWriteGuard},
    task::{JoinHandle, JoinSet, spawn_blocking},
    time,
};

pub(crate) use self::endpoint::Endpoint;
use self::{
    circuit_breaker::{CircuitBreaker, Failure},
    connection::Connection,
    outbox::{Batch, Outbox},
};
use crate::{
    Entry, Key, PurgeError, Size, Stats, epoch::Stamp, memory::Memory, stats::Losses,
    value::Decoder,
};

/// How long start-up waits for a first answer, and shutdown for the outbox.
const START_PATIENCE: Duration = Duration::from_secs(1);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
/// An entry in use always has at least three quarters of its time left.
const RENEWALS_PER_EXPIRY: u32 = 4;
/// Valkey serves nobody else while it works on a command, so no call may be endless.
const KEYS_PER_CALL: usize = 16_384;

pub(crate) struct Shared {
    inner: Arc<Inner>,
    /// Aborted when dropped.
    tasks: Mutex<JoinSet<()>>,
}

struct Inner {
    breaker: CircuitBreaker,
    outbox: Outbox,
    expiry: Duration,
    /// Supplies entries in use that Valkey has lost.
    memory: Arc<Memory>,
    /// Held to read or to work off the outbox, and exclusively to purge.
    traffic: RwLock<()>,
    losses: Arc<Losses>,
}

impl Shared {
    pub(crate) async fn start(
        endpoint: Endpoint,
        queue_bytes: u64,
        memory: Arc<Memory>,
        losses: Arc<Losses>,
    ) -> Shared {
        let inner = Arc::new(Inner {
            expiry: endpoint.expiry,
            breaker: CircuitBreaker::new(endpoint),
            outbox: Outbox::new(queue_bytes),
            memory,
            traffic: RwLock::default(),
            losses,
        });
        let mut tasks = JoinSet::new();
        let worker = inner.clone();
        tasks.spawn(async move {
            tokio::join!(
                worker.breaker.maintain(),
                worker.send_forever(),
                worker.age_forever()
            );
        });
        let _ = time::timeout(START_PATIENCE, inner.breaker.attempted()).await;
        Shared {
            inner,
            tasks: Mutex::new(tasks),
        }
    }

    /// One result for each key. They end early if Valkey is down or being purged.
    pub(crate) async fn get(&self, keys: Vec<Key>, decode: Decoder) -> Vec<Option<Entry>> {
        let Inner {
            breaker,
            traffic,
            losses,
            ..
        } = &*self.inner;
        let (false, Ok(_traffic)) = (keys.is_empty(), traffic.try_read()) else {
            return Vec::new();
        };
        let (values, _) = in_calls(breaker, &keys, commands::get).await;
        if values.iter().all(Option::is_none) {
            return Vec::new();
        }
        let decode_all = move || {
            let mut damaged = Vec::new();
            let decode = |(key, sealed): (Key, Option<Vec<u8>>)| {
                let entry = decode(key, &sealed?);
                damaged.extend(entry.is_none().then_some(key));
                entry
            };
            (keys.into_iter().zip(values).map(decode).collect(), damaged)
        };
        let (entries, damaged) = spawn_blocking(decode_all).await.unwrap_or_default();
        for key in &damaged {
            losses.damaged_value(key, "the shared cache");
        }
        // Otherwise they would count as known, and nobody would send their files again.
        let _ = delete(breaker, &damaged).await;
        entries
    }

    /// One result for each key. They end early if Valkey is down or being purged.
    pub(crate) async fn sizes(&self, keys: Vec<Key>) -> Vec<Option<Size>> {
        let Ok(_traffic) = self.inner.traffic.try_read() else {
            return Vec::new();
        };
        let (lengths, _) = in_calls(&self.inner.breaker, &keys, commands::lengths).await;
        let size = |len| (len > 0).then_some(Size::Stored(len));
        lengths.into_iter().map(size).collect()
    }

    /// Restarts the keys' expiry, and returns those that Valkey lacks. `None` if it cannot tell.
    pub(crate) async fn renew_now(&self, keys: &[Key]) -> Option<Vec<Key>> {
        let Inner {
            breaker, expiry, ..
        } = &*self.inner;
        let _traffic = self.inner.traffic.try_read().ok()?;
        let renew = |connection, keys| commands::renew(connection, keys, *expiry);
        let (lost, outcome) = in_calls(breaker, keys, renew).await;
        (outcome.is_ok() && breaker.is_up()).then_some(lost)
    }

    /// True if Valkey acknowledged all.
    pub(crate) async fn put_sealed(&self, values: &[(Key, Vec<u8>)]) -> bool {
        let Ok(_traffic) = self.inner.traffic.try_read() else {
            return false;
        };
        self.inner.put_sealed(values).await
    }

    /// True if Valkey acknowledged all. Goes on if its caller is cancelled, since
    /// the entries are already stamped as shared.
    pub(crate) fn put(&self, entries: Vec<Entry>) -> JoinHandle<bool> {
        let inner = self.inner.clone();
        tokio::spawn(async move { inner.put(entries).await })
    }

    /// Queues `entry`, and returns the stamp that it has earned.
    pub(crate) fn publish(&self, entry: &Entry) -> Stamp {
        let stamp = self.stamp();
        if self.inner.breaker.is_up() && !self.inner.outbox.publish(entry) {
            self.inner.losses.dropped_writes.add(1);
            stamp.clear();
        }
        stamp
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.inner.breaker.epoch.stamp()
    }

    /// While Valkey is down this does nothing: its return starts a new epoch.
    #[inline]
    pub(crate) fn renew(&self, key: &Key, stamp: &Stamp) {
        let Inner {
            breaker, outbox, ..
        } = &*self.inner;
        if breaker.epoch.claim(stamp) && breaker.is_up() && !outbox.renew(*key) {
            stamp.clear();
        }
    }

    /// Stops look-ups and background writes, which could undo a purge.
    pub(crate) async fn pause(&self) -> Paused<'_> {
        Paused {
            breaker: &self.inner.breaker,
            _traffic: self.inner.traffic.write().await,
        }
    }

    pub(crate) fn unqueue(&self, keys: Option<&[Key]>) {
        self.inner.outbox.purge(keys);
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        self.inner.breaker.report(stats);
    }

    pub(crate) async fn close(&self) {
        let drain = async {
            while self.inner.send_batch().await {}
            // Waits for the batch that the background task may have taken.
            self.pause().await;
        };
        let _ = time::timeout(CLOSE_PATIENCE, drain).await;
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.inner.breaker.disconnect();
    }
}

pub(crate) struct Paused<'a> {
    breaker: &'a CircuitBreaker,
    _traffic: RwLockWriteGuard<'a, ()>,
}

impl Paused<'_> {
    pub(crate) async fn purge(self, keys: Option<&[Key]>) -> Result<(), PurgeError> {
        let purged = match keys {
            Some(keys) => delete(self.breaker, keys).await,
            None => self.delete_all().await,
        };
        purged.map_err(|failure| PurgeError::Shared(failure.to_string()))
    }

    async fn delete_all(&self) -> Result<(), Failure> {
        for node in self.breaker.call(Connection::primaries).await? {
            let mut cursor = Some(0);
            while let Some(at) = cursor {
                let keys;
                (keys, cursor) = self
                    .breaker
                    .call(|connection| commands::scan(connection, &node, at))
                    .await?;
                delete(self.breaker, &keys).await?;
            }
        }
        Ok(())
    }
}

async fn delete(breaker: &CircuitBreaker, keys: &[Key]) -> Result<(), Failure> {
    in_calls(breaker, keys, commands::delete).await.1
}

/// Sends `command` for one part of `items` after another. Returns the replies up to any failure.
async fn in_calls<'a, I, R, F: Future<Output = RedisResult<Vec<R>>>>(
    breaker: &CircuitBreaker,
    items: &'a [I],
    command: impl Fn(Connection, &'a [I]) -> F,
) -> (Vec<R>, Result<(), Failure>) {
    let mut replies = Vec::new();
    for part in items.chunks(KEYS_PER_CALL) {
        match breaker.call(|connection| command(connection, part)).await {
            Ok(reply) => replies.extend(reply),
            Err(failure) => return (replies, Err(failure)),
        }
    }
    (replies, Ok(()))
}

impl Inner {
    async fn put(&self, entries: Vec<Entry>) -> bool {
        if !self.breaker.is_up() {
            return false;
        }
        let seal = move || {
            entries
                .iter()
                .map(|entry| Some((entry.key, entry.sealed()?)))
                .collect::<Option<Vec<_>>>()
        };
        let Ok(Some(values)) = spawn_blocking(seal).await else {
            return false;
        };
        self.put_sealed(&values).await
    }

    async fn put_sealed(&self, values: &[(Key, Vec<u8>)]) -> bool {
        let set = |connection, values| commands::set(connection, values, self.expiry);
        in_calls(&self.breaker, values, set).await.1.is_ok()
    }

    async fn send_forever(&self) {
        loop {
            self.outbox.filled().await;
            while self.send_batch().await {}
        }
    }

    /// False if the outbox was empty.
    async fn send_batch(&self) -> bool {
        let _traffic = self.traffic.read().await;
        let Some(Batch { entries, renewals }) = self.outbox.next_batch() else {
            return false;
        };
        if let Some(entries) = entries {
            self.put(entries).await;
        }
        let lost = self
            .breaker
            .call(|connection| commands::renew(connection, &renewals, self.expiry))
            .await;
        let mut lost = lost
            .iter()
            .flatten()
            .filter_map(|key| self.memory.inspect(key))
            .collect();
        while let Some(entries) = outbox::take_batch(&mut lost) {
            self.put(entries).await;
        }
        true
    }

    async fn age_forever(&self) {
        loop {
            time::sleep(self.expiry / RENEWALS_PER_EXPIRY).await;
            self.breaker.epoch.advance();
        }
    }
}
