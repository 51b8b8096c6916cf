//! Why a call has no answer, and the one place where that becomes a gRPC status.

use std::time::Duration;

use subtarget_readers::ReadError;
use subtarget_rules::{Refusal, Text, text};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, PreconditionViolation, StatusExt};

use crate::Limits;
use crate::digest::Digest;

/// A status travels in headers, and clients reject more than about 8 KB of those.
const MAX_LISTED_DIGESTS: usize = 24;
const MAX_MESSAGE_BYTES: usize = 900;

const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    Invalid(Text),
    /// Unknown digests, each with its position in the request. Never empty.
    Missing(Vec<(usize, Digest)>),
    OverLimit(Text),
    /// Worth repeating later.
    Busy(&'static str),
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

    /// A fault of the file at position `input`.
    pub(crate) fn in_file(input: usize, cause: &str) -> Self {
        Self::Invalid(text![Text::input(input), ": ", cause])
    }

    pub(crate) fn unreadable(input: usize, error: &ReadError) -> Self {
        let member = error.member().map(|member| text!["(", member, ")"]);
        let file = text![Text::input(input), member.unwrap_or_default()];
        Self::Invalid(text![file, ": ", error.to_string()])
    }

    pub(crate) fn message_too_large(what: &str, limits: &Limits) -> Self {
        let limit = limits.max_message;
        Self::OverLimit(text![
            "the ",
            what,
            " is over the limit of ",
            limit,
            " bytes (--max-message)"
        ])
    }

    pub(crate) fn too_many(what: &str, limit: usize) -> Self {
        Self::OverLimit(text![
            "the request has more than ",
            limit,
            " ",
            what,
            " (--max-entries)"
        ])
    }

    pub(crate) fn draining() -> Self {
        Self::Unavailable("the server is shutting down".into())
    }

    /// The status, with the request's files under `names`.
    pub(crate) fn naming(self, names: &[impl AsRef<str>]) -> Status {
        let render = |text: Text| printable(&text.render(names));
        match self {
            Self::Invalid(cause) => Status::invalid_argument(render(cause)),
            Self::Missing(missing) => {
                let first = missing.first().map(|(input, _)| Text::input(*input));
                let others = match missing.len() {
                    0 | 1 => Text::default(),
                    count => text![" and ", count - 1, " more"],
                };
                let cause = text![
                    first.unwrap_or_default(),
                    others,
                    ": unknown digest; upload the file"
                ];
                Status::with_error_details(
                    Code::FailedPrecondition,
                    render(cause),
                    violations(&missing),
                )
            }
            Self::OverLimit(cause) => Status::resource_exhausted(render(cause)),
            Self::Busy(cause) => {
                let details = ErrorDetails::with_retry_info(Some(RETRY_DELAY));
                Status::with_error_details(Code::ResourceExhausted, cause, details)
            }
            Self::TimedOut(cause) => Status::deadline_exceeded(cause),
            Self::Cancelled => Status::cancelled("the caller went away"),
            Self::NotFound(cause) => Status::not_found(cause),
            Self::Unavailable(cause) => Status::unavailable(printable(&cause)),
            Self::Unauthenticated(cause) => Status::unauthenticated(cause),
            Self::Forbidden(cause) => Status::permission_denied(cause),
            Self::Unimplemented(cause) => Status::unimplemented(cause),
            Self::Internal(cause) => Status::internal(printable(&cause)),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Invalid(refusal.message)
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        Self::invalid(error.to_string())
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

fn violations(missing: &[(usize, Digest)]) -> ErrorDetails {
    let listed = missing.iter().take(MAX_LISTED_DIGESTS);
    let violations =
        listed.map(|(_, digest)| PreconditionViolation::new("MISSING", digest.subject(), ""));
    ErrorDetails::with_precondition_failure(violations.collect::<Vec<_>>())
}

/// Tools print a status as it comes, so control characters are escaped here. A long message loses
/// its middle, which keeps both the file and the cause.
fn printable(message: &str) -> String {
    let mut escaped = String::new();
    for character in message.chars() {
        match character {
            '"' | '\'' | '\\' => escaped.push(character),
            _ => escaped.extend(character.escape_debug()),
        }
    }
    if escaped.len() <= MAX_MESSAGE_BYTES {
        return escaped;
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
        let status = Failure::in_file(0, "it is empty").naming(&["é\u{1b}[2J\n\u{202e}'.o"]);
        assert_eq!(status.message(), "é\\u{1b}[2J\\n\\u{202e}'.o: it is empty");
    }

    #[test]
    fn a_long_status_keeps_its_start_and_its_cause() {
        let name = format!("start{}", "é".repeat(10_000));
        let status = Failure::in_file(0, "it is empty").naming(&[name]);
        assert!(status.message().len() < MAX_MESSAGE_BYTES + 4);
        assert!(status.message().starts_with("starté"));
        assert!(status.message().ends_with("é: it is empty"));
    }
}
