//! What the cache holds about a file.

use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use subtarget_cache::{Entry, Key, Value};
use subtarget_readers::{Facts, Kinds};
use subtarget_rules::summary::{self, FileSummary, FunctionTable, Interfaces, SymbolTable};

use crate::alike;
use crate::digest::{FileId, Hash, Hashes};
use crate::footprint::Footprint;
use crate::keys::{self, Kind};

/// A decoded value that knows how much memory it takes.
pub(crate) struct Record<T> {
    value: T,
    footprint: usize,
}

impl<T: Footprint> Record<T> {
    fn new(value: T) -> Self {
        Self {
            footprint: size_of::<Self>() + value.heap_bytes(),
            value,
        }
    }
}

impl<T> Deref for Record<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Value for Record<T>
where
    T: Footprint + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    fn encode(&self) -> Vec<u8> {
        summary::to_bytes(&self.value)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        summary::from_bytes(bytes).map(Self::new)
    }

    fn weight(&self) -> usize {
        self.footprint
    }
}

/// The record that every decision reads.
#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    #[serde(deserialize_with = "alike::deserialize")]
    pub file: Arc<FileSummary>,
    /// Saves hashing a known file again to find its alias. `None` where nothing is stored.
    pub sha256: Option<Hash>,
}

impl Footprint for Summary {
    fn heap_bytes(&self) -> usize {
        self.file.modules.heap_bytes()
    }
}

/// The BLAKE3 hash of the file that has some SHA-256 hash.
pub(crate) struct Alias(pub Hash);

impl Value for Alias {
    fn encode(&self) -> Vec<u8> {
        self.0.to_vec()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    fn weight(&self) -> usize {
        size_of::<Self>()
    }
}

/// One `P` for each module of a file.
pub(crate) type PerModule<P> = Arc<Record<Vec<P>>>;

/// A bulky kind of record, which only some decisions load.
pub(crate) trait Part:
    Footprint + Serialize + DeserializeOwned + Send + Sync + 'static
{
    const KIND: Kind;

    fn of(records: &FileRecords) -> Option<&PerModule<Self>>;
}

impl Part for FunctionTable {
    const KIND: Kind = Kind::Functions;

    fn of(records: &FileRecords) -> Option<&PerModule<Self>> {
        records.functions.as_ref()
    }
}

impl Part for SymbolTable {
    const KIND: Kind = Kind::Symbols;

    fn of(records: &FileRecords) -> Option<&PerModule<Self>> {
        records.symbols.as_ref()
    }
}

impl Part for Interfaces {
    const KIND: Kind = Kind::Interfaces;

    fn of(records: &FileRecords) -> Option<&PerModule<Self>> {
        records.interfaces.as_ref()
    }
}

/// A file's summary, and those of its other records that are at hand.
#[derive(Clone)]
pub(crate) struct FileRecords {
    pub summary: Arc<Record<Summary>>,
    functions: Option<PerModule<FunctionTable>>,
    symbols: Option<PerModule<SymbolTable>>,
    interfaces: Option<PerModule<Interfaces>>,
}

impl FileRecords {
    /// `facts` is what a reader gave for `parts`.
    pub(crate) fn read(facts: Facts, parts: Kinds, sha256: Option<Hash>) -> Self {
        fn keep<T: Footprint>(value: T) -> Arc<Record<T>> {
            Arc::new(Record::new(value))
        }
        Self {
            summary: keep(Summary {
                file: match sha256 {
                    Some(_) => alike::share(facts.summary),
                    None => Arc::new(facts.summary),
                },
                sha256,
            }),
            functions: parts
                .contains(subtarget_readers::Kind::Functions)
                .then(|| keep(facts.functions)),
            symbols: parts
                .contains(subtarget_readers::Kind::Symbols)
                .then(|| keep(facts.symbols)),
            interfaces: parts
                .contains(subtarget_readers::Kind::Interfaces)
                .then(|| keep(facts.interfaces)),
        }
    }

    pub(crate) fn summary_only(summary: Arc<Record<Summary>>) -> Self {
        Self {
            summary,
            functions: None,
            symbols: None,
            interfaces: None,
        }
    }

    /// `None` unless the records agree on the number of modules.
    pub(crate) fn whole(
        summary: Arc<Record<Summary>>,
        functions: PerModule<FunctionTable>,
        symbols: PerModule<SymbolTable>,
        interfaces: PerModule<Interfaces>,
    ) -> Option<Self> {
        let agree =
            [functions.len(), symbols.len(), interfaces.len()] == [summary.file.modules.len(); 3];
        agree.then_some(Self {
            summary,
            functions: Some(functions),
            symbols: Some(symbols),
            interfaces: Some(interfaces),
        })
    }

    /// The cache entries that make the file known under both of its digests.
    pub(crate) fn entries(&self, hashes: &Hashes) -> impl Iterator<Item = Entry> + use<> {
        let id = &hashes.id;
        let alias = Entry::new(
            keys::alias(&hashes.sha256, id.size),
            Arc::new(Alias(id.blake3)),
        );
        let summary = Entry::new(keys::record(Kind::Summary, id), self.summary.clone());
        let parts = [
            self.entry::<FunctionTable>(id),
            self.entry::<SymbolTable>(id),
            self.entry::<Interfaces>(id),
        ];
        parts.into_iter().flatten().chain([summary, alias])
    }

    fn entry<P: Part>(&self, id: &FileId) -> Option<Entry> {
        Some(Entry::new(keys::record(P::KIND, id), P::of(self)?.clone()))
    }

    /// The keys of all of a file's records.
    pub(crate) fn keys(id: &FileId) -> [Key; 4] {
        [
            Kind::Summary,
            Kind::Functions,
            Kind::Symbols,
            Kind::Interfaces,
        ]
        .map(|kind| keys::record(kind, id))
    }
}
