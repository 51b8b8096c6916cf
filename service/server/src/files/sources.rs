//! The files of a request, from how the caller gave them to their records.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;
use subtarget_proto::FaultKind;
use subtarget_proto::v1::module;
use subtarget_readers::{Kind, Kinds, Reader};

use super::blob::Blob;
use super::catalog::Catalog;
use super::code::FileCode;
use super::digest::{Digest, FileId};
use super::file_set::{Files, Wants};
use super::ingest::Ingest;
use super::local_file::{Access, with_contents};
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

/// Reads the wanted records without hashing or a store. A path that recurs is read once.
pub(crate) fn read_in_process(sources: &[Source], wants: &impl Wants) -> Result<Files, Failure> {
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
    let read = |(parser, buffer): &mut (Parser, Vec<u8>), source: &&Source| {
        let mut read = |bytes: &[u8], access| parser.read(bytes, access, wants);
        match source {
            Source::Path(path) => with_contents(path, buffer, read)
                .map_err(|error| Rejection::new(FaultKind::Unreadable, error))?,
            Source::Bytes(bytes) => read(bytes, Access::Once),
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
    let mut files = Files::new(readings.collect(), wants)?;
    for (code, source) in files.code.iter_mut().zip(sources) {
        if let Source::Path(path) = source {
            *code = FileCode::at(path);
        }
    }
    Ok(files)
}

/// Parses no more of a file than the question wants. That depends on the file's summary, so it
/// guesses from the files before, and parses again where it guessed too little.
#[derive(Default)]
struct Parser {
    reader: Reader,
    guess: Kinds,
}

impl Parser {
    fn read(&mut self, bytes: &[u8], access: Access, wants: &impl Wants) -> Reading {
        // The code of a file that can be opened again is read on demand.
        let at_once = |kinds: Kinds| match access {
            Access::Repeatable => kinds.without(Kind::Code),
            Access::Once => kinds,
        };
        let mut read = |kinds| FileRecords::read(&mut self.reader, bytes, kinds, None);
        let (first, parsed) = match read(at_once(self.guess)) {
            Ok(records) => (records, at_once(self.guess)),
            // Damage in a part that is not wanted must not depend on the files before.
            Err(_) => (read(Kinds::NONE)?, Kinds::NONE),
        };
        let wanted = at_once(wants.of(&first.summary.file));
        self.guess = self.guess.union(wanted);
        if parsed.union(wanted) == parsed {
            Ok(first)
        } else {
            read(wanted)
        }
    }
}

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
        let ids = all_found(ingest.catalog.identify(&digests).await, &digests)?;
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
        let (mut readings, mut loaded) = (Vec::with_capacity(self.ids.len()), 0);
        let mut sent = self.sent.into_iter().peekable();
        while let rest @ [_, ..] = &self.ids[readings.len()..] {
            // Records are rarely larger than their files, so a batch cannot overshoot by much.
            let mut left = (allowance - loaded).max(allowance / 4);
            let fits = |id: &&FileId| left.checked_sub(id.size).map(|now| left = now).is_some();
            let batch = &rest[..rest.iter().take_while(fits).count().max(1)];
            for stored in catalog.readings(batch, |file| wants.of(file)).await {
                let sent = sent.next_if(|(input, _)| *input == readings.len());
                let reading = sent.map(|(_, reading)| reading).or(stored);
                // A request can name one large file many times, so each use counts.
                let records = reading.iter().flatten();
                loaded += records.map(|it| it.weight() as u64).sum::<u64>();
                readings.push(reading);
            }
            if loaded > allowance {
                let cause =
                    "the records of the request's files do not fit in memory (--max-memory)";
                return Err(Failure::OverLimit(cause.into()));
            }
        }
        Files::new(all_found(readings, &self.digests)?, wants)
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

fn all_found<T>(found: Vec<Option<T>>, digests: &[Digest]) -> Result<Vec<T>, Failure> {
    let absent = (0..found.len()).filter(|&input| found[input].is_none());
    match Failure::missing(absent, |input| digests[input].subject()) {
        Some(missing) => Err(missing),
        None => Ok(found.into_iter().flatten().collect()),
    }
}
