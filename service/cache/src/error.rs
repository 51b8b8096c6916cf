//! The few failures that callers see. Every other fault is a miss.

use std::path::PathBuf;

/// Why a cache could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    #[error("cannot use {}: {cause}", path.display())]
    Disk { path: PathBuf, cause: String },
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
