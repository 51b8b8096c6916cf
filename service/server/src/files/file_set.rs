//! The files of one request, as a decision sees them: all in memory.

use std::sync::Arc;

use subtarget_cache::Value;
use subtarget_readers::{Kinds, Part};
use subtarget_rules::Text;
use subtarget_rules::summary::{FileSummary, Module};

use super::code::FileCode;
use super::records::{FileRecords, Reading, Record, Rejection, Summary};
use crate::failure::Failure;

/// What a question needs of its files.
pub(crate) trait Wants: Sync {
    /// The records that it reads of a file with this summary.
    fn of(&self, file: &FileSummary) -> Kinds;

    /// Whether a file of an unsupported format is the question's to report, rather than a failure.
    fn takes_unsupported(&self) -> bool;
}

pub(crate) struct Files {
    records: Vec<FileRecords>,
    pub(super) code: Vec<FileCode>,
    unsupported: Vec<(usize, Rejection)>,
}

impl Files {
    /// Each reading must hold the wanted records. It is left with no others, so that a decision
    /// sees the same from every source.
    pub(super) fn new(readings: Vec<Reading>, wants: &impl Wants) -> Result<Self, Failure> {
        let (mut records, mut unsupported) = (Vec::with_capacity(readings.len()), Vec::new());
        for (input, reading) in readings.into_iter().enumerate() {
            records.push(match reading {
                Ok(mut file) => {
                    file.keep_only(wants.of(&file.summary.file));
                    file
                }
                Err(rejection) if rejection.kind.is_unsupported() => {
                    unsupported.push((input, rejection));
                    let file = Arc::default();
                    FileRecords::new(Arc::new(Record::new(Summary { file, sha256: None })))
                }
                Err(rejection) => return Err(rejection.at(input)),
            });
        }
        match unsupported.first() {
            Some((input, rejection)) if !wants.takes_unsupported() => Err(rejection.at(*input)),
            _ => Ok(Self {
                code: records.iter().map(|_| FileCode::default()).collect(),
                records,
                unsupported,
            }),
        }
    }

    /// The positions of all inputs.
    pub(crate) fn inputs(&self) -> std::ops::Range<usize> {
        0..self.records.len()
    }

    /// The inputs of a format that has no reader, each with the text `FILE(MEMBER): CAUSE`. Their
    /// summaries have no modules.
    pub(crate) fn unsupported(&self) -> impl Iterator<Item = (usize, Text)> {
        let unsupported = self.unsupported.iter();
        unsupported.map(|(input, rejection)| (*input, rejection.text(*input)))
    }

    pub(crate) fn summary(&self, input: usize) -> &FileSummary {
        &self.records[input].summary.file
    }

    pub(crate) fn summaries(&self) -> Vec<&FileSummary> {
        self.inputs().map(|input| self.summary(input)).collect()
    }

    /// An input's `P` for each [`Module::index`]; empty if the question did not want them.
    pub(crate) fn get<P: Part>(&self, input: usize) -> &[P] {
        self.records[input].part().unwrap_or_default()
    }

    /// Every plain file and archive member, in order.
    pub(crate) fn modules(&self) -> Vec<Module<'_>> {
        self.inputs()
            .flat_map(|input| self.summary(input).modules_at(input))
            .collect()
    }

    pub(crate) fn module_count(&self) -> usize {
        self.inputs()
            .map(|input| self.summary(input).modules.len())
            .sum()
    }

    /// About how many bytes the summaries would take if spelled out.
    pub(crate) fn summary_bytes(&self) -> usize {
        self.records.iter().map(|file| file.summary.weight()).sum()
    }

    /// The bytes of all records. A request can name one file many times, and each use counts.
    pub(crate) fn record_bytes(&self) -> usize {
        self.records.iter().map(FileRecords::weight).sum()
    }
}
