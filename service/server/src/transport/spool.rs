//! Collects a file that arrives in chunks: in memory while there is plenty, otherwise on disk.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Deref;

use bytes::{Bytes, BytesMut};
use memmap2::Mmap;

use super::admission::Reservation;
use super::service::Service;
use crate::digest::{FileId, Hasher, Hashes};
use crate::failure::Failure;

pub(super) enum Spool {
    Memory(BytesMut, Reservation),
    Disk(Box<DiskSpool>),
}

pub(super) struct DiskSpool {
    /// It has no name, so not even a crash leaves it behind.
    file: File,
    hasher: Hasher,
    written: u64,
    space: Reservation,
}

/// A complete file.
pub(super) enum Contents {
    Memory {
        bytes: Bytes,
        _memory: Option<Reservation>,
    },
    Disk {
        map: Mmap,
        hashes: Hashes,
        _space: Reservation,
    },
}

impl Spool {
    pub(super) fn new(service: &Service, size: u64) -> Result<Self, Failure> {
        if let Some(memory) = service.admission.spare_memory(size) {
            return Ok(Self::Memory(BytesMut::with_capacity(size as usize), memory));
        }
        Ok(Self::Disk(Box::new(DiskSpool {
            file: tempfile::tempfile_in(&service.spool_dir).map_err(spool_failed)?,
            hasher: Hasher::new(),
            written: 0,
            space: service.admission.spool(0)?,
        })))
    }

    pub(super) async fn append(self, service: &Service, chunk: Bytes) -> Result<Self, Failure> {
        match self {
            Self::Memory(mut bytes, memory) => {
                bytes.extend_from_slice(&chunk);
                Ok(Self::Memory(bytes, memory))
            }
            Self::Disk(mut spool) => {
                spool.written += chunk.len() as u64;
                let granted = spool.space.num_permits() as u64 * 1024;
                spool.space.merge(
                    service
                        .admission
                        .spool(spool.written.saturating_sub(granted))?,
                );
                let bytes = chunk.len();
                let write = move || {
                    spool.hasher.update(&chunk);
                    spool.file.write_all(&chunk).map(|()| Self::Disk(spool))
                };
                service
                    .engine()
                    .await
                    .workers
                    .run(bytes, write)
                    .await?
                    .map_err(spool_failed)
            }
        }
    }

    pub(super) fn finish(self) -> Result<Contents, Failure> {
        match self {
            Self::Memory(bytes, memory) => Ok(Contents::Memory {
                bytes: bytes.freeze(),
                _memory: Some(memory),
            }),
            Self::Disk(spool) => {
                // SAFETY: the file has no name and this is its only handle, so nothing changes it.
                #[allow(unsafe_code)]
                let map = unsafe { Mmap::map(&spool.file) }.map_err(spool_failed)?;
                Ok(Contents::Disk {
                    map,
                    hashes: spool.hasher.finish(),
                    _space: spool.space,
                })
            }
        }
    }
}

impl Contents {
    /// It blocks.
    pub(super) fn hashes(&self) -> Hashes {
        match self {
            Self::Memory { bytes, .. } => Hashes::complete(FileId::of(bytes), bytes),
            Self::Disk { hashes, .. } => *hashes,
        }
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Memory { bytes, .. } => bytes,
            Self::Disk { map, .. } => map,
        }
    }
}

fn spool_failed(error: io::Error) -> Failure {
    Failure::Unavailable(format!("the server cannot spool the file: {error}"))
}
