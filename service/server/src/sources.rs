//! The files of a request, from how the caller sent them to their records.

use std::cell::Cell;

use bytes::Bytes;
use subtarget_proto::v1::{self, module};
use tokio::runtime::Handle;

use crate::Limits;
use crate::catalog::{Catalog, Content};
use crate::digest::{Digest, FileId};
use crate::failure::Failure;
use crate::files::{Backing, Files};
use crate::records::FileRecords;
use crate::workers::Workers;

pub(crate) enum Source {
    Bytes(Bytes),
    Digest(Digest),
}

/// Takes the names and sources out of a request's modules, leaving what a cache key may hold.
pub(crate) fn detach(modules: Vec<&mut v1::Module>) -> (Vec<String>, Vec<Option<module::Source>>) {
    let taken = modules.into_iter().map(std::mem::take);
    taken.map(|module| (module.name, module.source)).unzip()
}

impl Source {
    pub(crate) fn parse(input: usize, source: Option<module::Source>) -> Result<Self, Failure> {
        let parsed = match source {
            Some(module::Source::Content(bytes)) => Ok(Self::Bytes(bytes)),
            Some(module::Source::Text(text)) => Ok(Self::Bytes(text.into())),
            Some(module::Source::Digest(digest)) => Digest::parse(&digest).map(Self::Digest),
            None => Err("a module needs one of content, text and digest"),
        };
        parsed.map_err(|cause| Failure::in_file(input, cause))
    }
}

/// A request's files, once their identifiers are known.
#[derive(Default)]
pub(crate) struct Sources {
    pub ids: Vec<FileId>,
    /// How the caller knows each file.
    digests: Vec<Digest>,
    contents: Vec<Content>,
}

impl Sources {
    pub(crate) async fn identify(
        sources: Vec<Option<module::Source>>,
        catalog: &Catalog,
        workers: &Workers,
    ) -> Result<Self, Failure> {
        let numbered = sources.into_iter().enumerate();
        let sources = numbered.map(|(input, source)| Source::parse(input, source));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        let size = |source: &Source| match source {
            Source::Bytes(bytes) => bytes.len(),
            Source::Digest(_) => 0,
        };
        let (digests, contents) = match sources.iter().map(size).sum() {
            0 => hash(sources),
            bytes => workers.run(bytes, || hash(sources)).await?,
        };
        let mut ids = catalog.identify(&digests).await;
        if ids.contains(&None) && !contents.is_empty() {
            // Whatever becomes of the call, its contents are now known; they may be those missing.
            catalog.learn(&contents).await?;
            ids = catalog.identify(&digests).await;
        }
        Ok(Self {
            ids: all_found(ids, &digests)?,
            digests,
            contents,
        })
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        self.ids
            .iter()
            .fold(0, |sum, id| sum.saturating_add(id.size))
    }

    /// Makes sure that the files that came as bytes can be named by digest from now on.
    pub(crate) async fn keep_known(&self, catalog: &Catalog) -> Result<(), Failure> {
        catalog.learn(&self.contents).await.map(drop)
    }

    /// Loads the summaries. `allowance` bounds the bytes of records that a decision may use.
    pub(crate) async fn open(
        &self,
        catalog: &Catalog,
        limits: &Limits,
        allowance: usize,
    ) -> Result<Files, Failure> {
        // These are held whole, so that eviction cannot make a file that came as bytes go missing.
        let sent = catalog.learn(&self.contents).await?;
        let summaries = catalog.summaries(&self.ids).await.into_iter();
        let mut records: Vec<_> = summaries
            .map(|found| found.map(FileRecords::summary_only))
            .collect();
        for (content, sent) in self.contents.iter().zip(sent) {
            records[content.input] = Some(sent);
        }
        let backing = Backing {
            catalog: catalog.clone(),
            runtime: Handle::current(),
            inputs: self
                .ids
                .iter()
                .copied()
                .zip(self.digests.iter().copied())
                .collect(),
            allowance: Cell::new(allowance),
        };
        let files = Files::backed(all_found(records, &self.digests)?, backing)?;
        if files.module_count() > limits.max_entries {
            return Err(Failure::too_many(
                "modules, archive members included",
                limits.max_entries,
            ));
        }
        Ok(files)
    }
}

fn hash(sources: Vec<Source>) -> (Vec<Digest>, Vec<Content>) {
    let mut contents = Vec::new();
    let digest = |(input, source)| match source {
        Source::Digest(digest) => digest,
        Source::Bytes(bytes) => {
            let id = FileId::of(&bytes);
            contents.push(Content { input, id, bytes });
            Digest::Blake3(id)
        }
    };
    (
        sources.into_iter().enumerate().map(digest).collect(),
        contents,
    )
}

fn all_found<T>(found: Vec<Option<T>>, digests: &[Digest]) -> Result<Vec<T>, Failure> {
    let absent = found
        .iter()
        .enumerate()
        .filter(|(_, found)| found.is_none());
    let missing: Vec<_> = absent.map(|(input, _)| (input, digests[input])).collect();
    if missing.is_empty() {
        Ok(found.into_iter().flatten().collect())
    } else {
        Err(Failure::Missing(missing))
    }
}
