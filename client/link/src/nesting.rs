//! Reads the files that name other files: response files, linker scripts and thin archives.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::error::{Error, Result};

const MAX_SIZE: u64 = 256 << 20;
const MAX_DEPTH: usize = 64;
/// Files that each name the next one twice would otherwise take exponential time.
const MAX_REREAD_BYTES: usize = 16 << 20;
const LEAST_REREAD_COST: usize = 1024;

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// All of `source`, unless that is more than `limit` bytes.
pub fn read_up_to(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// The chain of files being read, which keeps cycles and depth in bounds.
#[derive(Default)]
pub(crate) struct Nesting {
    open: Vec<FileId>,
    seen: HashSet<FileId>,
    reread_bytes: usize,
}

/// A file's device and inode.
type FileId = (u64, u64);

impl Nesting {
    /// Reads a file, which counts as open until [`Self::leave`].
    pub(crate) fn enter(&mut self, path: &Path) -> Result<Vec<u8>> {
        let unreadable = |error| Error::in_file(path, error);
        let file = File::open(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        let id = (metadata.dev(), metadata.ino());
        if self.open.contains(&id) {
            return Err(Error::in_file(path, "the file includes itself"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Error::in_file(
                path,
                format_args!("files nest more than {MAX_DEPTH} deep"),
            ));
        }
        let bytes = read_up_to(file, MAX_SIZE).map_err(unreadable)?;
        if !self.seen.insert(id) && !self.open.is_empty() {
            self.reread_bytes += bytes.len().max(LEAST_REREAD_COST);
            if self.reread_bytes > MAX_REREAD_BYTES {
                return Err(Error::in_file(
                    path,
                    "files include each other too many times",
                ));
            }
        }
        self.open.push(id);
        Ok(bytes)
    }

    pub(crate) fn leave(&mut self) {
        self.open.pop();
    }
}
