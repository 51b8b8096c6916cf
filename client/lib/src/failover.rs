//! Retries a call, across endpoints and over time. Every call is safe to repeat.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::{Code, Status};

use crate::Error;
use crate::channel::Connection;
use crate::setback::Setback;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How long a server may be silent while another could be asked. It doubles with each round.
const SHORT_SILENCE: Duration = Duration::from_millis(2250);
/// How long a server may be silent before a new connection is tried, when there is no other.
pub(crate) const LONG_SILENCE: Duration = Duration::from_secs(20);
/// A caller that has a fallback waits this long for all silent servers together, or for busy ones.
const FALLBACK_PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub timeout: Duration,
    pub retries: u32,
    pub has_fallback: bool,
}

pub(crate) struct Failover {
    connections: Vec<Connection>,
    /// The endpoints, for messages.
    description: String,
    /// The endpoint that answered last. Staying there matters while replicas cannot share uploads.
    preferred: AtomicUsize,
    policy: Policy,
}

/// How the last attempt at each endpoint failed.
struct Setbacks(Vec<Option<(Setback, Status)>>);

impl Setbacks {
    /// The first endpoint whose setback is `wanted`.
    fn find(&self, wanted: impl Fn(Setback) -> bool) -> Option<(usize, Setback, &Status)> {
        let mut all = self.0.iter().enumerate();
        all.find_map(|(at, last)| {
            let (setback, status) = last.as_ref()?;
            wanted(*setback).then_some((at, *setback, status))
        })
    }

    fn has(&self, wanted: Setback) -> bool {
        self.find(|setback| setback == wanted).is_some()
    }

    fn busy_for(&self) -> Option<Duration> {
        let delay = |(setback, _): &(Setback, Status)| match setback {
            Setback::Busy(delay) => Some(*delay),
            _ => None,
        };
        self.0.iter().flatten().filter_map(delay).min()
    }

    /// A silent server is not waited for again while another is known to live.
    fn should_skip(&self, at: usize) -> bool {
        matches!(self.0[at], Some((Setback::Silent, _)))
            && (self.busy_for().is_some() || self.has(Setback::Unknown))
    }
}

impl Failover {
    pub(crate) fn new(connections: Vec<Connection>, description: String, policy: Policy) -> Self {
        Self {
            connections,
            description,
            preferred: AtomicUsize::new(0),
            policy,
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
        let mut setbacks = Setbacks(vec![None; count]);
        let (mut round, mut retries) = (0, 0);
        let (mut waiting_since, mut is_first_failure) = (Instant::now(), true);
        loop {
            let first = self.preferred.load(Ordering::Relaxed);
            for at in (first..first + count).map(|at| at % count) {
                if setbacks.should_skip(at) {
                    continue;
                }
                let connection = &self.connections[at];
                let outcome = connection.while_alive(self.silence(retries), attempt(connection));
                let status = match outcome.await {
                    Ok(answer) => {
                        self.preferred.store(at, Ordering::Relaxed);
                        return Ok(answer);
                    }
                    Err(Error::Refused(status)) => status,
                    Err(error) => return Err(error),
                };
                let Some(setback) = Setback::of(&status) else {
                    self.preferred.store(at, Ordering::Relaxed);
                    return Err(status.into());
                };
                // The time of a long upload that then broke off was work, not waiting.
                let was_waiting =
                    setback == Setback::Silent || status.code() == Code::DeadlineExceeded;
                if std::mem::take(&mut is_first_failure) && !was_waiting {
                    waiting_since = Instant::now();
                }
                if setback == Setback::Silent {
                    self.preferred.store((at + 1) % count, Ordering::Relaxed);
                }
                setbacks.0[at] = Some((setback, status));
            }

            let time_left = self.longest_wait().saturating_sub(waiting_since.elapsed());
            let least_pause = match setbacks.busy_for() {
                None if self.may_retry(&setbacks, retries) => {
                    retries += 1;
                    Some(Duration::ZERO)
                }
                delay => delay,
            };
            match least_pause {
                Some(least) if least < time_left => sleep(pause(round, least).min(time_left)).await,
                _ => return Err(self.give_up(&setbacks)),
            }
            round += 1;
        }
    }

    fn silence(&self, retries: u32) -> Duration {
        match (self.policy.has_fallback, self.connections.len()) {
            (true, count) => SHORT_SILENCE.min(FALLBACK_PATIENCE / count as u32),
            (false, 1) => LONG_SILENCE,
            (false, _) => LONG_SILENCE.min(SHORT_SILENCE * (1 << retries.min(8))),
        }
    }

    fn longest_wait(&self) -> Duration {
        match self.policy.has_fallback {
            true => self.policy.timeout.min(FALLBACK_PATIENCE),
            false => self.policy.timeout,
        }
    }

    /// Whether to go round again although no server is busy.
    fn may_retry(&self, setbacks: &Setbacks, retries: u32) -> bool {
        let may_return = match setbacks.has(Setback::Silent) {
            true if self.policy.has_fallback => false,
            true if !setbacks.has(Setback::Unknown) => true,
            // A replica that is away now may know what the others do not.
            _ => setbacks.has(Setback::Broken),
        };
        may_return && retries < self.policy.retries
    }

    /// Reports the setback that says the most.
    fn give_up(&self, setbacks: &Setbacks) -> Error {
        let endpoints = self.description.clone();
        let describe = |(at, _, status): (usize, _, &Status)| self.connections[at].describe(status);
        if let Some(busy) = setbacks.find(|setback| matches!(setback, Setback::Busy(_))) {
            let cause = describe(busy);
            return Error::Busy { endpoints, cause };
        }
        if let Some((.., status)) = setbacks.find(|setback| setback == Setback::Unknown) {
            return status.clone().into();
        }
        let untrusted = setbacks.find(|setback| setback == Setback::Untrusted);
        let cause = untrusted.or_else(|| setbacks.find(|_| true)).map(describe);
        Error::Unreachable {
            endpoints,
            cause: cause.unwrap_or_default(),
        }
    }
}

/// Jitter keeps a farm's workers from coming back all at once.
fn pause(round: u32, least: Duration) -> Duration {
    let backoff = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(round));
    let longest = backoff.min(LONGEST_PAUSE).max(least.saturating_mul(2));
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_within_bounds_and_honour_the_server() {
        fastrand::seed(7);
        let asked = Duration::from_secs(7);
        for _ in 0..100 {
            assert!((FIRST_PAUSE * 4..=FIRST_PAUSE * 8).contains(&pause(3, Duration::ZERO)));
            assert!((asked..=asked * 2).contains(&pause(0, asked)));
            assert!(pause(u32::MAX, Duration::ZERO) <= LONGEST_PAUSE);
        }
    }
}
