//! What a caller knows of files that it does not have.

use std::path::{Path, PathBuf};

/// Files for which the caller has something else, such as their digests.
pub trait StandIns {
    /// Such a file counts as present, also in a search for a library, and is never opened.
    fn has(&self, path: &Path) -> bool;

    /// `None` unless the file is one of these, and a shared library.
    fn shared_library(&self, _path: &Path) -> Option<SharedLibrary> {
        None
    }

    /// The members as the archive spells them. `None` unless the file is one of these, and a thin
    /// archive.
    fn thin_archive(&self, _path: &Path) -> Option<&[PathBuf]> {
        None
    }
}

impl<F: Fn(&Path) -> bool> StandIns for F {
    fn has(&self, path: &Path) -> bool {
        self(path)
    }
}

/// What a shared library calls itself, and how the libraries behind it are found.
#[derive(Clone, Default)]
pub struct SharedLibrary {
    pub soname: Option<Vec<u8>>,
    pub needed: Vec<Vec<u8>>,
    /// `DT_RUNPATH`, or else `DT_RPATH`, with its colons.
    pub run_path: Vec<u8>,
}
