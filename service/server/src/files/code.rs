//! The code records of a request's files, each part of which is made or decoded on first use.
//!
//! A server has them whole. In process, reading every instruction would cost more than the link,
//! so a file is opened again for just the members, and the depth, that the decision asks for.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use subtarget_readers::{CodeParts, Depth, module_ranges, read_code};
use subtarget_rules::summary::{CodeRecord, CodeSource, Module, Paths, Startup, Survey, Unread};

use super::file_set::Files;
use super::local_file::with_contents;

#[derive(Default)]
pub(super) struct FileCode {
    /// In process, where the file can be read again.
    path: Option<PathBuf>,
    ranges: OnceLock<Vec<Range<usize>>>,
    slots: OnceLock<Vec<Slot>>,
}

#[derive(Default)]
struct Slot {
    surveyed: OnceLock<CodeParts>,
    paths: OnceLock<Paths>,
}

impl FileCode {
    pub(super) fn at(path: &Path) -> Self {
        Self {
            path: Some(path.to_owned()),
            ..Self::default()
        }
    }

    /// The parts of the modules at `indices`. A file that has gone or changed is unread.
    fn read(&self, indices: &[usize], depth: Depth) -> Vec<CodeParts> {
        let unread = || CodeParts {
            survey: Survey {
                unread: Some(Unread::Module),
                ..Survey::default()
            },
            ..CodeParts::default()
        };
        let read_all = |bytes: &[u8]| {
            let ranges = (self.ranges).get_or_init(|| module_ranges(bytes).unwrap_or_default());
            let read_one = |&index: &usize| {
                let module = ranges.get(index).and_then(|range| bytes.get(range.clone()));
                module.map_or_else(unread, |module| read_code(module, depth))
            };
            match indices {
                [only] => vec![read_one(only)],
                many => many.par_iter().map(read_one).collect(),
            }
        };
        let path = self.path.as_deref();
        let parts = path
            .and_then(|path| with_contents(path, &mut Vec::new(), |bytes, _| read_all(bytes)).ok());
        parts.unwrap_or_else(|| indices.iter().map(|_| unread()).collect())
    }
}

impl Files {
    fn stored(&self, module: Module) -> Option<&CodeRecord> {
        self.get(module.input).get(module.index)
    }

    fn slot(&self, module: Module) -> &Slot {
        let modules = self.summary(module.input).modules.iter();
        let empty = || modules.map(|_| Slot::default()).collect();
        &self.code[module.input].slots.get_or_init(empty)[module.index]
    }

    fn read_one(&self, module: Module, depth: Depth) -> CodeParts {
        let mut parts = self.code[module.input].read(&[module.index], depth);
        parts.pop().unwrap_or_default()
    }
}

impl CodeSource for Files {
    fn prepare(&self, modules: &[Module]) {
        let is_due =
            |&it: &Module| self.stored(it).is_none() && self.slot(it).surveyed.get().is_none();
        let mut due: Vec<_> = modules.iter().copied().filter(is_due).collect();
        due.sort_unstable_by_key(|module| module.place());
        let survey = |members: &[Module]| {
            let indices: Vec<_> = members.iter().map(|module| module.index).collect();
            let read = self.code[members[0].input].read(&indices, Depth::Survey);
            for (&module, parts) in members.iter().zip(read) {
                self.slot(module).surveyed.get_or_init(|| parts);
            }
        };
        // A few modules do not repay the start of the threads.
        const FEWEST_IN_PARALLEL: usize = 16;
        match due.len() {
            ..FEWEST_IN_PARALLEL => due.chunks(1).for_each(survey),
            _ => due.par_chunk_by(|a, b| a.input == b.input).for_each(survey),
        }
    }

    fn startup(&self, module: Module) -> Startup {
        match (self.stored(module), self.slot(module).surveyed.get()) {
            (Some(record), _) => record.startup,
            (None, Some(parts)) => parts.startup,
            (None, None) => self.read_one(module, Depth::Startup).startup,
        }
    }

    fn survey(&self, module: Module) -> &Survey {
        if let Some(record) = self.stored(module) {
            return &record.survey;
        }
        let read = || self.read_one(module, Depth::Survey);
        &self.slot(module).surveyed.get_or_init(read).survey
    }

    fn paths(&self, module: Module) -> &Paths {
        let slot = self.slot(module);
        let at_hand = slot.surveyed.get().and_then(|parts| parts.paths.as_ref());
        at_hand.unwrap_or_else(|| {
            slot.paths.get_or_init(|| match self.stored(module) {
                Some(record) => record.paths(),
                None => self
                    .read_one(module, Depth::Paths)
                    .paths
                    .unwrap_or_default(),
            })
        })
    }
}
