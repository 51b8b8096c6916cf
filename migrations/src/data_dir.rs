//! The locked data directory.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{Error, FORMAT, STEPS, marker, runner};

/// A directory in the current [`FORMAT`], locked against other servers until this is dropped.
#[derive(Debug)]
pub struct DataDir {
    path: PathBuf,
    lock: Lock,
}

impl DataDir {
    /// Creates, opens or migrates the store at `path`. A directory that is refused is not changed.
    pub fn open(path: &Path) -> Result<DataDir, Error> {
        let lock = Lock::take(path)?;
        runner::bring_up_to_date(path, STEPS)?;
        Ok(DataDir {
            path: path.to_owned(),
            lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// False once somebody has emptied, removed or replaced the directory.
    pub fn is_intact(&self) -> bool {
        self.lock.is_on(&self.path) && marker::exists(&self.path, FORMAT)
    }

    /// Makes a directory that is no longer intact a store again.
    pub fn restore(&mut self) -> Result<(), Error> {
        if !self.lock.is_on(&self.path) {
            *self = DataDir::open(&self.path)?;
        } else if !marker::exists(&self.path, FORMAT) {
            marker::create(&self.path, FORMAT).map_err(Error::io(&self.path))?;
        }
        Ok(())
    }
}

/// The directory itself is locked, so that a refusal leaves no lock file behind.
#[derive(Debug)]
struct Lock(File);

impl Lock {
    fn take(path: &Path) -> Result<Lock, Error> {
        fs::create_dir_all(path).map_err(Error::io(path))?;
        let dir = File::open(path).map_err(Error::io(path))?;
        dir.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse {
                dir: path.to_owned(),
            },
            TryLockError::Error(cause) => Error::io(path)(cause),
        })?;
        Ok(Lock(dir))
    }

    fn is_on(&self, path: &Path) -> bool {
        match (self.0.metadata(), fs::metadata(path)) {
            (Ok(held), Ok(named)) => (held.dev(), held.ino()) == (named.dev(), named.ino()),
            _ => false,
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process, not yet executed, shares the descriptor.
        let _ = self.0.unlock();
    }
}
