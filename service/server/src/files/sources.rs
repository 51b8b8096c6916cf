//! The files of a request, from how the caller gave them to their records.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;
use subtarget_proto::FaultKind;
use subtarget_proto::v1::module;
use subtarget_readers::{Kinds, Reader};

use super::digest::{Digest, FileId};
use super::file_set::{Files, Wants};
use super::ingest::{Blob, Ingest};
use super::local_file::with_contents;
use super::records::{FileRecords, Reading, Rejection};
use crate::failure::Failure;

pub(crate) enum Source {
    Bytes(Bytes),
    Digest(Digest),
    /// Only a caller in this process can give a path.
    Path(PathBuf),
}

impl Source {
    pub(crate) fn parse(input: usize, source: Option<module::Source>) -> Result<Self, Failure> {
        let parsed = match source {
            Some(module::Source::Content(bytes)) => Ok(Self::Bytes(bytes)),
            Some(module::Source::Text(text)) => Ok(Self::Bytes(text.into())),
            Some(module::Source::Digest(digest)) => Digest::parse(&digest).map(Self::Digest),
            None => Err("a module needs one of content, text and digest"),
        };
        parsed.map_err(|cause| Failure::malformed(input, cause))
    }
}

/// Reads the records of `kinds` without hashing or a store. A path that recurs is read once.
pub(crate) fn read_in_process(
    sources: &[Source],
    kinds: Kinds,
    wants: &impl Wants,
) -> Result<Files, Failure> {
    let (mut distinct, mut positions) = (Vec::new(), Vec::new());
    let mut seen = HashMap::new();
    for (input, source) in sources.iter().enumerate() {
        let position = match source {
            Source::Digest(_) => {
                let cause = "only a server knows files by digest";
                return Err(Failure::malformed(input, cause));
            }
            Source::Path(path) => *seen.entry(path.as_os_str()).or_insert(distinct.len()),
            Source::Bytes(_) => distinct.len(),
        };
        distinct.extend((position == distinct.len()).then_some(source));
        positions.push(position);
    }
    let read = |(reader, buffer): &mut (Reader, Vec<u8>), source: &&Source| {
        let mut read = |bytes: &[u8]| FileRecords::read(reader, bytes, kinds, None);
        match source {
            Source::Path(path) => with_contents(path, buffer, read)
                .map_err(|error| Rejection::new(FaultKind::Unreadable, error))?,
            Source::Bytes(bytes) => read(bytes),
            Source::Digest(_) => unreachable!("digests were refused above"),
        }
    };
    let readings: Vec<Reading> = match &distinct[..] {
        [] => Vec::new(),
        // One file does not repay the start of the threads.
        [only] => vec![read(&mut Default::default(), only)],
        many => many.par_iter().map_init(Default::default, read).collect(),
    };
    let readings = positions.into_iter().map(|at| readings[at].clone());
    Files::new(readings.collect(), wants)
}

/// A request's files on a server, once their identities are known.
#[derive(Default)]
pub(crate) struct Identified {
    pub ids: Vec<FileId>,
    /// How the caller knows each file.
    digests: Vec<Digest>,
    /// The files that came as bytes, each with its position.
    sent: Vec<(usize, FileId, Bytes)>,
}

impl Identified {
    pub(crate) async fn new(sources: Vec<Source>, ingest: &Arc<Ingest>) -> Result<Self, Failure> {
        let size = |source: &Source| match source {
            Source::Bytes(bytes) => bytes.len(),
            Source::Digest(_) | Source::Path(_) => 0,
        };
        let mut files = match sources.iter().map(size).sum() {
            0 => Self::hash(sources),
            bytes => ingest.workers.run(bytes, || Self::hash(sources)).await?,
        };
        let mut ids = ingest.catalog.identify(&files.digests).await;
        if ids.contains(&None) && !files.sent.is_empty() {
            // The unknown digests may be those of files that came with this very request.
            files.learn_sent(ingest).await?;
            ids = ingest.catalog.identify(&files.digests).await;
        }
        files.ids = files.all_found(ids)?;
        Ok(files)
    }

    fn hash(sources: Vec<Source>) -> Self {
        let mut files = Self::default();
        for (input, source) in sources.into_iter().enumerate() {
            files.digests.push(match source {
                Source::Digest(digest) => digest,
                Source::Bytes(bytes) => {
                    let id = FileId::of(&bytes);
                    files.sent.push((input, id, bytes));
                    Digest::Blake3(id)
                }
                Source::Path(_) => unreachable!("a server is given no paths"),
            });
        }
        files
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        let sizes = self.ids.iter().map(|id| id.size);
        sizes.fold(0, u64::saturating_add)
    }

    /// Makes the files that came as bytes known by digest, and returns their readings.
    pub(crate) async fn learn_sent(&self, ingest: &Arc<Ingest>) -> Result<Vec<Reading>, Failure> {
        let ids = Vec::from_iter(self.sent.iter().map(|(_, id, _)| *id));
        let known = ingest.catalog.whole(&ids).await;
        let mut blobs = Vec::new();
        for ((_, id, bytes), known) in self.sent.iter().zip(&known) {
            if known.is_none() {
                blobs.push(Blob::new(Digest::Blake3(*id), bytes.clone()));
            }
        }
        let mut read = match blobs.is_empty() {
            true => Vec::new().into_iter(),
            false => ingest.ingest(blobs).await?.readings.into_iter(),
        };
        let reading = |known: Option<_>| known.map(Ok).or_else(|| read.next());
        Ok(known.into_iter().filter_map(reading).collect())
    }

    /// Loads the wanted records. A file that lacks any of them is missing.
    pub(crate) async fn load(
        &self,
        ingest: &Arc<Ingest>,
        wants: &impl Wants,
    ) -> Result<Files, Failure> {
        // These are held whole, so that eviction cannot make a file that came as bytes go missing.
        let sent = self.learn_sent(ingest).await?;
        let readings = ingest.catalog.readings(&self.ids, |file| wants.of(file));
        let mut readings = readings.await;
        for ((input, ..), reading) in self.sent.iter().zip(sent) {
            readings[*input] = Some(reading);
        }
        Files::new(self.all_found(readings)?, wants)
    }

    fn all_found<T>(&self, found: Vec<Option<T>>) -> Result<Vec<T>, Failure> {
        let absent = (0..found.len()).filter(|&input| found[input].is_none());
        match Failure::missing(absent, |input| self.digests[input].subject()) {
            Some(missing) => Err(missing),
            None => Ok(found.into_iter().flatten().collect()),
        }
    }
}
