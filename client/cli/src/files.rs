//! Reads the files that name other files: response files, linker scripts and thin archives.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use subtarget_input::{decode_text, read_up_to};

use crate::failure::{Failure, InFile, Result};
use crate::parse::arguments;

const MAX_SIZE: u64 = 256 << 20;
const MAX_DEPTH: usize = 64;
/// Files that each name the next one twice would otherwise take exponential time.
const MAX_REREAD_BYTES: usize = 16 << 20;
const LEAST_REREAD_COST: usize = 1024;

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Reads a small file whole.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    File::open(path)
        .and_then(|file| read_up_to(file, MAX_SIZE))
        .in_file(path)
}

/// The chain of files being read, which keeps cycles and depth in bounds.
#[derive(Default)]
pub(crate) struct Nesting {
    open: Vec<FileId>,
    seen: HashSet<FileId>,
    reread_bytes: usize,
}

/// Device and inode.
type FileId = (u64, u64);

impl Nesting {
    /// Reads a file, which counts as open until [`Self::leave`].
    pub(crate) fn enter(&mut self, path: &Path) -> Result<Vec<u8>> {
        let file = File::open(path).in_file(path)?;
        let metadata = file.metadata().in_file(path)?;
        let id = (metadata.dev(), metadata.ino());
        if self.open.contains(&id) {
            return Err(Failure::in_file(path, "the file includes itself"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Failure::in_file(
                path,
                format_args!("files nest more than {MAX_DEPTH} deep"),
            ));
        }
        let bytes = read_up_to(file, MAX_SIZE).in_file(path)?;
        if !self.seen.insert(id) && !self.open.is_empty() {
            self.reread_bytes += bytes.len().max(LEAST_REREAD_COST);
            if self.reread_bytes > MAX_REREAD_BYTES {
                return Err(Failure::in_file(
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

/// Replaces each `@FILE` with the arguments in that file; `@-` is standard input.
pub(crate) fn expand_response_files(
    arguments: impl IntoIterator<Item = Vec<u8>>,
) -> Result<Vec<Vec<u8>>> {
    let mut expanded = Vec::new();
    let mut nesting = Nesting::default();
    for argument in arguments {
        expand(argument, &mut nesting, &mut expanded)?;
    }
    Ok(expanded)
}

fn expand(argument: Vec<u8>, nesting: &mut Nesting, expanded: &mut Vec<Vec<u8>>) -> Result<()> {
    let path = match argument.as_slice() {
        b"@-" => Path::new("/dev/stdin"),
        [b'@', path @ ..] if !path.is_empty() => as_path(path),
        _ => {
            expanded.push(argument);
            return Ok(());
        }
    };
    let content = decode_text(nesting.enter(path)?);
    for argument in arguments::split(&content).in_file(path)? {
        expand(argument, nesting, expanded)?;
    }
    nesting.leave();
    Ok(())
}
