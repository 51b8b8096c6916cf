//! Finds the records of the files that the cache knows.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use subtarget_cache::{Cache, Key, Reach, Size, Value};
use subtarget_proto::FaultKind;
use subtarget_readers::{Kind, Kinds, Part, PartVisitor};
use subtarget_rules::summary::FileSummary;

use super::digest::{Digest, FileId, Hash};
use super::keys;
use super::records::{
    Alias, AnyPart, FileRecords, Reading, Record, Rejection, Summary, Unsupported,
};
use crate::admission::{Admission, Reservation};
use crate::workers;

/// What [`Catalog::knows`] holds for each file of a batch: its keys, several times over.
const LOOK_UP_BYTES_PER_FILE: u64 = 2048;
const MAX_FILES_PER_LOOK_UP: u64 = 4096;
/// A summary spells out a shared string once when stored, and takes more when decoded.
const SUMMARY_DECODE_FACTOR: u64 = 16;
/// Fewer look-ups do not repay a task of their own.
const LOOK_UPS_PER_TASK: usize = 1024;

pub(crate) struct Catalog {
    pub(super) cache: Cache,
    admission: Arc<Admission>,
}

pub(crate) struct Known {
    /// Whether every RPC could be answered for each file.
    pub each: Vec<bool>,
    /// Whether the shared cache has all of those.
    pub shared: bool,
}

impl Catalog {
    pub(crate) fn new(cache: Cache, admission: Arc<Admission>) -> Self {
        Self { cache, admission }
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
                blake3: **aliases.next()??,
                size,
            }),
        };
        digests.iter().map(identify).collect()
    }

    /// Finds which files are known under both digests, without decoding their bulky records. A
    /// caller skips the upload of those, so what the shared cache has lost of them is copied there.
    ///
    /// This waits for memory to work in, so the caller must hold no such grant.
    pub(crate) async fn knows(&self, digests: &[Digest], reach: Reach) -> Known {
        let (mut each, mut shared) = (Vec::with_capacity(digests.len()), true);
        // Half of the grant is left for summaries.
        let fitting = self.admission.largest_light_job() / 2 / LOOK_UP_BYTES_PER_FILE;
        for batch in digests.chunks(fitting.clamp(1, MAX_FILES_PER_LOOK_UP) as usize) {
            let bytes = 2 * LOOK_UP_BYTES_PER_FILE * batch.len() as u64;
            let memory = self.admission.work(bytes).await;
            let mut ids = self.identify(batch).await;
            let (keys, _memory) = self.other_keys(&mut ids, reach, memory).await;
            let mut sizes = self
                .cache
                .sizes(keys.as_flattened(), reach)
                .await
                .into_iter();
            let mut has_all = |keys: &[Key; _]| {
                let found = sizes.by_ref().take(keys.len()).flatten().count();
                found == keys.len()
            };
            let is_whole = Vec::from_iter(keys.iter().map(&mut has_all));
            keep_if(&mut ids, is_whole.iter().copied());

            let whole = keys.iter().zip(is_whole).filter(|(_, is_whole)| *is_whole);
            let mut known = Vec::from_iter(whole.flat_map(|(keys, _)| *keys));
            known.extend(ids.iter().flatten().map(keys::summary));
            shared &= known.is_empty() || self.cache.share(&known).await;
            each.extend(ids.iter().map(Option::is_some));
        }
        Known { each, shared }
    }

    /// Forgets the files that have no summary. For each of the others it gives the keys of its
    /// bulky records and of its alias, which only the summary leads to. The grant grows if the
    /// summaries need that.
    async fn other_keys(
        &self,
        ids: &mut [Option<FileId>],
        reach: Reach,
        memory: Reservation,
    ) -> (Vec<[Key; Kind::ALL.len() + 1]>, Reservation) {
        let summaries = Vec::from_iter(ids.iter().flatten().map(keys::summary));
        let sizes = self.cache.sizes(&summaries, reach).await;
        keep_if(ids, sizes.iter().map(Option::is_some));
        let bytes = sizes.iter().flatten().map(|size| match size {
            Size::Decoded(_) => 0,
            Size::Stored(bytes) => bytes * SUMMARY_DECODE_FACTOR,
        });
        let bytes = bytes.sum::<u64>() + LOOK_UP_BYTES_PER_FILE * ids.len() as u64;
        let memory = self.admission.more_work(Some(memory), bytes).await;
        let stored = Vec::from_iter(ids.iter().flatten().copied());
        let summaries = self.get::<_, Record<Summary>>(&stored, keys::summary).await;
        keep_if(ids, summaries.iter().map(Option::is_some));
        let keys = |(id, summary): (&FileId, Arc<Record<Summary>>)| {
            std::array::from_fn(|at| match Kind::ALL.get(at) {
                Some(&kind) => keys::part(kind, id),
                None => keys::alias(&summary.sha256.unwrap_or_default(), id.size),
            })
        };
        let summaries = summaries.into_iter().flatten();
        let keys = ids.iter().flatten().zip(summaries).map(keys).collect();
        (keys, memory)
    }

    /// The records of those files that have all of them, and their alias.
    pub(super) async fn whole(&self, ids: &[FileId]) -> Vec<Option<FileRecords>> {
        let mut files = self.summaries(ids).await;
        self.add_parts(ids, &mut files, |_| Kinds::ALL).await;
        let files = Vec::from_iter(files.into_iter().map(|file| file?.ok()));
        let sha256 = |(file, id): (&Option<FileRecords>, &FileId)| {
            Some((file.as_ref()?.summary.sha256.unwrap_or_default(), id.size))
        };
        let sha256s = Vec::from_iter(files.iter().zip(ids).filter_map(sha256));
        let mut aliases = self.aliases(&sha256s).await.into_iter();
        let aliased = |file: Option<_>| file.filter(|_| aliases.next().flatten().is_some());
        files.into_iter().map(aliased).collect()
    }

    /// Each file's summary, or why it has none; `None` for a file that is not known.
    pub(super) async fn summaries(&self, ids: &[FileId]) -> Vec<Option<Reading>> {
        let summaries = self.get::<_, Record<Summary>>(ids, keys::summary).await;
        let absent = summaries.iter().zip(ids).filter(|(it, _)| it.is_none());
        let absent = Vec::from_iter(absent.map(|(_, id)| *id));
        let mut unsupported = self.get(&absent, keys::unsupported).await.into_iter();
        let mut rejection = || {
            let record: Arc<Unsupported> = unsupported.next()??;
            Some(Err(Rejection {
                member: record.0.clone(),
                ..Rejection::new(FaultKind::UnsupportedFormat, &record.1)
            }))
        };
        let reading = |it: Option<_>| it.map(FileRecords::new).map(Ok).or_else(&mut rejection);
        summaries.into_iter().map(reading).collect()
    }

    /// Adds the wanted records that `files` lack. A file becomes `None` if the cache lacks one too.
    pub(super) async fn add_parts(
        &self,
        ids: &[FileId],
        files: &mut [Option<Reading>],
        wants: impl Fn(&FileSummary) -> Kinds,
    ) {
        let lacking = |file: &Option<Reading>| match file {
            Some(Ok(file)) => file.lacking(wants(&file.summary.file)),
            _ => Kinds::NONE,
        };
        let lacking = &Vec::from_iter(files.iter().map(lacking));
        let wanting = |kind| (0..ids.len()).filter(move |&at| lacking[at].contains(kind));
        let kinds = lacking.iter().copied().fold(Kinds::NONE, Kinds::union);
        let loads = Vec::from_iter(kinds.iter().map(|kind| {
            let ids = wanting(kind).map(|at| ids[at]).collect();
            kind.visit(Load { catalog: self, ids })
        }));
        for (kind, parts) in kinds.iter().zip(join_all(loads).await) {
            for (at, part) in wanting(kind).zip(parts) {
                files[at].take_if(|file| file.as_mut().is_ok_and(|file| !file.add(kind, part)));
            }
        }
    }

    /// Each hash comes with its file's size.
    async fn aliases(&self, sha256s: &[(Hash, u64)]) -> Vec<Option<Arc<Alias>>> {
        self.get(sha256s, |(hash, size)| keys::alias(hash, *size))
            .await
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

/// Forgets each of the files that are left for which `is_kept` gives false.
fn keep_if(ids: &mut [Option<FileId>], mut is_kept: impl Iterator<Item = bool>) {
    for id in ids {
        id.take_if(|_| is_kept.next() != Some(true));
    }
}

/// Looks up one kind of record for some files.
struct Load<'a> {
    catalog: &'a Catalog,
    ids: Vec<FileId>,
}

impl<'a> PartVisitor for Load<'a> {
    type Output = BoxFuture<'a, Vec<Option<Arc<dyn AnyPart>>>>;

    fn visit<P: Part>(self) -> Self::Output {
        Box::pin(async move {
            let key = |id: &FileId| keys::part(P::KIND, id);
            let found = self.catalog.get::<_, Record<Vec<P>>>(&self.ids, key).await;
            found.into_iter().map(|part| Some(part? as _)).collect()
        })
    }
}
