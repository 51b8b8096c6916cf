//! The disk tier. Writes pass through a queue to one thread, which alone changes the directory.

mod fault;
mod generation;
mod layout;
mod overflow;
mod queue;
mod shelf;
mod space;
mod store;
mod writer;

use std::{io, path::PathBuf, sync::Arc, thread};

use subtarget_migrations::DataDir;
use tokio::sync::{oneshot, watch};

pub(crate) use self::queue::{BATCH, Lane};
use self::{
    generation::Generation,
    overflow::Overflow,
    queue::{Purge, Queue},
    shelf::Shelf,
    space::Limits,
    store::Store,
    writer::Writer,
};
use crate::{
    Entry, Key, OpenError, PurgeError, Stats, config::Shares, epoch::Stamp, stats::Losses,
    value::Decoder,
};

pub(crate) struct Found {
    pub(crate) entry: Entry,
    /// It will go at the next rotation unless it is written again.
    pub(crate) is_old: bool,
}

/// Everywhere that an entry can be, in the order in which it moves.
struct Places {
    queue: Queue,
    overflow: Overflow,
    shelf: Arc<Shelf>,
    losses: Arc<Losses>,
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
        losses: Arc<Losses>,
    ) -> Result<Disk, OpenError> {
        let limits = Limits::new(max_disk, shares.generation)?;
        let places = Arc::new(Places {
            queue: Queue::new(shares.queue),
            overflow: Overflow::new(shares.queue),
            shelf: Arc::default(),
            losses,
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

    /// Reads and decodes off the async threads.
    pub(crate) async fn get(&self, keys: Vec<Key>, decode: Decoder) -> Vec<Option<Found>> {
        let places = self.places.clone();
        tokio::task::spawn_blocking(move || places.get(&keys, decode))
            .await
            .unwrap_or_default()
    }

    pub(crate) async fn room_in(&self, lane: Lane) {
        self.places.queue.room_in(lane).await;
    }

    pub(crate) fn write(&self, lane: Lane, entries: &[Entry]) {
        if !self.places.queue.push(lane, entries) && lane == Lane::Fresh {
            self.places.losses.dropped_writes.add(entries.len());
        }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.places.shelf.epoch.stamp()
    }

    /// Never waits and never refuses: each entry in memory comes at most once an epoch.
    #[inline]
    pub(crate) fn renew(&self, entry: &Entry, stamp: &Stamp) {
        if self.places.shelf.epoch.claim(stamp) {
            self.write(Lane::Copy, std::slice::from_ref(entry));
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
    fn get(&self, keys: &[Key], decode: Decoder) -> Vec<Option<Found>> {
        // Held throughout, so that no rotation falls between two keys of one request.
        let generations = self.shelf.generations.read();
        let get = |key: &Key| {
            if let Some(entry) = self.queue.get(key).or_else(|| self.overflow.get(key)) {
                return Some(Found {
                    entry,
                    is_old: false,
                });
            }
            let read = |generation: &Option<Arc<Generation>>, is_old| {
                let entry = self.read(generation.as_deref()?, key, decode)?;
                Some(Found { entry, is_old })
            };
            read(&generations.young, false).or_else(|| read(&generations.old, true))
        };
        keys.iter().map(get).collect()
    }

    fn read(&self, generation: &Generation, key: &Key, decode: Decoder) -> Option<Entry> {
        let sealed = generation
            .get(key)
            .inspect_err(|_| self.queue.wake())
            .ok()??;
        let entry = decode(*key, &sealed);
        if entry.is_none() {
            self.losses.damaged_value(key, "the disk");
        }
        entry
    }
}
