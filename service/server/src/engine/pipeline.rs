//! The steps that a question takes both on a server and in process.

use std::path::PathBuf;

use subtarget_readers::Kinds;
use subtarget_rules::Toolchain;
use subtarget_rules::summary::FileSummary;
use tonic::Status;

use super::question::{Context, Question};
use crate::config::Limits;
use crate::failure::Failure;
use crate::files::{Files, Source, Wants};

/// A request without the names and sources of its files, which is all that a cache key may hold.
pub(super) struct Asked<Q> {
    pub request: Q,
    pub toolchain: Toolchain,
}

impl<Q: Question> Asked<Q> {
    /// Also returns the files' names and sources. The nth module without a source is `paths[n]`.
    pub(super) fn detach(
        mut request: Q,
        paths: &[PathBuf],
    ) -> Result<(Self, Vec<String>, Vec<Source>), Status> {
        let modules = request.modules_mut().into_iter().map(std::mem::take);
        let (names, sources): (Vec<_>, Vec<_>) = modules.map(|it| (it.name, it.source)).unzip();
        let mut paths = paths.iter();
        let locate = |(input, source)| match source {
            None if let Some(path) = paths.next() => Ok(Source::Path(path.clone())),
            source => Source::parse(input, source),
        };
        let parse = || {
            let toolchain = request.take_toolchain().parse()?;
            let sources = sources.into_iter().enumerate().map(locate);
            Ok((toolchain, sources.collect::<Result<_, Failure>>()?))
        };
        let (toolchain, sources) = parse().map_err(|failure: Failure| failure.naming(&names))?;
        Ok((Self { request, toolchain }, names, sources))
    }

    /// The response, with its texts as templates. This blocks, and does no I/O.
    pub(super) fn decide(&self, files: &Files, limits: &Limits) -> Result<Q::Response, Failure> {
        if files.module_count() > limits.max_entries {
            let what = "modules, archive members included";
            return Err(Failure::too_many(what, limits.max_entries));
        }
        self.request.decide(&Context {
            toolchain: self.toolchain,
            files,
            limits,
        })
    }
}

impl<Q: Question> Wants for Asked<Q> {
    fn of(&self, file: &FileSummary) -> Kinds {
        self.request.wants(file)
    }

    fn takes_unsupported(&self) -> bool {
        self.request.takes_unsupported()
    }
}
