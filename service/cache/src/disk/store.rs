//! Every change to the data directory: generations are filled, sealed and evicted.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use parking_lot::{MappedRwLockReadGuard, RwLockReadGuard};
use subtarget_migrations::{
    DataDir, Error,
    fault::Fault,
    files,
    format_2::{self, KeyPrefix, RecordHeader},
};

use super::{
    generation::{Sealed, Young},
    index::Index,
    log::Log,
    recency::{FULL_STORE, Tick},
    recovery::{self, Recovery},
    shelf::{self, Contents, Shelf},
    space::{Limits, Plan, Usage},
};
use crate::Key;

const BLOCK_BYTES: u64 = 4096;
/// Entries that are used in memory tell the store so each time that this much has been written.
const WEIGHT_PER_EPOCH: u64 = FULL_STORE / 8;

pub(super) struct Store {
    dir: DataDir,
    limits: Limits,
    shelf: Arc<Shelf>,
    /// As last measured, with the records appended since.
    usage: Usage,
    weight_in_epoch: u64,
}

impl Store {
    /// Opens what it can. Trouble that may pass is left to [`Store::prepare`].
    pub(super) fn open(dir: DataDir, limits: Limits, shelf: Arc<Shelf>) -> Result<Store, Error> {
        let mut store = Store {
            dir,
            limits,
            shelf,
            usage: Usage::default(),
            weight_in_epoch: 0,
        };
        match store.reopen() {
            Err(Fault::Locked) => Err(Error::InUse {
                dir: store.dir.path().to_owned(),
            }),
            _ => Ok(store),
        }
    }

    /// Succeeds if the store is open and the volume has room.
    pub(super) fn prepare(&mut self) -> Result<(), Fault> {
        self.heal()?;
        self.measure();
        match self.limits.plan(&self.usage, 0) {
            Plan::Wait => Err(disk_is_full()),
            _ => Ok(()),
        }
    }

    /// Opens the store again if its index has failed, or somebody has removed or cut its files.
    pub(super) fn heal(&mut self) -> Result<(), Fault> {
        self.shelf.wind_clock();
        let Ok(contents) = open_contents(&self.shelf) else {
            return self.reopen();
        };
        let fault = contents.index.fault().cloned();
        let is_intact = self.dir.is_intact()
            && Index::path(self.dir.path()).exists()
            && contents.logs().all(|log| log.is_intact());
        drop(contents);
        match fault {
            None if is_intact => return Ok(()),
            _ if !is_intact => {
                tracing::warn!("files of the store were removed or cut; going on with the rest");
            }
            Some(Fault::Damage(cause)) => {
                self.close();
                self.recovery().discard_index(&cause)?;
            }
            _ => {}
        }
        self.reopen()
    }

    fn reopen(&mut self) -> Result<(), Fault> {
        self.close();
        let restored = self.dir.restore();
        restored.map_err(|error| Fault::Unavailable(error.to_string()))?;
        let contents = self.recovery().open()?;
        *self.shelf.contents.write() = Some(contents);
        self.shelf.epoch.advance();
        self.measure();
        // The limit may be lower than in the last run.
        while self.usage.bytes > self.limits.max_disk && self.evict()? {}
        Ok(())
    }

    fn recovery(&self) -> Recovery<'_> {
        Recovery {
            dir: self.dir.path(),
            limits: &self.limits,
            shelf: &self.shelf,
        }
    }

    /// Whether `key` is stored. Asking counts as a use.
    pub(super) fn touch(&self, key: &Key) -> bool {
        self.shelf.wind_clock();
        self.shelf.find(key, |_| ()).is_some()
    }

    /// False if the value is too large for the store.
    pub(super) fn insert(&mut self, key: &Key, sealed: &[u8]) -> Result<bool, Fault> {
        self.shelf.wind_clock();
        let is_stored = self.shelf.find(key, |record| match record.value() {
            Some(stored) if stored == sealed => Ok(true),
            _ => record.erase().map(|()| false),
        });
        if is_stored.transpose()? == Some(true) {
            return Ok(true);
        }
        let record_len = record_len(sealed);
        loop {
            match self.limits.plan(&self.usage, record_len) {
                Plan::Write => break,
                Plan::Evict if self.evict()? => {}
                Plan::Evict | Plan::Refuse => return Ok(false),
                Plan::Wait => return Err(disk_is_full()),
            }
        }
        self.append(&shelf::prefix(key), sealed, self.shelf.clock.now())?;
        let weight = self.shelf.weight(record_len);
        self.shelf.clock.advance(weight);
        self.weight_in_epoch += weight;
        if self.weight_in_epoch >= WEIGHT_PER_EPOCH {
            self.weight_in_epoch = 0;
            self.shelf.epoch.advance();
        }
        Ok(true)
    }

    fn append(&mut self, key: &KeyPrefix, value: &[u8], last_use: Tick) -> Result<(), Fault> {
        if self.limits.is_young_full(&self.usage) {
            self.seal_young()?;
        }
        if open_contents(&self.shelf)?.young.is_none() {
            self.start_young()?;
        }
        if let Some(young) = &open_contents(&self.shelf)?.young {
            young.append(key, value, last_use)?;
        }
        self.usage.count_record(record_len(value));
        Ok(())
    }

    fn start_young(&mut self) -> Result<(), Fault> {
        // Without its marker, the directory would be refused at the next start.
        if !self.dir.is_intact() {
            return Err(Fault::Damage("the data directory was emptied".into()));
        }
        let newest = open_contents(&self.shelf)?
            .logs()
            .map(|log| log.number)
            .max();
        let young = Young::new(Log::create(self.dir.path(), newest.unwrap_or(0) + 1)?);
        self.change(|contents| contents.young = Some(young));
        Ok(())
    }

    fn seal_young(&mut self) -> Result<(), Fault> {
        let contents = open_contents(&self.shelf)?;
        let sealed = contents
            .young
            .as_ref()
            .map(|young| young.seal(&contents.index));
        drop(contents);
        if let Some(sealed) = sealed.transpose()? {
            self.change(|contents| {
                contents.sealed.push(sealed);
                contents.young = None;
            });
        }
        Ok(())
    }

    /// Deletes one generation, after copying forward what is in use. False if there is none.
    fn evict(&mut self) -> Result<bool, Fault> {
        if open_contents(&self.shelf)?.sealed.is_empty() {
            self.seal_young()?;
        }
        let contents = open_contents(&self.shelf)?;
        let Some((position, cold)) = self.shelf.choose_victim(&contents) else {
            return Ok(false);
        };
        let victim = &contents.sealed[position];
        let (log, in_use) = (
            victim.log.clone(),
            victim.used_after(cold, &contents.index)?,
        );
        drop(contents);

        for (offset, last_use) in in_use {
            if let Some(record) = log.record_at(offset)
                && record.header.key != RecordHeader::ERASED
                && record.header.record_len() <= self.usage.room()
                && let Some(value) = record.value()
            {
                self.append(&record.header.key, &value, last_use)?;
            }
        }
        self.commit()?;
        let number = log.number;
        // The file's room comes back only once it is closed.
        drop(log);
        files::remove(&format_2::generation_path(self.dir.path(), number))?;
        self.change(|contents| drop(contents.sealed.remove(position)));
        let contents = open_contents(&self.shelf)?;
        contents.index.remove(number)?;
        contents.index.flush()?;
        drop(contents);
        self.measure();
        self.shelf.rotations.add(1);
        tracing::debug!(generation = number, "the store evicted a generation");
        Ok(true)
    }

    pub(super) fn commit(&mut self) -> Result<(), Fault> {
        if let Some(young) = &open_contents(&self.shelf)?.young {
            young.log.commit()?;
        }
        // Others may have used up the volume meanwhile.
        self.measure();
        Ok(())
    }

    pub(super) fn purge(&mut self, keys: Option<&[Key]>) -> Result<(), Fault> {
        let Some(keys) = keys else {
            self.close();
            let dir = self.dir.path();
            for number in files::numbered(dir, format_2::generation_number)? {
                files::remove(&format_2::generation_path(dir, number))?;
            }
            files::remove(&Index::path(dir))?;
            return self.reopen();
        };
        self.heal()?;
        for key in keys {
            // A crash in an eviction, or a migration, may have left more than one copy.
            while let Some(erased) = self.shelf.find(key, |record| record.erase()) {
                erased?;
            }
        }
        let contents = open_contents(&self.shelf)?;
        contents.logs().try_for_each(|log| log.commit())?;
        contents.index.fault().cloned().map_or(Ok(()), Err)
    }

    /// Gives up the oldest generation for the sake of room. False if room is not the trouble.
    pub(super) fn sacrifice_oldest(&mut self) -> bool {
        let dir = self.dir.path();
        let numbers = files::numbered(dir, format_2::generation_number).unwrap_or_default();
        let paths = Vec::from_iter(numbers.iter().map(|&n| format_2::generation_path(dir, n)));
        // The store may be closed, because sled cannot open on a full disk.
        let lengths = paths.iter().flat_map(|path| path.metadata());
        let bytes = lengths.map(|file| file.len()).sum();
        let usage = Usage {
            bytes,
            budget: self.budget(bytes),
            ..Usage::default()
        };
        Limits::can_shrink(&usage)
            && self.limits.plan(&usage, 0) == Plan::Wait
            && paths
                .first()
                .is_some_and(|path| files::remove(path).is_ok())
    }

    /// Changes the list of generations, while no reader looks.
    fn change(&mut self, change: impl FnOnce(&mut Contents)) {
        if let Some(contents) = &mut *self.shelf.contents.write() {
            change(contents);
        }
        self.measure();
    }

    fn measure(&mut self) {
        let Ok(contents) = open_contents(&self.shelf) else {
            return;
        };
        let young = contents.young.as_ref();
        let young_entries = young.map_or(0, Young::entries);
        let blocks = contents
            .logs()
            .map(|log| log.len().next_multiple_of(BLOCK_BYTES));
        let bytes = blocks.sum::<u64>() + Index::bytes_on_disk(self.dir.path());
        self.usage = Usage {
            bytes,
            entries: young_entries + contents.sealed.iter().map(Sealed::entries).sum::<u64>(),
            young_bytes: young.map_or(0, |young| young.log.len()),
            young_entries,
            budget: self.budget(bytes),
        };
        self.shelf.bytes.store(bytes, Relaxed);
        self.shelf.budget.store(self.usage.budget, Relaxed);
    }

    fn budget(&self, own_bytes: u64) -> u64 {
        let free = fs2::available_space(self.dir.path()).unwrap_or(u64::MAX);
        self.limits.max_disk.min(own_bytes.saturating_add(free))
    }

    /// Leaves the directory ready for the next start. Nothing is lost if this fails.
    pub(super) fn stop(&mut self) {
        if self.heal().and_then(|()| self.commit()).is_ok()
            && let Ok(contents) = open_contents(&self.shelf)
        {
            let _ = recovery::save_uses(&contents, self.shelf.clock.now());
        }
    }

    fn close(&self) {
        let contents = self.shelf.contents.write().take();
        if let Some(contents) = contents {
            contents.index.close();
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.shelf.writable.store(false, Relaxed);
        self.close();
    }
}

fn open_contents(shelf: &Shelf) -> Result<MappedRwLockReadGuard<'_, Contents>, Fault> {
    RwLockReadGuard::try_map(shelf.contents.read(), Option::as_ref)
        .map_err(|_| Fault::Unavailable("the store is closed".into()))
}

fn record_len(value: &[u8]) -> u64 {
    (RecordHeader::LEN + value.len()) as u64
}

fn disk_is_full() -> Fault {
    Fault::Unavailable("the disk is full".into())
}
