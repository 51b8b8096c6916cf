//! A file's bytes on their way in, in memory or on disk.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use memmap2::{Mmap, UncheckedAdvice};

use super::digest::{Digest, Hashes};
use crate::admission::Reservation;

/// A reader touches a few MB of a mapping in this time.
const RELEASE_INTERVAL: Duration = Duration::from_millis(4);

/// A file's bytes, which are yet to be checked against its digest.
pub(crate) struct Blob {
    pub(super) digest: Digest,
    contents: Contents,
}

enum Contents {
    Memory(Bytes),
    Disk(Spooled),
}

pub(super) struct Spooled {
    pub map: Mmap,
    /// These were computed while the bytes arrived.
    pub hashes: Hashes,
    pub _space: Option<Reservation>,
}

impl Blob {
    pub(crate) fn new(digest: Digest, bytes: Bytes) -> Self {
        let contents = Contents::Memory(bytes);
        Self { digest, contents }
    }

    pub(super) fn spooled(digest: Digest, spooled: Spooled) -> Self {
        let contents = Contents::Disk(spooled);
        Self { digest, contents }
    }

    pub(crate) fn size(&self) -> usize {
        match &self.contents {
            Contents::Memory(bytes) => bytes.len(),
            Contents::Disk(spooled) => spooled.map.len(),
        }
    }

    pub(super) fn hashes(&self) -> Hashes {
        match &self.contents {
            Contents::Memory(bytes) => Hashes::of(bytes),
            Contents::Disk(spooled) => spooled.hashes,
        }
    }

    /// Calls `read` with the bytes. Mapped pages count as the process's memory, so those of a file
    /// larger than `max_resident` are handed back to the kernel while `read` runs.
    pub(super) fn with_bytes<T>(&self, max_resident: u64, read: impl FnOnce(&[u8]) -> T) -> T {
        let map = match &self.contents {
            Contents::Memory(bytes) => return read(bytes),
            Contents::Disk(spooled) if self.size() as u64 <= max_resident => {
                return read(&spooled.map);
            }
            Contents::Disk(spooled) => &spooled.map,
        };
        thread::scope(|scope| {
            let (_reading, done) = mpsc::channel::<()>();
            let release = move || {
                while done.recv_timeout(RELEASE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    // SAFETY: the mapping is shared and read-only, so its pages come back unchanged.
                    #[allow(unsafe_code)]
                    let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
                }
            };
            // Without the thread the file is still read, in more memory.
            let _ = thread::Builder::new().spawn_scoped(scope, release);
            read(map)
        })
    }
}
