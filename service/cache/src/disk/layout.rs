//! What is where in the data directory, and how large it is.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const GENERATION_PREFIX: &str = "generation-";

pub(super) fn generation(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{GENERATION_PREFIX}{number}"))
}

/// The last damaged generation, kept for inspection until its room is needed.
pub(super) fn damaged(dir: &Path) -> PathBuf {
    dir.join("damaged")
}

/// A generation on its way out. Renaming comes first, so that a crash leaves no half of one.
pub(super) fn trash(dir: &Path) -> PathBuf {
    dir.join("trash")
}

pub(super) fn generation_numbers(dir: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(dir)? {
        let name = entry?.file_name();
        let number = name
            .to_str()
            .and_then(|name| name.strip_prefix(GENERATION_PREFIX)?.parse::<u32>().ok());
        numbers.extend(number.map(u64::from));
    }
    Ok(numbers)
}

/// The bytes under `path`, taking for each file the larger of its length and its blocks.
pub(super) fn size(path: &Path) -> u64 {
    let Ok(metadata) = fs::symlink_metadata(path) else {
        return 0;
    };
    let own = metadata.len().max(metadata.blocks() * 512);
    if !metadata.is_dir() {
        return own;
    }
    let children = fs::read_dir(path).into_iter().flatten().flatten();
    own + children.map(|child| size(&child.path())).sum::<u64>()
}

/// Removes whatever is at `path`, if anything.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Moves `from`, if it exists, into the place of `to`. On a disk too full to rename, removes it.
pub(super) fn replace(from: &Path, to: &Path) -> io::Result<()> {
    remove(to)?;
    fs::rename(from, to).or_else(|_| remove(from))
}
