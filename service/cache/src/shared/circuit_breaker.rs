//! Whether Valkey is up. After a call fails, the rest are refused at no cost until a probe gets
//! an answer in time.
//!
//! A call may be slow only because it waits behind others. So a slow call fails when Valkey does
//! not answer a ping either, on a second connection that carries nothing else.

use std::{sync::Arc, time::Duration};

use parking_lot::RwLock;
use redis::{RedisError, RedisResult};
use tokio::{sync::Notify, time};

use super::{
    Endpoint,
    connection::{Address, Connection},
};
use crate::{SharedState, Stats, epoch::Epoch, stats::Counter};

/// So that an idle replica notices an outage too.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
const FIRST_PROBE_DELAY: Duration = Duration::from_millis(100);
const LONGEST_PROBE_DELAY: Duration = Duration::from_secs(2);
/// Handshakes with a whole cluster may take longer than a call is allowed.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A call fails after this many pings, each half a timeout after the last, even if all were answered.
const PINGS_PER_CALL: u32 = 40;
/// A timeout is waited out in this many steps, so that a pause of this process costs only one.
const STEPS_PER_TIMEOUT: u32 = 8;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it is down")]
    Down,
    #[error("it did not answer within {0:?}")]
    Slow(Duration),
    #[error("{0}")]
    Error(#[from] RedisError),
}

impl Failure {
    /// A server that is out of memory, or denies us one command, still answers the others.
    fn is_outage(&self) -> bool {
        let is_refusal = |code: &str| matches!(code, "OOM" | "NOPERM");
        let Failure::Error(error) = self else {
            return true;
        };
        match error.clone().into_server_errors() {
            Some(errors) => !errors.iter().all(|(_, error)| is_refusal(error.code())),
            None => true,
        }
    }
}

struct Connections {
    calls: Connection,
    pings: Connection,
}

pub(super) struct CircuitBreaker {
    endpoint: Endpoint,
    /// Present while Valkey is up.
    connection: RwLock<Option<Arc<Connections>>>,
    failed: Notify,
    attempted: Notify,
    errors: Counter,
    pub(super) epoch: Epoch,
}

impl CircuitBreaker {
    pub(super) fn new(endpoint: Endpoint) -> CircuitBreaker {
        CircuitBreaker {
            endpoint,
            connection: RwLock::default(),
            failed: Notify::new(),
            attempted: Notify::new(),
            errors: Counter::default(),
            epoch: Epoch::default(),
        }
    }

    pub(super) fn is_up(&self) -> bool {
        self.connection.read().is_some()
    }

    pub(super) async fn call<T, F>(
        &self,
        request: impl FnOnce(Connection) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let connections = self.connection.read().clone().ok_or(Failure::Down)?;
        let outcome = tokio::select! {
            biased;
            reply = request(connections.calls.clone()) => reply.map_err(Failure::from),
            failure = self.until_silent(&connections.pings) => Err(failure),
        };
        outcome.inspect_err(|failure| {
            self.errors.add(1);
            // A call that outlived its connection says nothing about the next one.
            let is_current = |current: &mut Arc<_>| Arc::ptr_eq(current, &connections);
            if !failure.is_outage() {
                tracing::debug!(cause = %failure, "the shared cache refused a command");
            } else if self.connection.write().take_if(is_current).is_some() {
                self.log_outage(failure);
                self.failed.notify_one();
            }
        })
    }

    async fn until_silent(&self, pings: &Connection) -> Failure {
        let timeout = self.endpoint.timeout;
        for _ in 0..PINGS_PER_CALL {
            time::sleep(timeout / 2).await;
            if let Err(failure) = within(timeout, pings.clone().primaries()).await {
                return failure;
            }
        }
        Failure::Slow(timeout / 2 * PINGS_PER_CALL)
    }

    pub(super) fn disconnect(&self) {
        *self.connection.write() = None;
    }

    /// Resolves once an attempt to connect has ended, either way.
    pub(super) async fn attempted(&self) {
        self.attempted.notified().await;
    }

    /// Connects, watches the connection, and connects again, for ever.
    pub(super) async fn maintain(&self) {
        let (mut nodes, mut delay, mut is_reported) = (Vec::new(), FIRST_PROBE_DELAY, false);
        loop {
            match self.probe(&mut nodes).await {
                Ok(connections) => {
                    self.watch(connections, &mut nodes, &mut delay).await;
                }
                Err(failure) => {
                    if !is_reported {
                        self.log_outage(&failure);
                    }
                    self.errors.add(1);
                    self.attempted.notify_one();
                }
            }
            is_reported = true;
            back_off(&mut delay).await;
        }
    }

    /// `nodes` are those that a cluster last had: the one in the URL may be gone for good.
    async fn probe(&self, nodes: &mut Vec<Address>) -> Result<Connections, Failure> {
        let timeout = self.endpoint.timeout;
        let connect = self.endpoint.connect(nodes);
        let [calls, pings] = within(CONNECT_TIMEOUT.max(timeout), connect).await?;
        within(timeout, pings.clone().primaries()).await?;
        *nodes = within(timeout, pings.clone().cluster_nodes()).await?;
        Ok(Connections { calls, pings })
    }

    /// Lets calls use `connections`, and returns when they have failed.
    async fn watch(
        &self,
        connections: Connections,
        nodes: &mut Vec<Address>,
        delay: &mut Duration,
    ) {
        let pings = connections.pings.clone();
        *self.connection.write() = Some(Arc::new(connections));
        self.epoch.advance();
        self.attempted.notify_one();
        let is_cluster = matches!(pings, Connection::Cluster(_));
        tracing::info!(address = %self.endpoint.address(), is_cluster, "the shared cache is up");
        while self.is_up() {
            if time::timeout(CHECK_INTERVAL, self.failed.notified())
                .await
                .is_err()
            {
                // The delay is not reset sooner: a server may answer pings and fail every call.
                *delay = FIRST_PROBE_DELAY;
                // Both are used, so that neither is closed for being idle.
                let check = |calls: Connection| async {
                    tokio::try_join!(calls.primaries(), pings.clone().primaries())?;
                    pings.clone().cluster_nodes().await
                };
                if let Ok(current) = self.call(check).await {
                    *nodes = current;
                }
            }
        }
    }

    fn log_outage(&self, cause: &Failure) {
        tracing::warn!(address = %self.endpoint.address(), %cause, "the shared cache is down; going on without it");
    }

    pub(super) fn report(&self, stats: &mut Stats) {
        stats.shared = if self.is_up() {
            SharedState::Up
        } else {
            SharedState::Down
        };
        stats.shared_errors = self.errors.get();
    }
}

async fn back_off(delay: &mut Duration) {
    time::sleep(*delay).await;
    *delay = LONGEST_PROBE_DELAY.min(*delay * 2);
}

async fn within<T>(
    timeout: Duration,
    request: impl Future<Output = RedisResult<T>>,
) -> Result<T, Failure> {
    let expiry = async {
        for _ in 0..STEPS_PER_TIMEOUT {
            time::sleep(timeout / STEPS_PER_TIMEOUT).await;
        }
    };
    tokio::select! {
        biased;
        reply = request => Ok(reply?),
        () = expiry => Err(Failure::Slow(timeout)),
    }
}
