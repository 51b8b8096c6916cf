//! Remembers the hashes of files between runs, so that an unchanged file is not read again.
//!
//! The index is a table of fixed size in one sparse file, which processes share without a lock.
//! Each entry is sealed with a hash of itself and of its file's stamp. An entry that is torn,
//! damaged or out of date fails that seal alike, and the file is then read.

use std::fs::{DirBuilder, File, Metadata};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use blake3::Hash;

/// An entry holds a tag for its device and inode, the file's hash, and the seal.
type Entry = [u8; 64];
const TAG_BYTES: usize = 8;
const SEAL_OFFSET: usize = TAG_BYTES + blake3::OUT_LEN;

const ENTRIES_PER_BUCKET: usize = 16;
type Bucket = [Entry; ENTRIES_PER_BUCKET];
const INDEX_BYTES: u64 = 4 << 20;

/// A second write within one tick of the file system's clock leaves the times as they were. The
/// coarsest clock, FAT's, ticks this often.
const COARSEST_TICK: Duration = Duration::from_secs(2);
/// Reproducible images give every file a time at the epoch, which tells no version from another.
const EARLIEST_REAL_TIME: i64 = 24 * 60 * 60;

/// What `stat` says of a regular file. Any write changes it, once the clock has ticked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    device: u64,
    inode: u64,
    pub size: u64,
    /// Seconds and nanoseconds since the epoch.
    mtime: [i64; 2],
    ctime: [i64; 2],
}

impl Stamp {
    pub(crate) fn of(file: &Metadata) -> Option<Self> {
        file.is_file().then(|| Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            mtime: [file.mtime(), file.mtime_nsec()],
            ctime: [file.ctime(), file.ctime_nsec()],
        })
    }

    /// Whether every write from `time` on must give another stamp.
    fn is_settled_at(&self, time: SystemTime) -> bool {
        let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        let limit = time.saturating_sub(COARSEST_TICK);
        let limit = [limit.as_secs() as i64, limit.subsec_nanos().into()];
        self.ctime[0] >= EARLIEST_REAL_TIME && self.mtime.max(self.ctime) < limit
    }

    fn tag(&self) -> u64 {
        let identity = [self.device, self.inode].map(u64::to_le_bytes);
        let hash = blake3::hash(identity.as_flattened());
        u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
    }

    fn entry(&self, tag: u64, hash: &Hash) -> Entry {
        let numbers = [self.device, self.inode, self.size].map(u64::to_le_bytes);
        let times = [self.mtime, self.ctime].map(|time| time.map(i64::to_le_bytes));
        let mut seal = blake3::Hasher::new();
        seal.update(hash.as_bytes());
        seal.update(numbers.as_flattened());
        seal.update(times.as_flattened().as_flattened());

        let mut entry = [0; _];
        entry[..TAG_BYTES].copy_from_slice(&tag.to_le_bytes());
        entry[TAG_BYTES..SEAL_OFFSET].copy_from_slice(hash.as_bytes());
        seal.finalize_xof().fill(&mut entry[SEAL_OFFSET..]);
        entry
    }
}

pub(crate) struct DigestIndex(File);

impl DigestIndex {
    /// Makes the file if there is none. `None` where it cannot be used.
    pub(crate) fn open(path: &Path) -> Option<Self> {
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600);
        let in_new_folder = || {
            let folder = path.parent()?;
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.and_then(|()| options.open(path)).ok()
        };
        let file = options.open(path).ok().or_else(in_new_folder)?;
        // Whoever can write an entry can make one file pass for another.
        let is_private = |index: &Metadata| index.is_file() && index.mode() & 0o022 == 0;
        if file.metadata().ok().filter(is_private)?.len() != INDEX_BYTES {
            file.set_len(INDEX_BYTES).ok()?;
        }
        Some(Self(file))
    }

    pub(crate) fn recall(&self, stamp: &Stamp) -> Option<Hash> {
        let tag = stamp.tag();
        let (_, bucket) = self.bucket(tag)?;
        let entry = bucket.iter().find(|entry| has_tag(entry, tag))?;
        let hash = Hash::from_slice(&entry[TAG_BYTES..SEAL_OFFSET]).ok()?;
        (*entry == stamp.entry(tag, &hash)).then_some(hash)
    }

    /// `hash` is of the bytes that were read from `read_at` on, and the file had `stamp` throughout.
    pub(crate) fn remember(&self, stamp: &Stamp, hash: &Hash, read_at: SystemTime) {
        let tag = stamp.tag();
        if stamp.is_settled_at(read_at)
            && let Some((offset, bucket)) = self.bucket(tag)
        {
            let own = bucket.iter().position(|entry| has_tag(entry, tag));
            let free = || bucket.iter().position(|entry| has_tag(entry, 0));
            let any = || fastrand::usize(..ENTRIES_PER_BUCKET);
            let slot = own.or_else(free).unwrap_or_else(any);
            let offset = offset + (slot * size_of::<Entry>()) as u64;
            // A failed write costs only another reading of the file.
            let _ = self.0.write_all_at(&stamp.entry(tag, hash), offset);
        }
    }

    /// The bucket for a tag, with its offset.
    fn bucket(&self, tag: u64) -> Option<(u64, Bucket)> {
        let bucket_bytes = size_of::<Bucket>() as u64;
        let offset = tag % (INDEX_BYTES / bucket_bytes) * bucket_bytes;
        let mut bucket: Bucket = [[0; _]; _];
        let read = self.0.read_exact_at(bucket.as_flattened_mut(), offset);
        read.ok().map(|()| (offset, bucket))
    }
}

fn has_tag(entry: &Entry, tag: u64) -> bool {
    entry.starts_with(&tag.to_le_bytes())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const WRITTEN: i64 = 1_700_000_000;
    const STAMP: Stamp = Stamp {
        device: 1,
        inode: 2,
        size: 3,
        mtime: [WRITTEN, 4],
        ctime: [WRITTEN, 5],
    };

    fn after(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(WRITTEN as u64 + seconds)
    }

    fn changed(change: impl FnOnce(&mut Stamp)) -> Stamp {
        let mut stamp = STAMP;
        change(&mut stamp);
        stamp
    }

    #[test]
    fn any_change_of_the_stamp_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (path, hash) = (folder.path().join("new/index"), blake3::hash(b"abc"));
        (DigestIndex::open(&path).unwrap()).remember(&STAMP, &hash, after(3));
        let index = DigestIndex::open(&path).unwrap();
        assert_eq!(index.recall(&STAMP), Some(hash));
        for other in [
            changed(|stamp| stamp.device += 1),
            changed(|stamp| stamp.inode += 1),
            changed(|stamp| stamp.size += 1),
            changed(|stamp| stamp.mtime[1] += 1),
            changed(|stamp| stamp.ctime[1] += 1),
        ] {
            assert_eq!(index.recall(&other), None, "{other:?}");
        }
    }

    #[test]
    fn a_file_whose_times_prove_nothing_is_not_remembered() {
        let folder = tempfile::tempdir().unwrap();
        let index = DigestIndex::open(&folder.path().join("index")).unwrap();
        for (stamp, age) in [
            (STAMP, 2),
            (changed(|stamp| stamp.mtime[0] = 0), 1),
            (changed(|stamp| stamp.mtime[0] += 100), 50),
            (changed(|stamp| stamp.ctime[0] = 1), 50),
        ] {
            index.remember(&stamp, &blake3::hash(b""), after(age));
            assert_eq!(index.recall(&stamp), None, "{stamp:?}");
        }
    }

    #[test]
    fn damage_to_any_byte_of_an_entry_is_a_miss_and_heals() {
        let folder = tempfile::tempdir().unwrap();
        let index = DigestIndex::open(&folder.path().join("index")).unwrap();
        let hash = blake3::hash(b"abc");
        index.remember(&STAMP, &hash, after(3));
        for byte in 0..size_of::<Entry>() {
            let (offset, mut bucket) = index.bucket(STAMP.tag()).unwrap();
            let entry = bucket.iter_mut().find(|entry| has_tag(entry, STAMP.tag()));
            entry.unwrap()[byte] ^= 1;
            index.0.write_all_at(bucket.as_flattened(), offset).unwrap();
            assert_eq!(index.recall(&STAMP), None);
            index.remember(&STAMP, &hash, after(3));
            assert_eq!(index.recall(&STAMP), Some(hash));
        }
    }

    #[test]
    fn a_full_bucket_gives_way_and_the_file_keeps_its_size() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("index");
        fs::write(&path, vec![0xa5; 2 * INDEX_BYTES as usize]).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        let index = DigestIndex::open(&path).unwrap();
        for inode in 0..100_u64 {
            let (stamp, hash) = (Stamp { inode, ..STAMP }, blake3::hash(&inode.to_le_bytes()));
            assert_eq!(index.recall(&stamp), None);
            index.remember(&stamp, &hash, after(3));
            assert_eq!(index.recall(&stamp), Some(hash));
        }
        assert_eq!(path.metadata().unwrap().len(), INDEX_BYTES);
    }

    #[test]
    fn an_index_that_is_no_private_file_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("index");
        fs::write(&path, "").unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o666)).unwrap();
        for unusable in [&path, &path.join("below"), folder.path()] {
            assert!(DigestIndex::open(unusable).is_none());
        }
    }
}
