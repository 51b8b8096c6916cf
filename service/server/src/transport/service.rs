//! What all calls of a running server share.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{SetOnce, watch};
use tonic::Status;

use super::access::Access;
use crate::admission::{Admission, Reservation, SMALL_MESSAGE};
use crate::config::{Config, Limits};
use crate::engine::{Answer, Engine, METHODS, Method, Reply};
use crate::failure::Failure;
use crate::metrics::{CallMeter, Metrics};

/// A message, with the memory that was granted for it unless it is small.
pub(super) struct Received {
    pub bytes: Bytes,
    pub memory: Option<Reservation>,
}

/// A reply, with the memory that a large one holds until it is sent.
pub(super) struct Outgoing {
    pub reply: Reply,
    pub memory: Option<Reservation>,
}

pub(super) struct Service {
    /// Set once the store is open; earlier calls wait for it.
    pub engine: SetOnce<Engine>,
    pub access: Access,
    pub admission: Arc<Admission>,
    pub limits: Limits,
    pub metrics: Arc<Metrics>,
    /// One for each of [`METHODS`].
    meters: Vec<CallMeter>,
    pub draining: watch::Sender<bool>,
}

impl Service {
    pub(super) fn new(config: &Config, access: Access) -> Self {
        let metrics = Arc::new(Metrics::new());
        Self {
            engine: SetOnce::new(),
            access,
            admission: Arc::new(Admission::new(config, metrics.shed_calls.clone())),
            limits: config.limits,
            meters: METHODS
                .iter()
                .map(|method| metrics.meter(method.path))
                .collect(),
            metrics,
            draining: watch::Sender::new(false),
        }
    }

    pub(super) async fn engine(&self) -> &Engine {
        match self.engine.get() {
            Some(engine) => engine,
            None => Box::pin(self.engine.wait()).await,
        }
    }

    pub(super) fn meter(&self, method: &Method) -> &CallMeter {
        &self.meters[usize::from(method.number - METHODS[0].number)]
    }

    /// Ends once the server has begun to turn calls away.
    pub(super) fn drained(&self) -> impl Future<Output = ()> + use<> {
        let mut draining = self.draining.subscribe();
        async move { drop(draining.wait_for(|draining| *draining).await) }
    }

    /// Answers one request, whether it came as a call or on a stream.
    pub(super) async fn call(
        &self,
        method: &Method,
        request: Received,
    ) -> Result<Outgoing, Status> {
        let engine = self.engine().await;
        let answer = method.call(engine, request.bytes).await?;
        drop(request.memory);
        let (bytes, build) = match answer {
            Answer::Ready(reply) => return Ok(self.admit(reply).await?),
            Answer::Deferred { bytes, build } => (bytes.saturating_mul(2), build),
        };
        // Twice the estimate, which covers the decoded form and names that occur more than once.
        let memory = Box::pin(self.admission.memory(bytes)).await?;
        let reply = Box::pin(engine.workers.run(bytes, build)).await??;
        if reply.len() <= bytes && reply.len() as u64 <= self.limits.max_message {
            return Ok(Outgoing {
                reply,
                memory: Some(memory),
            });
        }
        drop(memory);
        Ok(self.admit(reply).await?)
    }

    pub(super) async fn admit(&self, reply: Reply) -> Result<Outgoing, Failure> {
        let memory = match reply.len() {
            bytes if bytes as u64 > self.limits.max_message => {
                return Err(Failure::message_too_large("response", &self.limits));
            }
            ..=SMALL_MESSAGE => None,
            bytes => Some(Box::pin(self.admission.memory(bytes)).await?),
        };
        Ok(Outgoing { reply, memory })
    }

    pub(super) async fn within_deadline<T>(
        &self,
        call: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let finished = tokio::time::timeout(self.limits.call_timeout, call).await;
        finished.unwrap_or_else(|_| {
            Err(Failure::TimedOut("the call took too long (--call-timeout)").into())
        })
    }
}
