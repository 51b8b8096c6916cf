//! The sled database, which says where the entries of the full generations are.
//!
//! sled keeps some 80 bytes in memory for each of its keys. So each generation's entries are
//! sorted into arrays, which are written once, in pages of a hundred entries or more to a key.
//! Everything here can be made again from the generations' files.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use subtarget_migrations::{
    database,
    fault::{Fault, contain},
};

/// sled's file grows in these steps. Part of the format.
pub(super) const SEGMENT_BYTES: u64 = 64 << 10;
/// sled reads and caches up to 16 pages together, which must fit a quarter of a segment.
const PAGE_BYTES: usize = 512;

/// The arrays that a generation has.
#[derive(Clone, Copy)]
pub(super) enum Column {
    /// Each entry's offset in the generation's file, by rank.
    Offsets = 0,
    Filter = 1,
    /// When each entry was last used, by rank.
    Uses = 2,
    /// The number of entries and the file's length. It is written last, and vouches for the rest.
    Summary = 3,
    /// Under generation 0, from a clean stop to the next start: the time of the [`Column::Uses`].
    Clock = 4,
}

pub(super) struct Index {
    db: sled::Db,
    /// The first failure. sled must be reopened after any.
    fault: OnceLock<Fault>,
}

impl Index {
    pub(super) fn path(data_dir: &Path) -> PathBuf {
        data_dir.join("index")
    }

    pub(super) fn open(data_dir: &Path, page_cache: u64) -> Result<Index, Fault> {
        Ok(Index {
            db: database::open(&Index::path(data_dir), SEGMENT_BYTES as usize, page_cache)?,
            fault: OnceLock::new(),
        })
    }

    pub(super) fn bytes_on_disk(data_dir: &Path) -> u64 {
        size(&Index::path(data_dir))
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        self.fault.get()
    }

    pub(super) fn write(&self, generation: u64, column: Column, bytes: &[u8]) -> Result<(), Fault> {
        self.guarded(|db| {
            for (page, bytes) in bytes.chunks(PAGE_BYTES).enumerate() {
                // sled writes nothing if the page is unchanged.
                db.insert(page_key(generation, column, page), bytes)?;
            }
            Ok(())
        })
    }

    /// A whole array, which is empty if it was never written.
    pub(super) fn read(&self, generation: u64, column: Column) -> Result<Vec<u8>, Fault> {
        self.guarded(|db| {
            let mut bytes = Vec::new();
            for page in db.scan_prefix(column_key(generation, column)).values() {
                bytes.extend_from_slice(&page?);
            }
            bytes.shrink_to_fit();
            Ok(bytes)
        })
    }

    pub(super) fn offset(&self, generation: u64, rank: usize) -> Result<u32, Fault> {
        const PER_PAGE: usize = PAGE_BYTES / size_of::<u32>();
        self.guarded(|db| {
            let page = db.get(page_key(generation, Column::Offsets, rank / PER_PAGE))?;
            let bytes = page.and_then(|page| page.as_chunks().0.get(rank % PER_PAGE).copied());
            let missing = || Fault::Damage("a page of offsets is missing".into());
            bytes.map(u32::from_le_bytes).ok_or_else(missing)
        })
    }

    /// The generations of which anything is here.
    pub(super) fn generations(&self) -> Result<Vec<u64>, Fault> {
        self.guarded(|db| {
            let (mut numbers, mut next) = (Vec::new(), Some(0_u64));
            while let Some(from) = next
                && let Some(key) = db.range(from.to_be_bytes()..).keys().next()
                && let Some(number) = key?.first_chunk().copied().map(u64::from_be_bytes)
            {
                numbers.push(number);
                next = number.checked_add(1);
            }
            Ok(numbers)
        })
    }

    pub(super) fn remove(&self, generation: u64) -> Result<(), Fault> {
        self.guarded(|db| {
            // The summary goes first, so that a crash leaves nothing vouched for.
            db.remove(page_key(generation, Column::Summary, 0))?;
            for key in db.scan_prefix(generation.to_be_bytes()).keys() {
                db.remove(key?)?;
            }
            Ok(())
        })
    }

    pub(super) fn flush(&self) -> Result<(), Fault> {
        self.guarded(|db| Ok(db.flush().map(drop)?))
    }

    pub(super) fn close(self) {
        // sled flushes as it is dropped, and panics if that fails.
        let _ = contain(|| {
            drop(self);
            Ok(())
        });
    }

    fn guarded<T>(&self, work: impl FnOnce(&sled::Db) -> Result<T, Fault>) -> Result<T, Fault> {
        if let Some(fault) = self.fault() {
            return Err(fault.clone());
        }
        contain(|| work(&self.db)).map_err(|fault| self.fault.get_or_init(|| fault).clone())
    }
}

fn column_key(generation: u64, column: Column) -> Vec<u8> {
    [&generation.to_be_bytes()[..], &[column as u8]].concat()
}

fn page_key(generation: u64, column: Column, page: usize) -> Vec<u8> {
    let mut key = column_key(generation, column);
    key.extend((page as u32).to_be_bytes());
    key
}

/// The bytes under `path`, taking for each file the larger of its length and its blocks.
fn size(path: &Path) -> u64 {
    let Ok(metadata) = fs::symlink_metadata(path) else {
        return 0;
    };
    let children = fs::read_dir(path).into_iter().flatten().flatten();
    let own = metadata.len().max(metadata.blocks() * 512);
    own + children.map(|child| size(&child.path())).sum::<u64>()
}
