//! One generation: a sled database, and a file for the values that are too long for it.
//!
//! sled rewrites and caches whole leaves of up to 16 values, so a long value in
//! one would make the cost of its neighbours, on disk and in memory, unbounded.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::fault::{Fault, contain};
use crate::Key;

/// sled's files grow in these steps. Part of the format.
pub(super) const SEGMENT_BYTES: u64 = 128 << 10;
const LONGEST_INLINE: usize = 256;
/// sled keeps a key this short without an allocation. The checksum covers the whole key.
const KEY_PREFIX: usize = 20;
const WRITES_KEY: &str = "writes";

const INLINE: u8 = 0;
const IN_VALUES_FILE: u8 = 1;

pub(super) struct Generation {
    db: sled::Db,
    /// sled's own file, which its `flush` hands to the kernel but does not sync.
    db_file: File,
    values: File,
    values_len: AtomicU64,
    writes: AtomicU64,
    /// Records `writes` and `values_len` outside sled, which drops a damaged log's tail silently.
    tally: File,
    /// The first failure. sled must be reopened after any.
    fault: OnceLock<Fault>,
}

impl Generation {
    /// Opens or creates the generation in `dir`.
    pub(super) fn open(dir: &Path, page_cache: u64) -> Result<Generation, Fault> {
        contain(|| {
            fs::create_dir_all(dir)?;
            remove_unfinished_snapshots(dir)?;
            let db = sled::Config::new()
                .path(dir)
                .segment_size(SEGMENT_BYTES as usize)
                .cache_capacity(page_cache)
                .flush_every_ms(None)
                .open()?;
            let open = |name| {
                File::options()
                    .read(true)
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(dir.join(name))
            };
            let values = open("values")?;
            let generation = Generation {
                writes: db
                    .get(WRITES_KEY)?
                    .and_then(|bytes| word(&bytes, 0))
                    .unwrap_or(0)
                    .into(),
                db,
                db_file: open("db")?,
                values_len: values.metadata()?.len().into(),
                values,
                tally: open("tally")?,
                fault: OnceLock::new(),
            };
            generation.check_tally()?;
            Ok(generation)
        })
    }

    fn check_tally(&self) -> Result<(), Fault> {
        let mut tally = [0; 16];
        self.tally.read_at(&mut tally, 0)?;
        if word(&tally, 0) > Some(self.writes())
            || word(&tally, 1) > Some(self.values_len.load(Relaxed))
        {
            return Err(Fault::Damage("committed entries are missing".into()));
        }
        Ok(())
    }

    /// The most that storing a value of this length adds to the directory, averaged over many.
    pub(super) fn cost(len: usize) -> u64 {
        const INDEXING: u64 = 2048;
        const REWRITES: u64 = 16;
        INDEXING + len as u64 * if len <= LONGEST_INLINE { REWRITES } else { 1 }
    }

    /// How many values were ever stored here.
    pub(super) fn writes(&self) -> u64 {
        self.writes.load(Relaxed)
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        self.fault.get()
    }

    pub(super) fn get(&self, key: &Key) -> Result<Option<Vec<u8>>, Fault> {
        self.guarded(|| {
            self.db
                .get(prefix(key))?
                .map(|record| self.resolve(&record))
                .transpose()
        })
    }

    fn resolve(&self, record: &[u8]) -> Result<Vec<u8>, Fault> {
        let malformed = || Fault::Damage("a record points at no value".into());
        match record.split_first() {
            Some((&INLINE, value)) => Ok(value.to_vec()),
            Some((&IN_VALUES_FILE, span)) => {
                let (offset, len) = word(span, 0).zip(word(span, 1)).ok_or_else(malformed)?;
                if offset.saturating_add(len) > self.values_len.load(Relaxed) {
                    return Err(malformed());
                }
                let mut value = vec![0; len as usize];
                self.values.read_exact_at(&mut value, offset)?;
                Ok(value)
            }
            _ => Err(malformed()),
        }
    }

    pub(super) fn insert(&self, key: &Key, value: &[u8]) -> Result<(), Fault> {
        self.guarded(|| {
            let record = if value.len() <= LONGEST_INLINE {
                [&[INLINE], value].concat()
            } else {
                let len = value.len() as u64;
                let offset = self.values_len.fetch_add(len, Relaxed);
                self.values.write_all_at(value, offset)?;
                [&[IN_VALUES_FILE], &words(offset, len)[..]].concat()
            };
            self.db.insert(prefix(key), record)?;
            self.writes.fetch_add(1, Relaxed);
            Ok(())
        })
    }

    pub(super) fn contains(&self, key: &Key) -> Result<bool, Fault> {
        self.guarded(|| Ok(self.db.contains_key(prefix(key))?))
    }

    pub(super) fn remove(&self, key: &Key) -> Result<(), Fault> {
        self.guarded(|| Ok(self.db.remove(prefix(key)).map(drop)?))
    }

    /// Hands everything to the kernel: it now survives the process, and shows in the files' sizes.
    pub(super) fn flush(&self) -> Result<(), Fault> {
        self.guarded(|| {
            // sled writes nothing if the value is unchanged.
            self.db.insert(WRITES_KEY, &self.writes().to_le_bytes())?;
            self.db.flush()?;
            Ok(())
        })
    }

    /// Flushes, and makes everything survive the machine too.
    pub(super) fn commit(&self) -> Result<(), Fault> {
        self.flush()?;
        self.guarded(|| {
            self.values.sync_data()?;
            self.db_file.sync_data()?;
            Ok(self
                .tally
                .write_all_at(&words(self.writes(), self.values_len.load(Relaxed)), 0)?)
        })
    }

    fn guarded<T>(&self, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
        if let Some(fault) = self.fault() {
            return Err(fault.clone());
        }
        contain(work).map_err(|fault| self.fault.get_or_init(|| fault).clone())
    }
}

fn prefix(key: &Key) -> &[u8] {
    &key.0[..KEY_PREFIX]
}

fn words(first: u64, second: u64) -> Vec<u8> {
    [first.to_le_bytes(), second.to_le_bytes()].concat()
}

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    bytes
        .as_chunks()
        .0
        .get(index)
        .copied()
        .map(u64::from_le_bytes)
}

/// sled writes a snapshot as it opens. Killed or out of space meanwhile, it
/// would take the half-written one for the newest, and report corruption.
fn remove_unfinished_snapshots(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|extension| extension == "generating")
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
