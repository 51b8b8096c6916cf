//! What the search for a link's files needs to know of those that are only digests.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use subtarget_link::{SharedLibrary, StandIns};
use subtarget_proto::v1::InspectModulesRequest;

use super::options::Options;
use crate::digest_list::DigestList;
use crate::failure::{Cause, Failure, Result};
use crate::input;
use crate::query::Backend;

pub(super) struct Digests<'a> {
    options: &'a Options,
    list: &'a DigestList,
    inquiry: RefCell<Inquiry>,
}

#[derive(Default)]
struct Inquiry {
    /// Made at the first question, which most links never have.
    backend: Option<Backend>,
    libraries: HashMap<PathBuf, Option<SharedLibrary>>,
    failure: Option<Failure>,
}

impl<'a> Digests<'a> {
    pub(super) fn new(options: &'a Options) -> Result<Self> {
        Ok(Self {
            options,
            list: options.query.digests.list()?,
            inquiry: RefCell::default(),
        })
    }

    /// Fails if the server could not say what is behind a library, so that the link is not whole.
    pub(super) fn finish(self) -> Result<()> {
        self.inquiry.into_inner().failure.map_or(Ok(()), Err)
    }
}

impl Inquiry {
    fn ask(&mut self, options: &Options, path: &Path) -> Result<Option<SharedLibrary>> {
        let backend = match &mut self.backend {
            Some(backend) => backend,
            none => none.insert(options.backend()?),
        };
        let request = |modules| InspectModulesRequest { modules };
        let mut modules = match backend.ask_about(&[path.into()], request) {
            // The link's own question meets this too, and says what follows from it.
            Err(failure) if matches!(failure.cause, Cause::Input(_)) => return Ok(None),
            response => response?.modules,
        };
        let dynamic = modules.pop().and_then(|module| module.dynamic);
        Ok(dynamic.map(|dynamic| SharedLibrary {
            soname: (!dynamic.soname.is_empty()).then(|| dynamic.soname.into()),
            needed: dynamic.needed.into_iter().map(Into::into).collect(),
            run_path: dynamic.run_path.into(),
        }))
    }
}

impl StandIns for Digests<'_> {
    fn has(&self, path: &Path) -> bool {
        input::stands_in(path) || self.list.has(path)
    }

    /// Objects and archives are too many to ask about, so they are known by their names.
    fn shared_library(&self, path: &Path) -> Option<SharedLibrary> {
        let suffix = path.extension().and_then(|suffix| suffix.to_str());
        if matches!(
            suffix,
            Some("o" | "a" | "obj" | "lo" | "rlib" | "bc" | "ll")
        ) {
            return None;
        }
        self.list.digest(path)?;
        let inquiry = &mut *self.inquiry.borrow_mut();
        if !inquiry.libraries.contains_key(path) && inquiry.failure.is_none() {
            match inquiry.ask(self.options, path) {
                Ok(library) => drop(inquiry.libraries.insert(path.to_owned(), library)),
                Err(failure) => inquiry.failure = Some(failure),
            }
        }
        inquiry.libraries.get(path)?.clone()
    }

    fn thin_archive(&self, path: &Path) -> Option<&[PathBuf]> {
        self.list.thin_archive(path)
    }
}
