//! Reads the files that name other files: response files, linker scripts and thin archives.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use subtarget_proto::text::read_up_to;

use crate::error::{Error, ErrorKind, Result};

const MAX_SIZE: u64 = 256 << 20;
const MAX_DEPTH: usize = 64;
/// Files that each name the next one twice would otherwise take exponential time.
const MAX_REREAD_BYTES: usize = 16 << 20;
const LEAST_REREAD_COST: usize = 1024;

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The chain of files being read, which keeps cycles and depth in bounds.
#[derive(Default)]
pub(crate) struct Nesting {
    open: Vec<FileId>,
    seen: HashSet<FileId>,
    reread_bytes: usize,
    /// What each pipe held, since it can be read only once.
    pipes: HashMap<FileId, Vec<u8>>,
}

/// A file's device and inode.
type FileId = (u64, u64);

impl Nesting {
    /// Reads a file, which counts as open until [`Self::leave`].
    pub(crate) fn enter(&mut self, path: &Path) -> Result<Vec<u8>> {
        let unreadable = |error| Error::in_file(path, error);
        let over_limit = |problem: &str| {
            let message = format_args!("{}: {problem}", path.display());
            Err(Error::new(ErrorKind::OverLimit, message))
        };
        let metadata = path.metadata().map_err(unreadable)?;
        let id = (metadata.dev(), metadata.ino());
        if self.open.contains(&id) {
            return over_limit("the file includes itself");
        }
        if self.open.len() == MAX_DEPTH {
            return over_limit(&format!("files nest more than {MAX_DEPTH} deep"));
        }
        let bytes = match self.pipes.get(&id) {
            Some(bytes) => bytes.clone(),
            None => (File::open(path).and_then(|file| read_up_to(file, MAX_SIZE)))
                .map_err(unreadable)?,
        };
        if !metadata.is_file() {
            self.pipes.insert(id, bytes.clone());
        }
        if !self.seen.insert(id) && !self.open.is_empty() {
            self.reread_bytes += bytes.len().max(LEAST_REREAD_COST);
            if self.reread_bytes > MAX_REREAD_BYTES {
                return over_limit("files include each other too many times");
            }
        }
        self.open.push(id);
        Ok(bytes)
    }

    pub(crate) fn leave(&mut self) {
        self.open.pop();
    }

    /// Gives a file's bytes to `read`, for which time the file counts as open.
    pub(crate) fn within<T>(
        &mut self,
        path: &Path,
        read: impl FnOnce(&[u8], &mut Self) -> Result<T>,
    ) -> Result<T> {
        let result = read(&self.enter(path)?, self);
        self.leave();
        result
    }
}
