//! The files that the cache knows: learning them from their bytes, and finding them by digest.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use prometheus_client::metrics::counter::Counter;
use subtarget_cache::{Cache, Entry, Key, Reach, Value};
use subtarget_readers::{Kinds, ReadError, Reader};

use crate::digest::{Digest, FileId, Hash, Hashes};
use crate::failure::Failure;
use crate::keys::{self, Kind};
use crate::records::{Alias, FileRecords, Part, PerModule, Record, Summary};
use crate::workers::{self, Workers};

/// These bound what [`Catalog::knows`] holds at once. Records take about a tenth of their files.
const FILES_PER_LOOK_UP: usize = 4096;
const FILE_BYTES_PER_LOOK_UP: u64 = 256 << 20;
/// Fewer do not repay a task of their own.
const LOOK_UPS_PER_TASK: usize = 1024;

/// A file whose bytes came with a request.
#[derive(Clone)]
pub(crate) struct Content {
    pub input: usize,
    pub id: FileId,
    pub bytes: Bytes,
}

#[derive(Clone)]
pub(crate) struct Catalog {
    cache: Cache,
    workers: Workers,
    /// Idle readers; a used one is faster, since files of one build repeat their attributes.
    readers: Arc<Mutex<Vec<Reader>>>,
    max_nesting: usize,
    files_read: Counter,
}

impl Catalog {
    pub(crate) fn new(
        cache: Cache,
        workers: Workers,
        max_nesting: usize,
        files_read: Counter,
    ) -> Self {
        Self {
            cache,
            workers,
            readers: Arc::default(),
            max_nesting,
            files_read,
        }
    }

    /// Parses a file into all of its records. It blocks.
    pub(crate) fn read(&self, bytes: &[u8], hashes: &Hashes) -> Result<FileRecords, ReadError> {
        let idle = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut reader = idle()
            .pop()
            .unwrap_or_else(|| Reader::new(self.max_nesting));
        let facts = reader.read(bytes, Kinds::ALL);
        idle().push(reader);
        self.files_read.inc();
        Ok(FileRecords::read(facts?, Kinds::ALL, Some(hashes.sha256)))
    }

    /// Whether the shared cache took the entries too.
    pub(crate) async fn store(&self, entries: Vec<Entry>) -> bool {
        self.cache.put_many(entries).await
    }

    /// The records of `contents`. Those that are not known in full are read and stored.
    pub(crate) async fn learn(&self, contents: &[Content]) -> Result<Vec<FileRecords>, Failure> {
        let ids: Vec<FileId> = contents.iter().map(|content| content.id).collect();
        let known = self.whole(&ids).await;
        let unknown = contents
            .iter()
            .zip(&known)
            .filter(|(_, known)| known.is_none());
        let mut read = self
            .read_and_store(unknown.map(|(content, _)| content.clone()).collect())
            .await?
            .into_iter();
        Ok(known
            .into_iter()
            .filter_map(|known| known.or_else(|| read.next()))
            .collect())
    }

    /// The readable files are stored even where another is not.
    async fn read_and_store(&self, contents: Vec<Content>) -> Result<Vec<FileRecords>, Failure> {
        if contents.is_empty() {
            return Ok(Vec::new());
        }
        let catalog = self.clone();
        let bytes = contents.iter().map(|content| content.bytes.len()).sum();
        let job = move || {
            let mut entries = Vec::new();
            let read = |content: &Content| {
                let hashes = Hashes::complete(content.id, &content.bytes);
                let records = catalog.read(&content.bytes, &hashes);
                let records =
                    records.map_err(|error| Failure::unreadable(content.input, &error))?;
                entries.extend(records.entries(&hashes));
                Ok(records)
            };
            let records: Vec<Result<_, Failure>> = contents.iter().map(read).collect();
            (records, entries)
        };
        let (records, entries) = self.workers.run(bytes, job).await?;
        self.store(entries).await;
        records.into_iter().collect()
    }

    /// Whether every RPC could be answered for each file, by either digest.
    pub(crate) async fn knows(&self, ids: &[FileId]) -> Vec<bool> {
        let mut known = Vec::with_capacity(ids.len());
        let mut rest = ids;
        while !rest.is_empty() {
            let mut bytes = 0_u64;
            let fitting = rest.iter().take(FILES_PER_LOOK_UP).take_while(|id| {
                bytes = bytes.saturating_add(id.size);
                bytes <= FILE_BYTES_PER_LOOK_UP
            });
            let batch;
            (batch, rest) = rest.split_at(fitting.count().max(1));
            known.extend(self.whole(batch).await.iter().map(Option::is_some));
        }
        known
    }

    /// The records of those files that have all of them, and their alias.
    async fn whole(&self, ids: &[FileId]) -> Vec<Option<FileRecords>> {
        let summaries = self.summaries(ids).await;
        let summarised = summaries
            .iter()
            .zip(ids)
            .filter_map(|(summary, id)| Some((summary.as_ref()?, id)));
        let sha256 = |summary: &Summary, id: &FileId| (summary.sha256.unwrap_or_default(), id.size);
        let (ids, sha256s): (Vec<_>, Vec<_>) = summarised
            .map(|(summary, id)| (*id, sha256(summary, id)))
            .unzip();
        let (aliases, functions, symbols, interfaces) = tokio::join!(
            self.aliases(&sha256s),
            self.parts(&ids),
            self.parts(&ids),
            self.parts(&ids)
        );
        let mut others = aliases
            .into_iter()
            .zip(functions)
            .zip(symbols)
            .zip(interfaces);
        let assemble = |summary: Option<_>| {
            let summary = summary?;
            let (((alias, functions), symbols), interfaces) = others.next()?;
            alias.and(FileRecords::whole(
                summary,
                functions?,
                symbols?,
                interfaces?,
            ))
        };
        summaries.into_iter().map(assemble).collect()
    }

    /// The file behind each digest. A BLAKE3 digest needs no look-up, so its file may be unknown.
    pub(crate) async fn identify(&self, digests: &[Digest]) -> Vec<Option<FileId>> {
        let sha256s = digests.iter().filter_map(|digest| match *digest {
            Digest::Sha256 { hash, size } => Some((hash, size)),
            Digest::Blake3(_) => None,
        });
        let mut aliases = self.aliases(&Vec::from_iter(sha256s)).await.into_iter();
        let identify = |digest: &Digest| match *digest {
            Digest::Blake3(id) => Some(id),
            Digest::Sha256 { size, .. } => Some(FileId {
                blake3: aliases.next()??.0,
                size,
            }),
        };
        digests.iter().map(identify).collect()
    }

    pub(crate) async fn summaries(&self, ids: &[FileId]) -> Vec<Option<Arc<Record<Summary>>>> {
        self.records(Kind::Summary, ids).await
    }

    pub(crate) async fn parts<P: Part>(&self, ids: &[FileId]) -> Vec<Option<PerModule<P>>> {
        self.records(P::KIND, ids).await
    }

    /// Each hash comes with its file's size.
    async fn aliases(&self, sha256s: &[(Hash, u64)]) -> Vec<Option<Arc<Alias>>> {
        self.get(sha256s, |(hash, size)| keys::alias(hash, *size))
            .await
    }

    async fn records<V: Value>(&self, kind: Kind, ids: &[FileId]) -> Vec<Option<Arc<V>>> {
        let key = move |id: &FileId| keys::record(kind, id);
        self.get(ids, key).await
    }

    /// A look-up mostly waits on memory, so the cores share a long list.
    async fn get<T: Copy + Send + Sync + 'static, V: Value>(
        &self,
        wanted: &[T],
        key: impl Fn(&T) -> Key + Copy + Send + 'static,
    ) -> Vec<Option<Arc<V>>> {
        let look_up = |share: &[T]| {
            let (cache, share) = (self.cache.clone(), share.to_vec());
            async move {
                let keys: Vec<Key> = share.iter().map(key).collect();
                let found = cache.get_many(&keys, Reach::Shared).await.into_iter();
                Vec::from_iter(found.map(|found| found.map(|(value, _)| value)))
            }
        };
        if wanted.len() < 2 * LOOK_UPS_PER_TASK {
            return look_up(wanted).await;
        }
        let share = wanted
            .len()
            .div_ceil(workers::cores())
            .max(LOOK_UPS_PER_TASK);
        let shares = wanted.chunks(share);
        let tasks = Vec::from_iter(shares.clone().map(look_up).map(tokio::spawn));
        let mut found = Vec::with_capacity(wanted.len());
        for (task, share) in tasks.into_iter().zip(shares) {
            // A task fails only when the runtime stops, and every fault of the cache is a miss.
            found.extend(task.await.unwrap_or_else(|_| vec![None; share.len()]));
        }
        found
    }
}
