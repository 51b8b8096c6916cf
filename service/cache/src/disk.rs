//! The disk tier. Writes pass through a queue to one thread, which alone changes the directory.

mod filter;
mod generation;
mod index;
mod log;
mod overflow;
mod queue;
mod recency;
mod recovery;
mod shelf;
mod space;
mod store;
mod writer;

use std::{io, path::PathBuf, sync::Arc, thread};

use subtarget_migrations::DataDir;
use tokio::sync::{oneshot, watch};

pub(crate) use self::queue::{BATCH, Lane};
use self::{
    overflow::Overflow,
    queue::{Purge, Queue},
    shelf::Shelf,
    space::Limits,
    store::Store,
    writer::Writer,
};
use crate::{
    Entry, Key, OpenError, PurgeError, Size, Stats, config::Shares, epoch::Stamp, memory::Memory,
    seal::unseal, stats::Losses, value::Decoder,
};

/// Everywhere that an entry can be, in the order in which it moves.
struct Places {
    /// Supplies entries in use that the disk has lost.
    memory: Arc<Memory>,
    queue: Queue,
    overflow: Overflow,
    shelf: Arc<Shelf>,
}

pub(crate) struct Disk {
    places: Arc<Places>,
    /// Closes when the writer has released the directory.
    running: watch::Receiver<()>,
}

impl Disk {
    pub(crate) async fn open(
        dir: PathBuf,
        max_disk: u64,
        shares: &Shares,
        memory: Arc<Memory>,
        losses: Arc<Losses>,
    ) -> Result<Disk, OpenError> {
        let limits = Limits::new(max_disk, shares.disk_entries, shares.page_cache)?;
        let places = Arc::new(Places {
            memory,
            queue: Queue::new(shares.queue),
            overflow: Overflow::new(shares.queue),
            shelf: Arc::new(Shelf::new(max_disk, shares.disk_entries, losses)),
        });
        let (alive, running) = watch::channel(());
        let disk = Disk {
            places: places.clone(),
            running,
        };
        let (report, opened) = oneshot::channel();
        let run = move || {
            let _alive = alive;
            let store =
                DataDir::open(&dir).and_then(|dir| Store::open(dir, limits, places.shelf.clone()));
            match store {
                Ok(store) => {
                    let writer = Writer::new(store, places);
                    let _ = report.send(Ok(()));
                    writer.run();
                }
                Err(error) => drop(report.send(Err(error))),
            }
        };
        thread::Builder::new()
            .name("store-writer".into())
            .spawn(run)
            .map_err(OpenError::Writer)?;
        opened
            .await
            .map_err(|gone| OpenError::Writer(io::Error::other(gone)))??;
        Ok(disk)
    }

    pub(crate) async fn get(&self, keys: Vec<Key>, decode: Decoder) -> Vec<Option<Entry>> {
        let get = move |places: &Places, key: &Key| {
            let stored = || places.read(key, |sealed| decode(*key, &sealed));
            places.unwritten(key).or_else(stored)
        };
        self.blocking(move |places| keys.iter().map(|key| get(places, key)).collect())
            .await
    }

    pub(crate) async fn sizes(&self, keys: Vec<Key>) -> Vec<Option<Size>> {
        let size = |places: &Places, key: &Key| match places.unwritten(key) {
            Some(entry) => Some(Size::Decoded(entry.weight)),
            None => (places.shelf).find(key, |record| Size::Stored(record.header.value_len.into())),
        };
        self.blocking(move |places| keys.iter().map(|key| size(places, key)).collect())
            .await
    }

    /// The stored forms of the first keys, from memory or from disk, until they exceed `max_bytes`.
    pub(crate) async fn sealed(&self, keys: Vec<Key>, max_bytes: usize) -> Vec<Option<Vec<u8>>> {
        self.blocking(move |places| {
            let mut bytes = 0;
            let next = |key| {
                let sealed = (bytes <= max_bytes).then(|| places.sealed(key))?;
                bytes += sealed.as_ref().map_or(0, Vec::len);
                Some(sealed)
            };
            keys.iter().map_while(next).collect()
        })
        .await
    }

    /// Runs `read` off the async threads. The result is empty if the runtime is stopping.
    async fn blocking<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Places) -> Vec<T> + Send + 'static,
    ) -> Vec<T> {
        let places = self.places.clone();
        let read = move || {
            let found = read(&places);
            if places.shelf.clock.is_late() {
                places.queue.wake();
            }
            found
        };
        tokio::task::spawn_blocking(read).await.unwrap_or_default()
    }

    pub(crate) async fn room_in(&self, lane: Lane) {
        self.places.queue.room_in(lane).await;
    }

    pub(crate) fn write(&self, lane: Lane, entries: &[Entry]) {
        if !self.places.queue.push(lane, entries) && lane == Lane::Fresh {
            self.places.shelf.losses.dropped_writes.add(entries.len());
        }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.places.shelf.epoch.stamp()
    }

    /// Never waits. Each entry in memory comes at most once an epoch.
    #[inline]
    pub(crate) fn renew(&self, key: &Key, stamp: &Stamp) {
        if self.places.shelf.epoch.claim(stamp) && !self.places.queue.renew(*key) {
            stamp.clear();
        }
    }

    pub(crate) async fn purge(&self, keys: Option<&[Key]>) -> Result<(), PurgeError> {
        let (reply, done) = oneshot::channel();
        self.places.queue.request(Purge {
            keys: keys.map(<[Key]>::to_vec),
            reply,
        });
        let outcome = done
            .await
            .map_err(|_| PurgeError::Disk("the store is closed".into()))?;
        outcome.map_err(|fault| PurgeError::Disk(fault.to_string()))
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        self.places.shelf.report(stats);
    }

    pub(crate) async fn close(&self) {
        self.places.queue.close();
        let _ = self.running.clone().changed().await;
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.places.queue.close();
    }
}

impl Places {
    fn unwritten(&self, key: &Key) -> Option<Entry> {
        self.queue.get(key).or_else(|| self.overflow.get(key))
    }

    fn sealed(&self, key: &Key) -> Option<Vec<u8>> {
        match self.memory.inspect(key).or_else(|| self.unwritten(key)) {
            Some(entry) => entry.sealed(),
            None => self.read(key, |sealed| {
                unseal(key, &sealed).is_some().then_some(sealed)
            }),
        }
    }

    /// A value that `accept` refuses is erased, so that its key no longer counts as known.
    fn read<T>(&self, key: &Key, accept: impl FnOnce(Vec<u8>) -> Option<T>) -> Option<T> {
        // Decoding may take long, and must not keep the writer from the shelf.
        let sealed = self.shelf.find(key, |record| record.value())?;
        let accepted = sealed.and_then(accept);
        if accepted.is_none() {
            self.shelf.losses.damaged_value(key, "the disk");
            self.shelf.find(key, |record| record.erase());
        }
        accepted
    }
}
