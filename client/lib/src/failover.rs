//! Retries a call, across endpoints and over time. Every call is safe to repeat.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::Error;
use crate::channel::Connection;
use crate::error::root_cause;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Failover {
    connections: Vec<Connection>,
    /// The endpoints, for messages.
    description: String,
    /// The endpoint that answered last. Staying there matters while replicas cannot share uploads.
    preferred: AtomicUsize,
    retries: u32,
}

/// The least time to wait before repeating a call that failed so; `None` where that cannot help.
pub(crate) fn retry_delay(status: &Status) -> Option<Duration> {
    match status.code() {
        Code::ResourceExhausted => status.get_details_retry_info()?.retry_delay,
        // A broken connection shows as any of these, depending on when it broke.
        Code::Unavailable
        | Code::DeadlineExceeded
        | Code::Cancelled
        | Code::Unknown
        | Code::Internal => Some(Duration::ZERO),
        _ => None,
    }
}

impl Failover {
    pub(crate) fn new(connections: Vec<Connection>, description: String, retries: u32) -> Self {
        Self {
            connections,
            description,
            preferred: AtomicUsize::new(0),
            retries,
        }
    }

    pub(crate) async fn run<'a, T, F>(
        &'a self,
        attempt: impl Fn(&'a Connection) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let count = self.connections.len();
        let mut round = 0;
        loop {
            let first = self.preferred.load(Ordering::Relaxed);
            let (mut passing, mut unknown) = (None, None);
            for at in (first..first + count).map(|at| at % count) {
                let status = match attempt(&self.connections[at]).await {
                    Ok(answer) => {
                        self.preferred.store(at, Ordering::Relaxed);
                        return Ok(answer);
                    }
                    Err(Error::Refused(status)) => status,
                    Err(error) => return Err(error),
                };
                match (status.code(), retry_delay(&status)) {
                    // Another replica may know what this one does not, even one that is away now.
                    (Code::FailedPrecondition | Code::NotFound, _) => unknown = Some(status),
                    (_, Some(delay)) => passing = Some((status, delay)),
                    (_, None) => return Err(status.into()),
                }
            }
            match (passing, unknown) {
                (Some((_, delay)), _) if round < self.retries => {
                    tokio::time::sleep(pause(round, delay)).await
                }
                (_, Some(unknown)) => return Err(unknown.into()),
                (passing, None) => return Err(self.unreachable(passing.map(|(status, _)| status))),
            }
            round += 1;
        }
    }

    fn unreachable(&self, last: Option<Status>) -> Error {
        let cause =
            last.map(|status| root_cause(&status).unwrap_or_else(|| status.message().to_owned()));
        Error::Unreachable {
            endpoints: self.description.clone(),
            cause: cause.unwrap_or_default(),
        }
    }
}

/// Jitter keeps a farm's workers from coming back all at once.
fn pause(round: u32, least: Duration) -> Duration {
    let backoff = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(round));
    let pause = backoff.max(least.saturating_mul(2)).min(LONGEST_PAUSE);
    pause.mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use tonic_types::ErrorDetails;

    use super::*;

    #[test]
    fn a_busy_server_is_retried_and_a_limit_is_not() {
        let delay = Duration::from_millis(300);
        let busy = Status::with_error_details(
            Code::ResourceExhausted,
            "",
            ErrorDetails::with_retry_info(Some(delay)),
        );
        assert_eq!(retry_delay(&busy), Some(delay));
        assert_eq!(retry_delay(&Status::resource_exhausted("too large")), None);
        assert_eq!(retry_delay(&Status::unauthenticated("")), None);
    }

    #[test]
    fn pauses_grow_within_bounds_and_honour_the_server() {
        fastrand::seed(7);
        let asked = Duration::from_millis(500);
        for _ in 0..100 {
            assert!((FIRST_PAUSE * 4..=FIRST_PAUSE * 8).contains(&pause(3, Duration::ZERO)));
            assert!(pause(0, asked) >= asked);
            assert!(pause(u32::MAX, Duration::MAX) <= LONGEST_PAUSE);
        }
    }
}
