//! The few failures that callers see. Every other fault is a miss.

use std::{io, path::PathBuf};

/// Why a cache could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The data directory is in use, from a newer release, not a store, or out of reach.
    #[error(transparent)]
    DataDir(#[from] subtarget_migrations::Error),
    #[error("a disk limit of {given} bytes is too small; the store needs at least {least}")]
    DiskLimit { given: u64, least: u64 },
    #[error("cannot read the shared cache's {what} file {}: {cause}", path.display())]
    PemFile {
        what: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("the shared cache's settings are not usable: {0}")]
    SharedSettings(String),
    #[error("cannot start the store's writer: {0}")]
    Writer(io::Error),
}

/// Why a purge may have left entries behind.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PurgeError {
    #[error("cannot purge the disk: {0}")]
    Disk(String),
    #[error("cannot purge the shared cache: {0}")]
    Shared(String),
}
