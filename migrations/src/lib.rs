//! Store format versions, and the runner that opens, migrates or refuses a data directory.
//!
//! `README.md` describes the format and how to change it.

mod data_dir;
pub mod database;
pub mod fault;
pub mod files;
pub mod format_2;
mod from_format_1;
mod marker;
mod runner;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use data_dir::DataDir;

/// Brings a store from one format to the next. A crash may interrupt a step,
/// so it must cope with its own half-finished work.
type Step = fn(&Path) -> io::Result<()>;

/// The first step leads from format 1 to format 2, and so on.
const STEPS: &[Step] = &[from_format_1::migrate];

/// The store format that this release reads and writes.
pub const FORMAT: u32 = runner::format_after(STEPS);

/// Why a directory cannot serve as the store.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{} is in use by another subtarget server; give each server its own data directory", dir.display())]
    InUse { dir: PathBuf },
    #[error(
        "{} holds store format {found}, from a newer release, and this release reads formats up to {supported}; \
         upgrade, or choose another data directory",
        dir.display()
    )]
    Newer {
        dir: PathBuf,
        found: u32,
        supported: u32,
    },
    #[error(
        "{} is not a subtarget store and is not empty (it holds {entry:?}); choose an empty data directory",
        dir.display()
    )]
    NotAStore { dir: PathBuf, entry: PathBuf },
    #[error("cannot migrate {} from store format {from}: {cause}", dir.display())]
    Step {
        dir: PathBuf,
        from: u32,
        cause: io::Error,
    },
    #[error("cannot use {} as the data directory: {cause}", dir.display())]
    Io { dir: PathBuf, cause: io::Error },
}

impl Error {
    fn io(dir: &Path) -> impl Fn(io::Error) -> Error {
        |cause| Error::Io {
            dir: dir.to_owned(),
            cause,
        }
    }
}
