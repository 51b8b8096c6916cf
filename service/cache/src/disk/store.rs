//! The generations' life in the data directory: opened, rotated, set aside and deleted.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use subtarget_migrations::{DataDir, Error};

use super::{
    fault::{Fault, contain},
    generation::Generation,
    layout,
    shelf::{Age, Shelf},
    space::{Credit, GenerationSize, Limits, Plan, Usage},
};
use crate::{Key, seal::unseal};

/// sled's background threads hold its lock for a moment after it is dropped.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOCK_POLL: Duration = Duration::from_millis(5);

pub(super) struct Store {
    dir: DataDir,
    limits: Limits,
    shelf: Arc<Shelf>,
    /// The young generation's. The old one has the number before.
    number: u64,
    credit: Credit,
}

impl Store {
    /// Opens what it can. Trouble that may pass is left to [`Store::prepare`].
    pub(super) fn open(dir: DataDir, limits: Limits, shelf: Arc<Shelf>) -> Result<Store, Error> {
        let path = dir.path().to_owned();
        let io_error = |cause| Error::Io {
            dir: path.clone(),
            cause,
        };
        let numbers = layout::generation_numbers(&path).map_err(io_error)?;
        let number = numbers.iter().copied().fold(1, u64::max);
        let strays = numbers.into_iter().filter(|stray| stray + 1 < number);
        for stray in strays
            .map(|stray| layout::generation(&path, stray))
            .chain([layout::trash(&path)])
        {
            layout::remove(&stray).map_err(io_error)?;
        }
        let mut store = Store {
            dir,
            limits,
            shelf,
            number,
            credit: Credit::default(),
        };
        match store.shrink_to_limit().and_then(|()| store.reopen()) {
            Err(Fault::Locked) => Err(Error::InUse { dir: path }),
            _ => Ok(store),
        }
    }

    /// The limit may be lower than in the last run.
    fn shrink_to_limit(&mut self) -> Result<(), Fault> {
        let is_over = |store: &Store| store.measure().bytes() > store.limits.max_disk();
        if is_over(self) {
            self.drop_damaged()?;
        }
        for age in Age::BOTH {
            if is_over(self) {
                self.delete(age)?;
            }
        }
        Ok(())
    }

    /// Opens every generation that exists, and gets the young one ready for writing.
    pub(super) fn prepare(&mut self) -> Result<(), Fault> {
        self.reopen()?;
        self.make_room(0)?;
        self.young()?;
        // The next write may be far off.
        self.credit = Credit::default();
        Ok(())
    }

    /// False if the value is too large for a generation.
    pub(super) fn insert(&mut self, key: &Key, sealed: &[u8]) -> Result<bool, Fault> {
        if !self.afford(Generation::cost(sealed.len()))? {
            return Ok(false);
        }
        self.young()?.insert(key, sealed).map(|()| true)
    }

    fn young(&mut self) -> Result<Arc<Generation>, Fault> {
        self.shelf
            .get(Age::Young)
            .map_or_else(|| self.open_generation(Age::Young), Ok)
    }

    pub(super) fn is_young(&self, key: &Key) -> bool {
        let sealed = self
            .shelf
            .get(Age::Young)
            .and_then(|young| young.get(key).ok()?);
        sealed.is_some_and(|sealed| unseal(key, &sealed).is_some())
    }

    pub(super) fn commit(&mut self) -> Result<(), Fault> {
        let committed = self
            .open_generations()
            .try_for_each(|generation| generation.commit());
        // Others may have used up the volume meanwhile.
        self.credit = Credit::default();
        self.measure();
        committed
    }

    pub(super) fn purge(&mut self, keys: Option<&[Key]>) -> Result<(), Fault> {
        let Some(keys) = keys else {
            self.drop_damaged()?;
            Age::BOTH.into_iter().try_for_each(|age| self.delete(age))?;
            return self.commit();
        };
        self.reopen()?;
        keys.iter().try_for_each(|key| self.remove(key))?;
        self.commit()
    }

    fn remove(&mut self, key: &Key) -> Result<(), Fault> {
        // The young one comes first, because making room may turn it into the old one.
        for age in [Age::Young, Age::Old] {
            if self
                .shelf
                .get(age)
                .map_or(Ok(false), |generation| generation.contains(key))?
            {
                // A removal is a write to sled's log like any other.
                self.afford(Generation::cost(0))?;
                self.shelf
                    .get(age)
                    .map_or(Ok(()), |generation| generation.remove(key))?;
            }
        }
        Ok(())
    }

    /// Sets aside the generations found damaged, and closes those that failed otherwise.
    pub(super) fn heal(&mut self) -> Result<(), Fault> {
        let mut outcome = Ok(());
        for age in Age::BOTH {
            match self
                .shelf
                .get(age)
                .and_then(|generation| generation.fault().cloned())
            {
                Some(Fault::Damage(cause)) => self.set_aside(age, &cause)?,
                Some(fault) => {
                    self.close(age);
                    outcome = Err(fault);
                }
                None => {}
            }
        }
        outcome
    }

    /// Gives up the old generation for the sake of room. False if there is none, or room is not the trouble.
    pub(super) fn sacrifice_old(&mut self) -> bool {
        let usage = self.measure();
        usage.old.bytes > 0
            && self.limits.plan(&usage, 0) == Plan::Wait
            && self.delete(Age::Old).is_ok()
    }

    fn afford(&mut self, cost: u64) -> Result<bool, Fault> {
        if self.credit.spend(cost) {
            return Ok(true);
        }
        Ok(self.make_room(cost)? && self.credit.spend(cost))
    }

    fn make_room(&mut self, cost: u64) -> Result<bool, Fault> {
        self.open_generations()
            .try_for_each(|generation| generation.flush())?;
        self.credit = Credit::default();
        loop {
            match self.limits.plan(&self.measure(), cost) {
                Plan::Write(credit) => {
                    self.credit = credit;
                    return Ok(true);
                }
                Plan::DropDamaged => self.drop_damaged()?,
                Plan::DropOld => self.delete(Age::Old)?,
                Plan::Rotate => self.rotate()?,
                Plan::Refuse => return Ok(false),
                Plan::Wait => return Err(Fault::Unavailable("the disk is full".into())),
            }
        }
    }

    fn measure(&self) -> Usage {
        let size = |age| GenerationSize {
            bytes: layout::size(&self.path(age)),
            writes: self
                .shelf
                .get(age)
                .map_or(0, |generation| generation.writes()),
        };
        let usage = Usage {
            young: size(Age::Young),
            old: size(Age::Old),
            damaged: layout::size(&layout::damaged(self.dir.path())),
            free: fs2::available_space(self.dir.path()).unwrap_or(u64::MAX),
        };
        self.shelf.bytes.store(usage.bytes(), Relaxed);
        usage
    }

    fn rotate(&mut self) -> Result<(), Fault> {
        self.commit()?;
        self.delete(Age::Old)?;
        self.shelf.rotate();
        self.number += 1;
        tracing::info!(
            generation = self.number,
            "the store starts a new generation"
        );
        Ok(())
    }

    fn reopen(&mut self) -> Result<(), Fault> {
        let mut outcome = Ok(());
        for age in Age::BOTH {
            if self.shelf.get(age).is_none() && self.path(age).exists() {
                outcome =
                    outcome.and(
                        self.open_generation(age)
                            .map(drop)
                            .or_else(|fault| match fault {
                                Fault::Damage(_) => Ok(()),
                                fault => Err(fault),
                            }),
                    );
            }
        }
        outcome
    }

    /// Opens or creates a generation, or sets it aside if it is damaged.
    fn open_generation(&mut self, age: Age) -> Result<Arc<Generation>, Fault> {
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match Generation::open(&self.path(age), self.limits.page_cache) {
                Ok(generation) => {
                    let generation = Arc::new(generation);
                    self.shelf.replace(age, Some(generation.clone()));
                    return Ok(generation);
                }
                Err(Fault::Locked) if Instant::now() < deadline => thread::sleep(LOCK_POLL),
                Err(Fault::Damage(cause)) => {
                    self.set_aside(age, &cause)?;
                    return Err(Fault::Damage(cause));
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    fn set_aside(&mut self, age: Age, cause: &str) -> Result<(), Fault> {
        self.close(age);
        let (from, to) = (self.path(age), layout::damaged(self.dir.path()));
        layout::replace(&from, &to)?;
        tracing::error!(
            ?from,
            ?to,
            cause,
            "a damaged generation of the store was set aside"
        );
        self.credit = Credit::default();
        self.shelf.epoch.advance();
        self.shelf.damaged.add(1);
        Ok(())
    }

    fn delete(&mut self, age: Age) -> Result<(), Fault> {
        self.close(age);
        let trash = layout::trash(self.dir.path());
        layout::replace(&self.path(age), &trash)?;
        Ok(layout::remove(&trash)?)
    }

    fn drop_damaged(&self) -> Result<(), Fault> {
        Ok(layout::remove(&layout::damaged(self.dir.path()))?)
    }

    fn close(&self, age: Age) {
        let generation = self.shelf.replace(age, None);
        // sled flushes as it is dropped, and panics if that fails.
        let _ = contain(|| {
            drop(generation);
            Ok(())
        });
    }

    fn open_generations(&self) -> impl Iterator<Item = Arc<Generation>> {
        Age::BOTH.into_iter().filter_map(|age| self.shelf.get(age))
    }

    fn path(&self, age: Age) -> PathBuf {
        layout::generation(self.dir.path(), self.number - u64::from(age == Age::Old))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.shelf.writable.store(false, Relaxed);
        Age::BOTH.into_iter().for_each(|age| self.close(age));
    }
}
