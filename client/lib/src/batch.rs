//! Many calls on one Resolve stream.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use tonic::Status;

use crate::channel::Connection;
use crate::setback::may_pass;
use crate::{Error, Query, v1};

type Outcome<Q> = Result<<Q as Query>::Response, Status>;

/// Requests, and the outcomes that they have so far. A later attempt sends only the rest.
pub(crate) struct Batch<Q: Query> {
    requests: Arc<Vec<Q>>,
    outcomes: Mutex<Vec<Option<Outcome<Q>>>>,
}

impl<Q: Query> Batch<Q> {
    pub(crate) fn new(requests: Vec<Q>) -> Self {
        Self {
            outcomes: Mutex::new(vec![None; requests.len()]),
            requests: Arc::new(requests),
        }
    }

    fn outcomes(&self) -> MutexGuard<'_, Vec<Option<Outcome<Q>>>> {
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open_positions(&self) -> Vec<usize> {
        let outcomes = self.outcomes();
        (0..outcomes.len())
            .filter(|at| outcomes[*at].is_none())
            .collect()
    }

    /// Succeeds once every request has an outcome that repeating would not change.
    pub(crate) async fn attempt(&self, connection: &Connection) -> Result<(), Error> {
        let requests = self.requests.clone();
        let messages = self
            .open_positions()
            .into_iter()
            .map(move |at| v1::ResolveRequest {
                id: at as u64,
                request: Some(requests[at].clone().into()),
            });
        let mut stub = connection.stub();
        let opening = stub.resolve(tokio_stream::iter(messages));
        let mut responses = connection
            .in_time(Duration::ZERO, opening)
            .await?
            .into_inner();
        let mut passing = None;
        loop {
            // Most responses are already there, and need no timer.
            let response = match responses.message().now_or_never() {
                Some(response) => response?,
                None => {
                    connection
                        .in_time(Duration::ZERO, responses.message())
                        .await?
                }
            };
            let Some(response) = response else { break };
            let outcome = match response.response {
                Some(answer) => answer.try_into(),
                None => Err(response.status.unwrap_or_default().into()),
            };
            match outcome {
                Err(status) if may_pass(&status) => passing = Some(status),
                outcome => self.settle(response.id, outcome),
            }
        }
        if self.open_positions().is_empty() {
            return Ok(());
        }
        Err(passing
            .unwrap_or_else(|| Status::unavailable("the stream ended early"))
            .into())
    }

    fn settle(&self, id: u64, outcome: Outcome<Q>) {
        if let Some(slot) = self.outcomes().get_mut(id as usize) {
            *slot = Some(outcome);
        }
    }

    /// Each request with its outcome, after an attempt has succeeded.
    pub(crate) fn into_outcomes(self) -> (Arc<Vec<Q>>, Vec<Outcome<Q>>) {
        let outcomes = self
            .outcomes
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        (self.requests, outcomes.into_iter().flatten().collect())
    }
}
