//! What the cache holds about a file.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use get_size2::{GetSize, NoTracker};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use subtarget_cache::{Entry, Key, Value};
use subtarget_proto::FaultKind;
use subtarget_readers::{Facts, Kind, Kinds, Part, PartVisitor, ReadError, ReadErrorKind, Reader};
use subtarget_rules::summary::{self, FileSummary};
use subtarget_rules::{Text, text};

use super::digest::{Hash, Hashes};
use super::{alike, keys};
use crate::failure::Failure;

/// A decoded value that knows how much memory it takes.
pub(super) struct Record<T> {
    value: T,
    weight: usize,
}

impl<T: GetSize> Record<T> {
    pub(super) fn new(value: T) -> Self {
        // What is shared counts at each use, as in a response that spells the record out.
        let (heap_bytes, _) = value.get_heap_size_with_tracker(NoTracker::new(true));
        let weight = size_of::<Self>() + heap_bytes;
        Self { value, weight }
    }
}

impl<T> Deref for Record<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: GetSize + Serialize + DeserializeOwned + Send + Sync + 'static> Value for Record<T> {
    fn encode(&self) -> Vec<u8> {
        summary::to_bytes(&self.value)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        summary::from_bytes(bytes).map(Self::new)
    }

    fn weight(&self) -> usize {
        self.weight
    }
}

/// The record that every decision reads.
#[derive(GetSize, Serialize, Deserialize)]
pub(super) struct Summary {
    #[serde(deserialize_with = "alike::deserialize")]
    pub file: Arc<FileSummary>,
    /// This finds the file's alias without hashing it again. It is `None` in process.
    pub sha256: Option<Hash>,
}

/// The BLAKE3 hash of the file that has some SHA-256 hash. It is stored as its 32 bytes.
pub(super) type Alias = Record<Hash>;

/// The record of a file in a format that has no reader: the member at fault, and the cause.
pub(super) type Unsupported = Record<(Option<String>, String)>;

/// A record of any [`Kind`], with an entry for each module of its file.
pub(super) trait AnyPart: Any + Send + Sync {
    fn modules(&self) -> usize;
    fn bytes(&self) -> usize;
    fn entry(self: Arc<Self>, key: Key) -> Entry;
}

impl<P: Part> AnyPart for Record<Vec<P>> {
    fn modules(&self) -> usize {
        self.len()
    }

    fn bytes(&self) -> usize {
        self.weight
    }

    fn entry(self: Arc<Self>, key: Key) -> Entry {
        Entry::new(key, self)
    }
}

struct Take<'a>(&'a mut Facts);

impl PartVisitor for Take<'_> {
    type Output = Arc<dyn AnyPart>;

    fn visit<P: Part>(self) -> Self::Output {
        Arc::new(Record::new(P::take(self.0)))
    }
}

/// Why a file has no records, wherever it stands in a request.
#[derive(Clone, Debug)]
pub(crate) struct Rejection {
    pub(crate) kind: FaultKind,
    /// The bytes were not the file's, so nothing is known of the file itself.
    pub(crate) is_wrong_digest: bool,
    pub(super) member: Option<String>,
    pub(super) cause: String,
}

impl Rejection {
    pub(crate) fn new(kind: FaultKind, cause: impl ToString) -> Self {
        Self {
            kind,
            is_wrong_digest: false,
            member: None,
            cause: cause.to_string(),
        }
    }

    pub(super) fn wrong_digest() -> Self {
        Self {
            is_wrong_digest: true,
            ..Self::new(FaultKind::Damaged, "its bytes do not match its digest")
        }
    }

    /// The file, as the input at position `input`, and the cause.
    pub(super) fn text(&self, input: usize) -> Text {
        let member = self.member.as_deref().map(|member| text!["(", member, ")"]);
        let file = text![Text::input(input), member.unwrap_or_default()];
        text![file, ": ", self.cause.as_str()]
    }

    pub(crate) fn at(&self, input: usize) -> Failure {
        Failure::Faulty(self.kind, Some(input), self.text(input))
    }
}

impl From<ReadError> for Rejection {
    fn from(error: ReadError) -> Self {
        let kind = match error.kind() {
            ReadErrorKind::Unsupported => FaultKind::UnsupportedFormat,
            ReadErrorKind::ThinArchive => FaultKind::ThinArchive,
            ReadErrorKind::Damaged => FaultKind::Damaged,
            ReadErrorKind::OverLimit => FaultKind::TooLarge,
        };
        Self {
            member: error.member().map(str::to_owned),
            ..Self::new(kind, error)
        }
    }
}

/// What became of reading a file.
pub(crate) type Reading = Result<FileRecords, Rejection>;

/// A file's summary, and those of its other records that are at hand.
#[derive(Clone)]
pub(crate) struct FileRecords {
    pub(super) summary: Arc<Record<Summary>>,
    parts: [Option<Arc<dyn AnyPart>>; Kind::ALL.len()],
}

impl FileRecords {
    pub(super) fn new(summary: Arc<Record<Summary>>) -> Self {
        Self {
            summary,
            parts: Default::default(),
        }
    }

    /// Parses a file. This blocks, and nothing else in the crate calls a reader.
    pub(super) fn read(
        reader: &mut Reader,
        bytes: &[u8],
        kinds: Kinds,
        sha256: Option<Hash>,
    ) -> Reading {
        let mut facts = reader.read(bytes, kinds)?;
        let mut parts: [_; _] = Default::default();
        for kind in kinds.iter() {
            parts[kind as usize] = Some(kind.visit(Take(&mut facts)));
        }
        // In process each summary is read once, so to find its like would not repay the search.
        let file = match sha256 {
            Some(_) => alike::share(facts.summary),
            None => Arc::new(facts.summary),
        };
        let summary = Arc::new(Record::new(Summary { file, sha256 }));
        Ok(Self { summary, parts })
    }

    /// Adds a stored record, unless it disagrees with the summary on the number of modules.
    pub(super) fn add(&mut self, kind: Kind, part: Option<Arc<dyn AnyPart>>) -> bool {
        let modules = self.summary.file.modules.len();
        self.parts[kind as usize] = part.filter(|part| part.modules() == modules);
        self.parts[kind as usize].is_some()
    }

    /// Those of `kinds` that are not at hand.
    pub(super) fn lacking(&self, kinds: Kinds) -> Kinds {
        let absent = kinds.iter().filter(|&it| self.parts[it as usize].is_none());
        absent.fold(Kinds::NONE, Kinds::with)
    }

    pub(super) fn keep_only(&mut self, kinds: Kinds) {
        for kind in Kinds::ALL.iter().filter(|kind| !kinds.contains(*kind)) {
            self.parts[kind as usize] = None;
        }
    }

    pub(super) fn part<P: Part>(&self) -> Option<&[P]> {
        let part: &dyn Any = self.parts[P::KIND as usize].as_deref()?;
        Some(part.downcast_ref::<Record<Vec<P>>>()?)
    }

    /// `None` also where anything else holds the record.
    pub(super) fn part_mut<P: Part>(&mut self) -> Option<&mut [P]> {
        let part: &mut dyn Any = Arc::get_mut(self.parts[P::KIND as usize].as_mut()?)?;
        Some(&mut part.downcast_mut::<Record<Vec<P>>>()?.value)
    }

    pub(super) fn weight(&self) -> usize {
        let parts = self.parts.iter().flatten().map(|part| part.bytes());
        self.summary.weight + parts.sum::<usize>()
    }
}

/// Appends the cache entries that make a file known under both of its digests.
pub(super) fn write_entries(reading: &Reading, hashes: &Hashes, out: &mut Vec<Entry>) {
    let id = &hashes.id;
    match reading {
        Ok(records) => {
            out.extend(Kinds::ALL.iter().filter_map(|kind| {
                let part = records.parts[kind as usize].clone()?;
                Some(part.entry(keys::part(kind, id)))
            }));
            out.push(Entry::new(keys::summary(id), records.summary.clone()));
        }
        Err(rejection) if rejection.kind.is_unsupported() => {
            let record = Unsupported::new((rejection.member.clone(), rejection.cause.clone()));
            out.push(Entry::new(keys::unsupported(id), Arc::new(record)));
        }
        Err(_) => return,
    }
    let alias = Arc::new(Alias::new(id.blake3));
    out.push(Entry::new(keys::alias(&hashes.sha256, id.size), alias));
}
