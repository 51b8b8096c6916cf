//! Why a server could not start.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use subtarget_cache::OpenError;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error(
        "{0} is not a loopback address, and anyone could call; \
         set --token-file or --tls-client-ca, or else --allow-anonymous"
    )]
    Anonymous(SocketAddr),
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        address: SocketAddr,
        cause: io::Error,
    },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot use {files} for TLS: {cause}")]
    Tls { files: String, cause: String },
    #[error("--cas: {0}")]
    Cas(String),
    #[error(transparent)]
    Store(#[from] OpenError),
}

impl StartError {
    pub(crate) fn file(path: &Path, cause: io::Error) -> Self {
        Self::File {
            path: path.to_owned(),
            cause,
        }
    }
}
