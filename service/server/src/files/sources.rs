//! How a caller gives its files, and their reading in process.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use rayon::prelude::*;
use subtarget_proto::FaultKind;
use subtarget_proto::v1::module;
use subtarget_readers::{Kind, Kinds, Reader};
use subtarget_rules::summary::{FileSummary, SymbolTable, Symbols};

use super::code::FileCode;
use super::digest::Digest;
use super::file_set::{Files, Wants};
use super::local_file::{Access, with_contents};
use super::records::{FileRecords, Reading, Rejection};
use crate::failure::Failure;

/// Sharing names costs a look-up for each symbol, which only a link of this many files repays.
const FILES_THAT_SHARE_NAMES: usize = 2048;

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
    // A used parser is faster, and rayon's own state lasts for only a few files.
    let idle = Mutex::<Vec<Box<(Parser, Vec<u8>)>>>::default();
    let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
    let read = |source: &&Source| {
        let new = || Box::new((Parser::new(wants), Vec::new()));
        let mut state = idle().pop().unwrap_or_else(new);
        let (parser, buffer) = &mut *state;
        let mut read = |bytes: &[u8], access| parser.read(bytes, access, wants);
        let reading = match source {
            Source::Path(path) => with_contents(path, buffer, read)
                .unwrap_or_else(|error| Err(Rejection::new(FaultKind::Unreadable, error))),
            Source::Bytes(bytes) => read(bytes, Access::Once),
            Source::Digest(_) => unreachable!("digests were refused above"),
        };
        idle().push(state);
        reading
    };
    let mut readings = Vec::with_capacity(distinct.len());
    for batch in distinct.chunks(FILES_THAT_SHARE_NAMES) {
        let start = readings.len();
        match repays_threads(batch) {
            true => readings.par_extend(batch.par_iter().map(read)),
            false => readings.extend(batch.iter().map(read)),
        }
        if batch.len() == FILES_THAT_SHARE_NAMES {
            share_names(&mut readings[start..]);
        }
    }
    let readings = positions.into_iter().map(|at| readings[at].clone());
    let mut files = Files::new(readings.collect(), wants)?;
    for (code, source) in files.code.iter_mut().zip(sources) {
        if let Source::Path(path) = source {
            *code = FileCode::at(path);
        }
    }
    Ok(files)
}

/// Starting the threads, each with its own heap, costs as much as reading some megabytes.
fn repays_threads(sources: &[&Source]) -> bool {
    const FEWEST_FILES: usize = 128;
    const FEWEST_BYTES: u64 = 16 << 20;
    if sources.len() >= FEWEST_FILES {
        return true;
    }
    let size = |source: &&Source| match source {
        Source::Bytes(bytes) => bytes.len() as u64,
        Source::Path(path) => path.metadata().map_or(0, |it| it.len()),
        Source::Digest(_) => 0,
    };
    let mut sizes = Vec::from_iter(sources.iter().map(size));
    sizes.sort_unstable();
    // One thread reads the largest file in any case.
    sizes.pop();
    sizes.into_iter().fold(0, u64::saturating_add) >= FEWEST_BYTES
}

fn share_names(readings: &mut [Reading]) {
    let files = readings.iter_mut().flatten();
    let modules = files.filter_map(FileRecords::part_mut::<Symbols>).flatten();
    SymbolTable::share_names(modules.map(|symbols| &mut symbols.table).collect());
}

/// Parses no more of a file than the question wants. That depends on the file's summary, so it
/// guesses from the files before, and parses again where it guessed too little.
struct Parser {
    reader: Reader,
    guess: Kinds,
}

impl Parser {
    /// The first guess is what the question wants of any file, and the cheap table of functions.
    fn new(wants: &impl Wants) -> Self {
        Self {
            reader: Reader::default(),
            guess: wants.of(&FileSummary::default()).with(Kind::Functions),
        }
    }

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
