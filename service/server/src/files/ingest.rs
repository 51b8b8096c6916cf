//! The one way in for a file's bytes, whatever their source: verify, parse, store.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use prometheus_client::metrics::counter::Counter;
use subtarget_cache::Entry;
use subtarget_proto::FaultKind;
use subtarget_readers::{Kinds, Reader};

use super::catalog::Catalog;
use super::digest::{Digest, Hashes};
use super::records::{FileRecords, Reading, Rejection, write_entries};
use crate::admission::Admission;
use crate::config::Config;
use crate::failure::Failure;
use crate::workers::Workers;

/// A file's bytes, which are yet to be checked against its digest.
#[derive(Clone)]
pub(crate) struct Blob {
    pub(super) digest: Digest,
    pub(super) bytes: Bytes,
    /// The hashes of `bytes`, if they were computed while those arrived.
    pub(super) hashes: Option<Hashes>,
}

impl Blob {
    pub(crate) fn new(digest: Digest, bytes: Bytes) -> Self {
        Self {
            digest,
            bytes,
            hashes: None,
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }
}

pub(crate) struct Ingested {
    /// One for each blob, in order.
    pub readings: Vec<Reading>,
    /// Whether the shared cache took the records; `None` where there were none.
    pub shared: Option<bool>,
}

pub(crate) struct Ingest {
    pub catalog: Catalog,
    pub(super) workers: Workers,
    pub(super) admission: Arc<Admission>,
    pub(super) spool_dir: PathBuf,
    /// Idle readers. A used one is faster, since the files of one build repeat their attributes.
    readers: Mutex<Vec<Reader>>,
    max_nesting: usize,
    files_read: Counter,
}

impl Ingest {
    pub(crate) fn new(
        catalog: Catalog,
        workers: Workers,
        admission: Arc<Admission>,
        config: &Config,
        files_read: Counter,
    ) -> Arc<Self> {
        Arc::new(Self {
            catalog,
            workers,
            admission,
            spool_dir: config.data_dir.clone(),
            readers: Mutex::default(),
            max_nesting: config.limits.max_nesting,
            files_read,
        })
    }

    /// Makes the files known by digest. A bad file does not affect the others.
    pub(crate) async fn ingest(self: &Arc<Self>, blobs: Vec<Blob>) -> Result<Ingested, Failure> {
        let (ingest, bytes) = (self.clone(), blobs.iter().map(Blob::size).sum());
        let job = move || {
            let mut entries = Vec::new();
            let readings = blobs.into_iter().map(|it| ingest.read(&it, &mut entries));
            (readings.collect(), entries)
        };
        let (readings, entries) = self.workers.run(bytes, job).await?;
        let shared = match entries.is_empty() {
            true => None,
            false => Some(self.catalog.cache.put_many(entries).await),
        };
        Ok(Ingested { readings, shared })
    }

    fn read(&self, blob: &Blob, entries: &mut Vec<Entry>) -> Reading {
        let hashes = blob.hashes.unwrap_or_else(|| Hashes::of(&blob.bytes));
        if !hashes.matches(&blob.digest) {
            let cause = "its bytes do not match its digest";
            return Err(Rejection::new(FaultKind::Damaged, cause));
        }
        let idle = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut reader = spare.unwrap_or_else(|| Reader::new(self.max_nesting));
        let reading = FileRecords::read(&mut reader, &blob.bytes, Kinds::ALL, Some(hashes.sha256));
        idle().push(reader);
        self.files_read.inc();
        write_entries(&reading, &hashes, entries);
        reading
    }
}
