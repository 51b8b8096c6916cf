//! Why a call has no response.

use std::io;
use std::path::PathBuf;

use subtarget_proto::Fault;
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
        /// The path, as it was given.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// No server answered, through all retries.
    #[error("cannot reach {endpoints}: {cause}")]
    Unreachable {
        /// The endpoints that were tried.
        endpoints: String,
        /// The cause of the last failure.
        cause: String,
    },
    /// A server is there, but it had no answer in time.
    #[error("{endpoints} stayed busy: {cause}")]
    Busy {
        /// The endpoints that were tried.
        endpoints: String,
        /// What the server said last.
        cause: String,
    },
    /// A server refused the call, and repeating it would not help.
    #[error("{}", .0.message())]
    Refused(Status),
}

impl Error {
    /// Which of the request's files the server refused and why, if that is what happened.
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Refused(status) => Fault::of(status),
            _ => None,
        }
    }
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
