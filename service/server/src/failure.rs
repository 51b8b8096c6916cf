//! Why a call has no answer, and the one place where that becomes a gRPC status.

use std::time::Duration;

use subtarget_proto::{Fault, FaultKind};
use subtarget_rules::{Refusal, RefusalKind, Text, text};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, PreconditionViolation, StatusExt};

use crate::config::Limits;

/// A status travels in headers, and clients reject more than about 8 KB of those.
const MAX_LISTED_DIGESTS: usize = 24;
const MAX_MESSAGE_BYTES: usize = 900;

const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The request is malformed.
    Invalid(Text),
    /// A file or target cannot be judged. The number is the position of the input at fault.
    Faulty(FaultKind, Option<usize>, Text),
    /// The file at this position is over the limit of `--max-file`.
    FileTooLarge(usize, Text),
    /// Some digests are unknown; `subjects` names the first few.
    Missing {
        first: usize,
        count: usize,
        subjects: Vec<String>,
    },
    OverLimit(Text),
    /// The call is worth repeating later.
    Busy(&'static str),
    /// The store is not open yet.
    Starting,
    TimedOut(&'static str),
    Cancelled,
    NotFound(&'static str),
    Unavailable(String),
    Unauthenticated(&'static str),
    Forbidden(&'static str),
    Unimplemented(&'static str),
    Internal(String),
}

impl Failure {
    pub(crate) fn invalid(cause: impl Into<Text>) -> Self {
        Self::Invalid(cause.into())
    }

    /// The request's entry for the file at position `input` is malformed.
    pub(crate) fn malformed(input: usize, cause: &str) -> Self {
        Self::Invalid(text![Text::input(input), ": ", cause])
    }

    /// `None` if no input is missing. `subject` gives an input's resource name.
    pub(crate) fn missing(
        inputs: impl Iterator<Item = usize> + Clone,
        subject: impl Fn(usize) -> String,
    ) -> Option<Self> {
        Some(Self::Missing {
            first: inputs.clone().next()?,
            count: inputs.clone().count(),
            subjects: inputs.take(MAX_LISTED_DIGESTS).map(subject).collect(),
        })
    }

    /// Refuses any of `names` that is too long; `what` says what they are.
    pub(crate) fn check_lengths<'a>(
        what: &str,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), Self> {
        let limit = Limits::MAX_NAME;
        let mut lengths = names.into_iter().map(String::len);
        lengths
            .find(|length| *length > limit)
            .map_or(Ok(()), |length| {
                let cause = format!("{what} has {length} bytes, over the limit of {limit}");
                Err(Self::OverLimit(cause.into()))
            })
    }

    pub(crate) fn message_too_large(what: &str, limits: &Limits) -> Self {
        let limit = limits.max_message;
        Self::OverLimit(text![
            "the ",
            what,
            " is over the limit of ",
            limit,
            " bytes (--max-message, or a quarter of --max-memory)"
        ])
    }

    pub(crate) fn too_many(what: &str, limit: usize) -> Self {
        Self::OverLimit(text![
            "the request has more than ",
            limit,
            " ",
            what,
            " (--max-entries, or 512 for each MiB of --max-memory)"
        ])
    }

    pub(crate) fn spool(error: std::io::Error) -> Self {
        Self::Unavailable(format!("the server cannot spool to its disk: {error}"))
    }

    pub(crate) fn draining() -> Self {
        Self::Unavailable("the server is shutting down".into())
    }

    /// The status, with the request's files under `names`.
    pub(crate) fn naming(self, names: &[impl AsRef<str>]) -> Status {
        let render = |text: Text| for_header(&text.render(names));
        match self {
            Self::Invalid(cause) => Status::invalid_argument(render(cause)),
            Self::Faulty(kind, input, cause) => {
                Fault { kind, input }.to_status(Code::InvalidArgument, render(cause))
            }
            Self::FileTooLarge(input, cause) => {
                let (kind, input) = (FaultKind::TooLarge, Some(input));
                Fault { kind, input }.to_status(Code::ResourceExhausted, render(cause))
            }
            Self::Missing {
                first,
                count,
                subjects,
            } => {
                let others = (count > 1).then(|| text![" and ", count - 1, " more"]);
                let files = text![Text::input(first), others.unwrap_or_default()];
                let cause = render(text![files, ": unknown digest; upload the file"]);
                let violation = |subject| PreconditionViolation::new("MISSING", subject, "");
                let violations = Vec::from_iter(subjects.into_iter().map(violation));
                let details = ErrorDetails::with_precondition_failure(violations);
                Status::with_error_details(Code::FailedPrecondition, cause, details)
            }
            Self::OverLimit(cause) => Status::resource_exhausted(render(cause)),
            Self::Busy(cause) => {
                let details = ErrorDetails::with_retry_info(Some(RETRY_DELAY));
                Status::with_error_details(Code::ResourceExhausted, cause, details)
            }
            Self::Starting => {
                let details = ErrorDetails::with_retry_info(Some(RETRY_DELAY));
                let cause = "the server is opening its store";
                Status::with_error_details(Code::Unavailable, cause, details)
            }
            Self::TimedOut(cause) => Status::deadline_exceeded(cause),
            Self::Cancelled => Status::cancelled("the caller went away"),
            Self::NotFound(cause) => Status::not_found(cause),
            Self::Unavailable(cause) => Status::unavailable(for_header(&cause)),
            Self::Unauthenticated(cause) => Status::unauthenticated(cause),
            Self::Forbidden(cause) => Status::permission_denied(cause),
            Self::Unimplemented(cause) => Status::unimplemented(cause),
            Self::Internal(cause) => Status::internal(for_header(&cause)),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal.kind {
            RefusalKind::Request => return Self::Invalid(refusal.message),
            RefusalKind::Unsupported => FaultKind::UnsupportedTarget,
            RefusalKind::Damaged => FaultKind::Damaged,
        };
        Self::Faulty(kind, refusal.input, refusal.message)
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        // gRPC prescribes this status for a message that cannot be parsed.
        Self::Internal(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        failure.naming(&[] as &[&str])
    }
}

/// Tools print a status as it comes, so control characters are escaped here. A long message loses
/// its middle, which keeps both the file and the cause.
fn for_header(message: &str) -> String {
    let escaped = subtarget_proto::text::escape(message);
    if escaped.len() <= MAX_MESSAGE_BYTES {
        return escaped.into_owned();
    }
    let head = escaped.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
    let tail = escaped.ceil_char_boundary(escaped.len() - MAX_MESSAGE_BYTES / 2);
    format!("{}…{}", &escaped[..head], &escaped[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_escapes_control_characters_in_names() {
        let status = Failure::malformed(0, "it is empty").naming(&["é\u{1b}[2J\n\u{202e}'.o"]);
        assert_eq!(status.message(), "é\\u{1b}[2J\\n\\u{202e}'.o: it is empty");
    }

    #[test]
    fn a_long_status_keeps_its_start_and_its_cause() {
        let name = format!("start{}", "é".repeat(10_000));
        let status = Failure::malformed(0, "it is empty").naming(&[name]);
        assert!(status.message().len() < MAX_MESSAGE_BYTES + 4);
        assert!(status.message().starts_with("starté"));
        assert!(status.message().ends_with("é: it is empty"));
    }
}
