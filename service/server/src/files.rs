//! The files of one request, as a decision sees them.

use std::cell::Cell;

use subtarget_cache::Value;
use subtarget_rules::summary::{FileSummary, Module};
use subtarget_rules::text;
use tokio::runtime::Handle;

use crate::catalog::Catalog;
use crate::digest::{Digest, FileId};
use crate::failure::Failure;
use crate::records::{FileRecords, Part, PerModule};

/// Where the records that are not at hand can be had.
pub(crate) struct Backing {
    pub catalog: Catalog,
    pub runtime: Handle,
    /// For each input: its identifier, and the digest under which to report it missing.
    pub inputs: Vec<(FileId, Digest)>,
    /// Bytes of records that the decision may still load. A request can name one huge file a
    /// hundred thousand times, so each use counts.
    pub allowance: Cell<usize>,
}

impl Backing {
    fn charge(&self, bytes: usize) -> Result<(), Failure> {
        let cause = "the summaries of the request's files do not fit in memory (--max-memory)";
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance
            .set(left.ok_or_else(|| Failure::OverLimit(text![cause]))?);
        Ok(())
    }
}

pub(crate) struct Files {
    records: Vec<FileRecords>,
    backing: Option<Backing>,
}

impl Files {
    /// Files that were just read, with every part that the decision will ask for.
    pub(crate) fn at_hand(records: Vec<FileRecords>) -> Self {
        Self {
            records,
            backing: None,
        }
    }

    pub(crate) fn backed(records: Vec<FileRecords>, backing: Backing) -> Result<Self, Failure> {
        records
            .iter()
            .try_for_each(|file| backing.charge(file.summary.weight()))?;
        Ok(Self {
            records,
            backing: Some(backing),
        })
    }

    /// The positions of all inputs.
    pub(crate) fn inputs(&self) -> std::ops::Range<usize> {
        0..self.records.len()
    }

    pub(crate) fn summary(&self, input: usize) -> &FileSummary {
        &self.records[input].summary.file
    }

    /// Every plain file and archive member, in order.
    pub(crate) fn modules(&self) -> Vec<Module<'_>> {
        self.inputs()
            .flat_map(|input| self.summary(input).modules_at(input))
            .collect()
    }

    pub(crate) fn summaries(&self) -> Vec<&FileSummary> {
        self.inputs().map(|input| self.summary(input)).collect()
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

    /// The `P` records of `inputs`, in their order; index each by [`Module::index`].
    ///
    /// It may block on the cache, so ask once, for all the inputs that are needed.
    pub(crate) fn load<P: Part>(
        &self,
        inputs: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<PerModule<P>>, Failure> {
        let mut loaded: Vec<_> = inputs
            .into_iter()
            .map(|input| (input, P::of(&self.records[input]).cloned()))
            .collect();
        if let Some(backing) = &self.backing {
            self.fetch(backing, &mut loaded)?;
        }
        let records = loaded
            .into_iter()
            .map(|(_, record)| record)
            .collect::<Option<_>>();
        records.ok_or_else(|| {
            Failure::Internal("a decision asked for records that were not read".into())
        })
    }

    fn fetch<P: Part>(
        &self,
        backing: &Backing,
        loaded: &mut [(usize, Option<PerModule<P>>)],
    ) -> Result<(), Failure> {
        let absent: Vec<_> = loaded
            .iter_mut()
            .filter(|(_, record)| record.is_none())
            .collect();
        let ids: Vec<FileId> = absent
            .iter()
            .map(|(input, _)| backing.inputs[*input].0)
            .collect();
        let fetched = backing.runtime.block_on(backing.catalog.parts::<P>(&ids));
        let mut missing = Vec::new();
        for ((input, slot), record) in absent.into_iter().zip(fetched) {
            *slot = record.filter(|record| record.len() == self.summary(*input).modules.len());
            if slot.is_none() {
                missing.push((*input, backing.inputs[*input].1));
            }
        }
        if !missing.is_empty() {
            return Err(Failure::Missing(missing));
        }
        let mut records = loaded.iter().filter_map(|(_, record)| record.as_ref());
        records.try_for_each(|record| backing.charge(record.weight()))
    }
}
