//! Collects a file that arrives in chunks: in memory while there is plenty, otherwise on disk.

use std::fs::File;
use std::io::Write;

use bytes::Bytes;

use super::blob::{Blob, Spooled};
use super::digest::{Digest, Hasher};
use super::ingest::Ingest;
use crate::admission::{Reservation, Reserved};
use crate::failure::Failure;

pub(crate) enum Spool {
    Memory(Vec<u8>, Reservation),
    Disk(Box<DiskSpool>),
}

pub(crate) struct DiskSpool {
    /// The file has no name, so not even a crash leaves it behind.
    file: File,
    hasher: Hasher,
    size: u64,
    /// This is `None` until the file has its turn.
    space: Option<Reservation>,
}

impl Spool {
    /// A spool for `size` bytes. It takes one chunk at once, and the rest after [`Spool::turn`].
    pub(crate) fn new(ingest: &Ingest, size: u64) -> Result<Self, Failure> {
        if let Some(memory) = ingest.admission.buffer(size) {
            return Ok(Self::Memory(Vec::with_capacity(size as usize), memory));
        }
        Ok(Self::Disk(Box::new(DiskSpool {
            file: tempfile::tempfile_in(&ingest.spool_dir).map_err(Failure::spool)?,
            hasher: Hasher::new(),
            size,
            space: None,
        })))
    }

    /// Waits until the disk has room for the whole file, so that it is never turned away halfway.
    /// The caller must hold no memory that other files need in order to finish.
    pub(crate) async fn turn(&mut self, ingest: &Ingest) {
        if let Self::Disk(spool) = self
            && spool.space.is_none()
        {
            spool.space = Some(ingest.admission.upload_spool(spool.size).await);
        }
    }

    pub(crate) async fn append(self, ingest: &Ingest, chunk: Bytes) -> Result<Self, Failure> {
        match self {
            Self::Memory(mut bytes, memory) => {
                bytes.extend_from_slice(&chunk);
                Ok(Self::Memory(bytes, memory))
            }
            Self::Disk(mut spool) => {
                let write = move || {
                    spool.hasher.update(&chunk);
                    spool.file.write_all(&chunk).map(|()| Self::Disk(spool))
                };
                // A chunk counts as a light job, so that a long parse does not stall its sender.
                ingest.workers.run(0, write).await?.map_err(Failure::spool)
            }
        }
    }

    /// The complete file, which is said to have `digest`.
    pub(crate) fn finish(self, digest: Digest) -> Result<Blob, Failure> {
        match self {
            Self::Memory(bytes, memory) => Ok(Blob::new(digest, Reserved::bytes(bytes, memory))),
            Self::Disk(spool) => {
                // SAFETY: the file has no name and this is its only handle, so nothing changes it.
                #[allow(unsafe_code)]
                let map = unsafe { memmap2::Mmap::map(&spool.file) }.map_err(Failure::spool)?;
                let spooled = Spooled {
                    map,
                    hashes: spool.hasher.finish(),
                    _space: spool.space,
                };
                Ok(Blob::spooled(digest, spooled))
            }
        }
    }
}
