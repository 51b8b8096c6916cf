//! The one way in for a file's bytes, whatever their source: verify, parse, store.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use prometheus_client::metrics::counter::Counter;
use subtarget_cache::{Entry, Reach};
use subtarget_readers::{Kinds, Reader};

use super::blob::Blob;
use super::catalog::Catalog;
use super::claims::Claims;
use super::records::{FileRecords, Rejection, write_entries};
use crate::admission::Admission;
use crate::config::Config;
use crate::failure::Failure;
use crate::workers::Workers;

/// What became of a blob: its records, or `None` if the cache had them all already.
pub(crate) type Outcome = Result<Option<FileRecords>, Rejection>;

pub(crate) struct Ingested {
    /// There is one outcome for each blob, in order.
    pub outcomes: Vec<Outcome>,
    /// Whether the shared cache now has every file that was accepted.
    pub shared: bool,
}

/// Parsing takes up to this many times a file's size in memory.
const PARSE_FACTOR: u64 = 3;

pub(crate) struct Ingest {
    pub catalog: Catalog,
    pub(super) workers: Workers,
    pub(super) admission: Arc<Admission>,
    pub(super) spool_dir: PathBuf,
    /// Idle readers. A used one is faster, since the files of one build repeat their attributes.
    readers: Mutex<Vec<Reader>>,
    claims: Claims,
    max_nesting: usize,
    parse_allowance: usize,
    max_resident: u64,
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
            claims: Claims::default(),
            max_resident: config.max_memory / 16,
            max_nesting: config.limits.max_nesting,
            parse_allowance: config.parse_allowance(),
            files_read,
        })
    }

    /// Makes the files known by digest. A bad file does not affect the others.
    ///
    /// This waits for memory to work in, so the caller must hold no such grant.
    pub(crate) async fn ingest(self: &Arc<Self>, blobs: Vec<Blob>) -> Result<Ingested, Failure> {
        let (claim, rivals) = self.claims.claim(blobs.iter().map(|blob| blob.digest));
        let is_contested = Vec::from_iter(rivals.iter().map(Option::is_some));
        let (mut own, mut contested) = (Vec::new(), Vec::new());
        for (blob, &is_contested) in blobs.into_iter().zip(&is_contested) {
            match is_contested {
                true => contested.push(blob),
                false => own.push(blob),
            }
        }
        let own = self.store_unknown(own).await?;
        drop(claim);
        for rival in rivals.into_iter().flatten() {
            rival.finished().await;
        }
        let contested = self.store_unknown(contested).await?;
        let mut parts = [own.outcomes.into_iter(), contested.outcomes.into_iter()];
        let next = |is_contested| parts[usize::from(is_contested)].next();
        Ok(Ingested {
            outcomes: is_contested.into_iter().filter_map(next).collect(),
            shared: own.shared && contested.shared,
        })
    }

    async fn store_unknown(self: &Arc<Self>, blobs: Vec<Blob>) -> Result<Ingested, Failure> {
        if blobs.is_empty() {
            let (outcomes, shared) = (Vec::new(), true);
            return Ok(Ingested { outcomes, shared });
        }
        let digests = Vec::from_iter(blobs.iter().map(|blob| blob.digest));
        let known = self.catalog.knows(&digests, Reach::Local).await;
        let sizes = blobs.iter().map(Blob::size);
        let unknown = sizes.clone().zip(&known.each).filter(|(_, known)| !**known);
        let unknown_bytes: usize = unknown.map(|(size, _)| size).sum();
        let (bytes, ingest) = (sizes.sum(), self.clone());
        let memory = self.admission.work(unknown_bytes as u64 * PARSE_FACTOR);
        let memory = memory.await;
        let job = move || {
            let mut entries = Vec::new();
            let blobs = blobs.into_iter().zip(known.each);
            let outcomes = blobs.map(|(blob, known)| ingest.read(&blob, known, &mut entries));
            // The job keeps the grant even if its caller gives up.
            (outcomes.collect(), entries, memory)
        };
        let (outcomes, entries, _memory) = self.workers.run(bytes, job).await?;
        let is_shared = entries.is_empty() || self.catalog.cache.put_many(entries).await;
        Ok(Ingested {
            outcomes,
            shared: known.shared && is_shared,
        })
    }

    fn read(&self, blob: &Blob, is_known: bool, entries: &mut Vec<Entry>) -> Outcome {
        let hashes = blob.hashes();
        if !hashes.matches(&blob.digest) {
            return Err(Rejection::wrong_digest());
        }
        if is_known {
            return Ok(None);
        }
        let idle = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let new = || Reader::new(self.max_nesting).within_memory(self.parse_allowance);
        let mut reader = spare.unwrap_or_else(new);
        let reading = blob.with_bytes(self.max_resident, |bytes| {
            FileRecords::read(&mut reader, bytes, Kinds::ALL, Some(hashes.sha256))
        });
        idle().push(reader);
        self.files_read.inc();
        write_entries(&reading, &hashes, entries);
        reading.map(Some)
    }
}
