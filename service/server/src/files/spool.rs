//! Collects a file that arrives in chunks: in memory while there is plenty, otherwise on disk.

use std::fs::File;
use std::io::{self, Write};

use bytes::Bytes;
use memmap2::Mmap;

use super::digest::{Digest, Hasher};
use super::ingest::{Blob, Ingest};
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
    written: u64,
    space: Reservation,
}

impl Spool {
    pub(crate) fn new(ingest: &Ingest, size: u64) -> Result<Self, Failure> {
        if let Some(memory) = ingest.admission.spare_memory(size) {
            return Ok(Self::Memory(Vec::with_capacity(size as usize), memory));
        }
        Ok(Self::Disk(Box::new(DiskSpool {
            file: tempfile::tempfile_in(&ingest.spool_dir).map_err(spool_failed)?,
            hasher: Hasher::new(),
            written: 0,
            space: ingest.admission.spool(0)?,
        })))
    }

    pub(crate) async fn append(self, ingest: &Ingest, chunk: Bytes) -> Result<Self, Failure> {
        match self {
            Self::Memory(mut bytes, memory) => {
                bytes.extend_from_slice(&chunk);
                Ok(Self::Memory(bytes, memory))
            }
            Self::Disk(mut spool) => {
                spool.written += chunk.len() as u64;
                let granted = spool.space.num_permits() as u64 * 1024;
                let more = spool.written.saturating_sub(granted);
                spool.space.merge(ingest.admission.spool(more)?);
                let bytes = chunk.len();
                let write = move || {
                    spool.hasher.update(&chunk);
                    spool.file.write_all(&chunk).map(|()| Self::Disk(spool))
                };
                let written = ingest.workers.run(bytes, write).await?;
                written.map_err(spool_failed)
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
                let map = unsafe { Mmap::map(&spool.file) }.map_err(spool_failed)?;
                Ok(Blob {
                    hashes: Some(spool.hasher.finish()),
                    ..Blob::new(digest, Reserved::bytes(map, spool.space))
                })
            }
        }
    }
}

fn spool_failed(error: io::Error) -> Failure {
    Failure::Unavailable(format!("the server cannot spool the file: {error}"))
}
