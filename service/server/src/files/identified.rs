//! The files of a request to a server, from their bytes or digests to their records.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::blob::Blob;
use super::catalog::Catalog;
use super::digest::{Digest, FileId};
use super::file_set::{Files, Wants};
use super::ingest::Ingest;
use super::records::Reading;
use super::sources::Source;
use crate::failure::Failure;

/// A request's files on a server, once their identities are known.
#[derive(Default)]
pub(crate) struct Identified {
    pub ids: Vec<FileId>,
    /// How the caller knows each file.
    digests: Vec<Digest>,
    /// The files that came as bytes, in order. They are held whole, so that eviction cannot make
    /// them go missing.
    sent: Vec<(usize, Reading)>,
}

/// A file that came as bytes, with its position.
type Sent = (usize, FileId, Bytes);

impl Identified {
    /// The files that came as bytes are known by digest from now on, whatever becomes of the call.
    pub(crate) async fn new(sources: Vec<Source>, ingest: &Arc<Ingest>) -> Result<Self, Failure> {
        let size = |source: &Source| match source {
            Source::Bytes(bytes) => bytes.len(),
            Source::Digest(_) | Source::Path(_) => 0,
        };
        let (digests, sent) = match sources.iter().map(size).sum() {
            0 => hash(sources),
            bytes => ingest.workers.run(bytes, || hash(sources)).await?,
        };
        let sent = learn(sent, ingest).await?;
        let ids = ingest.catalog.identify(&digests).await;
        check_found(&ids, &digests)?;
        let ids = ids.into_iter().flatten().collect();
        Ok(Self { ids, digests, sent })
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        let sizes = self.ids.iter().map(|id| id.size);
        sizes.fold(0, u64::saturating_add)
    }

    /// Loads the wanted records, of at most `allowance` bytes. A file that lacks any is missing.
    pub(crate) async fn load(
        self,
        catalog: &Catalog,
        wants: &impl Wants,
        allowance: u64,
    ) -> Result<Files, Failure> {
        let (ids, mut allowance) = (&self.ids, Allowance::new(allowance));
        let mut readings = Vec::with_capacity(ids.len());
        while readings.len() < ids.len() {
            let batch = allowance.batch(ids, readings.len());
            readings.extend(catalog.summaries(&ids[batch.clone()]).await);
            allowance.charge(weight(&readings[batch]))?;
        }
        for (input, reading) in self.sent {
            readings[input] = Some(reading);
        }
        // Most links have a new file, and their first call need not load the bulky records.
        check_found(&readings, &self.digests)?;
        let mut done = 0;
        while done < ids.len() {
            let batch = allowance.batch(ids, done);
            done = batch.end;
            let (ids, files) = (&ids[batch.clone()], &mut readings[batch]);
            let before = weight(files);
            catalog.add_parts(ids, files, |file| wants.of(file)).await;
            allowance.charge(weight(files).saturating_sub(before))?;
        }
        check_found(&readings, &self.digests)?;
        Files::new(readings.into_iter().flatten().collect(), wants)
    }
}

/// A request can name one large file many times, so each use counts.
fn weight(readings: &[Option<Reading>]) -> u64 {
    let records = readings.iter().flatten().flatten();
    records.map(|file| file.weight() as u64).sum()
}

/// The bytes of records that a decision may load.
struct Allowance {
    total: u64,
    left: u64,
}

impl Allowance {
    fn new(total: u64) -> Self {
        Self { total, left: total }
    }

    /// The files to load next. Records are rarely larger than their files, so a batch cannot
    /// overshoot by much.
    fn batch(&self, ids: &[FileId], start: usize) -> Range<usize> {
        let mut room = self.left.max(self.total / 4);
        let fits = |id: &&FileId| room.checked_sub(id.size).map(|now| room = now).is_some();
        start..start + ids[start..].iter().take_while(fits).count().max(1)
    }

    fn charge(&mut self, bytes: u64) -> Result<(), Failure> {
        let cause = "the records of the request's files do not fit in memory (--max-memory)";
        let left = self.left.checked_sub(bytes);
        self.left = left.ok_or_else(|| Failure::OverLimit(cause.into()))?;
        Ok(())
    }
}

fn hash(sources: Vec<Source>) -> (Vec<Digest>, Vec<Sent>) {
    let mut sent = Vec::new();
    let digest = |(input, source)| match source {
        Source::Digest(digest) => digest,
        Source::Bytes(bytes) => {
            let id = FileId::of(&bytes);
            sent.push((input, id, bytes));
            Digest::Blake3(id)
        }
        Source::Path(_) => unreachable!("a server is given no paths"),
    };
    (sources.into_iter().enumerate().map(digest).collect(), sent)
}

/// The records of each file: from the cache if it has them all, and otherwise from the bytes.
async fn learn(sent: Vec<Sent>, ingest: &Arc<Ingest>) -> Result<Vec<(usize, Reading)>, Failure> {
    let mut readings: Vec<Option<Reading>> = vec![None; sent.len()];
    // A file that another caller stores meanwhile takes a second round, and one that is evicted
    // again at once takes a third.
    for _ in 0..3 {
        let pending = Vec::from_iter((0..sent.len()).filter(|&at| readings[at].is_none()));
        if pending.is_empty() {
            break;
        }
        let ids = Vec::from_iter(pending.iter().map(|&at| sent[at].1));
        let (mut unknown, mut blobs) = (Vec::new(), Vec::new());
        for (at, records) in pending.into_iter().zip(ingest.catalog.whole(&ids).await) {
            if records.is_none() {
                unknown.push(at);
                blobs.push(Blob::new(Digest::Blake3(sent[at].1), sent[at].2.clone()));
            }
            readings[at] = records.map(Ok);
        }
        for (at, outcome) in unknown
            .into_iter()
            .zip(ingest.ingest(blobs).await?.outcomes)
        {
            readings[at] = outcome.transpose();
        }
    }
    let inputs = sent.iter().map(|(input, ..)| *input);
    let learnt = inputs.zip(readings).map(|(input, it)| Some((input, it?)));
    let churning = Failure::Busy("the cache is evicting too fast (--max-memory)");
    learnt.collect::<Option<_>>().ok_or(churning)
}

fn check_found<T>(found: &[Option<T>], digests: &[Digest]) -> Result<(), Failure> {
    let absent = (0..found.len()).filter(|&input| found[input].is_none());
    Failure::missing(absent, |input| digests[input].subject()).map_or(Ok(()), Err)
}
