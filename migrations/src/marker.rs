//! The marker: an empty file whose name gives the store's format.
//!
//! A name cannot be half written or damaged like a file's contents, changes
//! atomically, and needs no free block on a full disk.

use std::{ffi::OsStr, fs, io, num::NonZeroU32, path::Path};

use crate::files;

const PREFIX: &str = "subtarget-format-";

fn name(format: u32) -> String {
    format!("{PREFIX}{format}")
}

/// The format that a file of this name marks, if it is a marker.
pub(crate) fn parse(file_name: &OsStr) -> Option<u32> {
    let format: NonZeroU32 = file_name.to_str()?.strip_prefix(PREFIX)?.parse().ok()?;
    Some(format.get())
}

pub(crate) fn exists(dir: &Path, format: u32) -> bool {
    dir.join(name(format)).exists()
}

pub(crate) fn create(dir: &Path, format: u32) -> io::Result<()> {
    // The root of a volume may belong to someone else. The files in it are private all the same.
    let _ = files::make_private(dir);
    files::open_private(&dir.join(name(format)))?;
    files::sync_dir(dir)
}

pub(crate) fn advance(dir: &Path, from: u32) -> io::Result<()> {
    fs::rename(dir.join(name(from)), dir.join(name(from + 1)))?;
    files::sync_dir(dir)
}
