//! What a call's headers say: who calls, until when, and how its messages are encoded.

use std::time::Duration;

use axum::http::{HeaderMap, header};
use tokio::time::{Instant, timeout_at};

use super::access::{Caller, Role};
use crate::failure::Failure;

const PAST_DEADLINE: &str = "the call's deadline has passed";

/// The time by which something must be done, and what to say if it is not.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Option<(Instant, &'static str)>);

impl Deadline {
    /// This deadline, or `limit` from now if that is sooner.
    pub(super) fn or_after(self, limit: Duration, cause: &'static str) -> Self {
        let other = Instant::now().checked_add(limit).map(|at| (at, cause));
        Self(self.0.into_iter().chain(other).min())
    }

    /// A caller cancels at its own deadline, which comes a little before the server's.
    pub(super) fn is_due(self) -> bool {
        let soon = Instant::now() + Duration::from_millis(50);
        self.0.is_some_and(|(at, _)| at <= soon)
    }

    pub(super) async fn bound<T, E: From<Failure>>(
        self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let Some((at, cause)) = self.0 else {
            return work.await;
        };
        let finished = timeout_at(at, work).await;
        finished.unwrap_or_else(|_| Err(Failure::TimedOut(cause).into()))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Identity,
    Gzip,
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub caller: Caller,
    pub role: Role,
    /// The caller's own deadline, from `grpc-timeout`.
    pub deadline: Deadline,
    /// How a message is compressed, if its prefix says that it is.
    pub encoding: Encoding,
}

impl Call {
    pub(super) fn new(path: &str, headers: &HeaderMap) -> Self {
        let text = |name| Some(headers.get(name)?.to_str().unwrap_or("?"));
        let deadline = match text("grpc-timeout").and_then(parse_timeout) {
            Some(limit) => Deadline(None).or_after(limit, PAST_DEADLINE),
            None => Deadline(None),
        };
        Self {
            caller: Caller::from_headers(headers),
            role: Role::required_for(path),
            deadline,
            encoding: match text("grpc-encoding") {
                None | Some("identity") => Encoding::Identity,
                Some("gzip") => Encoding::Gzip,
                Some(_) => Encoding::Unknown,
            },
        }
    }
}

/// Whether the request is gRPC with protobuf messages.
pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    let given = headers.get(header::CONTENT_TYPE);
    let given = given.and_then(|it| it.to_str().ok()).unwrap_or_default();
    let media_type = given.split(';').next().unwrap_or_default().trim();
    let spellings = ["application/grpc", "application/grpc+proto"];
    (spellings.iter()).any(|spelling| media_type.eq_ignore_ascii_case(spelling))
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_a_count_and_a_unit() {
        for (text, micros) in [("2H", 7_200_000_000), ("200m", 200_000), ("3000n", 3)] {
            assert_eq!(parse_timeout(text), Some(Duration::from_micros(micros)));
        }
        for malformed in ["", "S", "5", "5s", "-1S", "1é"] {
            assert_eq!(parse_timeout(malformed), None);
        }
    }
}
