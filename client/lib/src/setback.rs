//! Tells a server's refusal from the failures that another attempt or another server may not have.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::tls_advice;

/// For a peer that sheds load and does not say for how long.
const CALMING_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setback {
    /// The server lives, but cannot answer for at least this long.
    Busy(Duration),
    /// The server has stopped sending anything at all.
    Silent,
    /// The connection failed, or the server is starting or stopping.
    Broken,
    /// One side does not accept the other's certificate, and waiting will not change that.
    Untrusted,
    /// The server lacks a file or a decision, which another replica may have.
    Unknown,
}

#[derive(Debug, thiserror::Error)]
#[error("no sign of life for {0:.1?}")]
struct Silence(Duration);

pub(crate) fn silence(duration: Duration) -> Status {
    let mut status = Status::unavailable("the server is silent");
    status.set_source(Arc::new(Silence(duration)));
    status
}

impl Setback {
    /// `None` for a refusal that repeating the call cannot change.
    pub(crate) fn of(status: &Status) -> Option<Self> {
        // Only a status that was made on this side, from a failure of the transport, has a source.
        if let Some(source) = status.source() {
            return Some(match status.code() {
                _ if source.is::<Silence>() => Self::Silent,
                _ if tls_advice::tls_error(status).is_some() => Self::Untrusted,
                // This is HTTP/2's ENHANCE_YOUR_CALM.
                Code::ResourceExhausted => Self::Busy(CALMING_DELAY),
                _ => Self::Broken,
            });
        }
        let delay = status.get_details_retry_info().map(|info| info.retry_delay);
        match (status.code(), delay) {
            (Code::ResourceExhausted | Code::Unavailable, Some(delay)) => {
                Some(Self::Busy(delay.unwrap_or(CALMING_DELAY)))
            }
            (Code::DeadlineExceeded, _) => Some(Self::Busy(CALMING_DELAY)),
            (Code::Unavailable | Code::Cancelled | Code::Unknown | Code::Internal, _) => {
                Some(Self::Broken)
            }
            (Code::FailedPrecondition | Code::NotFound, _) => Some(Self::Unknown),
            _ => None,
        }
    }
}

/// Whether the same server may give another outcome when it is asked again.
pub(crate) fn may_pass(status: &Status) -> bool {
    Setback::of(status).is_some_and(|setback| setback != Setback::Unknown)
}

#[cfg(test)]
mod tests {
    use tonic_types::ErrorDetails;

    use super::*;

    #[test]
    fn a_busy_server_is_retried_and_a_limit_is_not() {
        let delay = Duration::from_millis(300);
        let details = ErrorDetails::with_retry_info(Some(delay));
        let busy = Status::with_error_details(Code::ResourceExhausted, "", details);
        assert_eq!(Setback::of(&busy), Some(Setback::Busy(delay)));
        assert_eq!(Setback::of(&silence(delay)), Some(Setback::Silent));
        assert_eq!(Setback::of(&Status::resource_exhausted("too large")), None);
        assert_eq!(Setback::of(&Status::unauthenticated("")), None);
    }
}
