//! Why a call has no response.

use std::io;
use std::path::PathBuf;

use tonic::Status;

/// Why a call has no response. A conflict between files is no error: it is in the response.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An endpoint, token or certificate is malformed.
    #[error("{0}")]
    Config(String),
    /// A file could not be read.
    #[error("{}: {source}", path.display())]
    File {
        /// As it was given.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// No server answered, or all stayed busy, through all retries.
    #[error("cannot reach {endpoints}: {cause}")]
    Unreachable {
        /// Those that were tried.
        endpoints: String,
        /// Of the last failure.
        cause: String,
    },
    /// A server refused the call, and repeating it would not help.
    #[error("{}", .0.message())]
    Refused(Status),
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Refused(status)
    }
}

/// The error at the bottom of a chain, which says the most.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> Option<String> {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.last().map(ToString::to_string)
}
