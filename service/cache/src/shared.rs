//! The shared tier: Valkey or Redis, behind each replica's own disk.

mod commands;
mod connection;
mod endpoint;
mod link;
mod outbox;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{RwLock, RwLockWriteGuard},
    task::{JoinHandle, JoinSet, spawn_blocking},
    time,
};

pub(crate) use self::endpoint::Endpoint;
use self::{
    connection::Connection,
    link::{Failure, Link},
    outbox::{Batch, Outbox},
};
use crate::{
    Entry, Key, PurgeError, Stats, epoch::Stamp, memory::Memory, stats::Losses, value::Decoder,
};

/// How long start-up waits for a first answer, and shutdown for the outbox.
const START_PATIENCE: Duration = Duration::from_secs(1);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
/// An entry in use always has at least three quarters of its time left.
const RENEWALS_PER_EXPIRY: u32 = 4;
/// The timeout is for one call, so a call must be no more than a healthy server does well within it.
const KEYS_PER_CALL: usize = 16_384;

pub(crate) struct Shared {
    inner: Arc<Inner>,
    /// Aborted when dropped.
    tasks: Mutex<JoinSet<()>>,
}

struct Inner {
    link: Link,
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
            link: Link::new(endpoint),
            outbox: Outbox::new(queue_bytes),
            memory,
            traffic: RwLock::default(),
            losses,
        });
        let mut tasks = JoinSet::new();
        let worker = inner.clone();
        tasks.spawn(async move {
            tokio::join!(
                worker.link.maintain(),
                worker.send_forever(),
                worker.age_forever()
            );
        });
        let _ = time::timeout(START_PATIENCE, inner.link.attempted()).await;
        Shared {
            inner,
            tasks: Mutex::new(tasks),
        }
    }

    /// One result for each key. They end early if Valkey is down or being purged.
    pub(crate) async fn get(&self, keys: Vec<Key>, decode: Decoder) -> Vec<Option<Entry>> {
        let Inner {
            link,
            traffic,
            losses,
            ..
        } = &*self.inner;
        let (false, Ok(_traffic)) = (keys.is_empty(), traffic.try_read()) else {
            return Vec::new();
        };
        let mut values = Vec::with_capacity(keys.len());
        for keys in keys.chunks(KEYS_PER_CALL) {
            match link
                .call(|connection| commands::get(connection, keys))
                .await
            {
                Ok(found) => values.extend(found),
                Err(_) => break,
            }
        }
        if values.iter().all(Option::is_none) {
            return Vec::new();
        }
        let losses = losses.clone();
        let decode = move |(key, sealed): (Key, Option<Vec<u8>>)| {
            let entry = decode(key, &sealed?);
            if entry.is_none() {
                losses.damaged_value(&key, "the shared cache");
            }
            entry
        };
        spawn_blocking(move || keys.into_iter().zip(values).map(decode).collect())
            .await
            .unwrap_or_default()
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
        if self.inner.link.is_up() && !self.inner.outbox.publish(entry) {
            self.inner.losses.dropped_writes.add(1);
            stamp.clear();
        }
        stamp
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.inner.link.epoch.stamp()
    }

    /// While Valkey is down this does nothing: its return starts a new epoch.
    #[inline]
    pub(crate) fn renew(&self, key: &Key, stamp: &Stamp) {
        let Inner { link, outbox, .. } = &*self.inner;
        if link.epoch.claim(stamp) && link.is_up() && !outbox.renew(*key) {
            stamp.clear();
        }
    }

    /// Stops look-ups and background writes, which could undo a purge.
    pub(crate) async fn pause(&self) -> Paused<'_> {
        Paused {
            link: &self.inner.link,
            _traffic: self.inner.traffic.write().await,
        }
    }

    pub(crate) fn unqueue(&self, keys: Option<&[Key]>) {
        self.inner.outbox.purge(keys);
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        self.inner.link.report(stats);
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
        self.inner.link.disconnect();
    }
}

pub(crate) struct Paused<'a> {
    link: &'a Link,
    _traffic: RwLockWriteGuard<'a, ()>,
}

impl Paused<'_> {
    pub(crate) async fn purge(self, keys: Option<&[Key]>) -> Result<(), PurgeError> {
        let purged = match keys {
            Some(keys) => self.delete(keys).await,
            None => self.delete_all().await,
        };
        purged.map_err(|failure| PurgeError::Shared(failure.to_string()))
    }

    async fn delete(&self, keys: &[Key]) -> Result<(), Failure> {
        for keys in keys.chunks(KEYS_PER_CALL) {
            self.link
                .call(|connection| commands::delete(connection, keys))
                .await?;
        }
        Ok(())
    }

    async fn delete_all(&self) -> Result<(), Failure> {
        for node in self.link.call(Connection::primaries).await? {
            let mut cursor = Some(0);
            while let Some(at) = cursor {
                let keys;
                (keys, cursor) = self
                    .link
                    .call(|connection| commands::scan(connection, &node, at))
                    .await?;
                self.delete(&keys).await?;
            }
        }
        Ok(())
    }
}

impl Inner {
    async fn put(&self, entries: Vec<Entry>) -> bool {
        if !self.link.is_up() {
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
        for values in values.chunks(KEYS_PER_CALL) {
            let set = |connection| commands::set(connection, values, self.expiry);
            if self.link.call(set).await.is_err() {
                return false;
            }
        }
        true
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
            .link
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
            self.link.epoch.advance();
        }
    }
}
