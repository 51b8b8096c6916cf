//! Whether Valkey is up. Calls have a deadline; after one fails, the rest are
//! refused at no cost until a probe gets an answer in time.

use std::time::Duration;

use parking_lot::RwLock;
use redis::{RedisError, RedisResult};
use tokio::{sync::Notify, time};

use super::{Endpoint, connection::Connection};
use crate::{SharedState, Stats, epoch::Epoch, stats::Counter};

/// So that an idle replica notices an outage too.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
const FIRST_PROBE_DELAY: Duration = Duration::from_millis(100);
const LONGEST_PROBE_DELAY: Duration = Duration::from_secs(2);
/// Handshakes with a whole cluster may take longer than a call is allowed.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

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

pub(super) struct Link {
    endpoint: Endpoint,
    /// Present while Valkey is up.
    connection: RwLock<Option<Connection>>,
    failed: Notify,
    attempted: Notify,
    errors: Counter,
    pub(super) epoch: Epoch,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint) -> Link {
        Link {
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
        let connection = self.connection.read().clone().ok_or(Failure::Down)?;
        within(self.endpoint.timeout, request(connection))
            .await
            .inspect_err(|failure| {
                self.errors.add(1);
                if !failure.is_outage() {
                    tracing::debug!(cause = %failure, "the shared cache refused a command");
                } else if self.disconnect() {
                    self.log_outage(failure);
                    self.failed.notify_one();
                }
            })
    }

    /// True if it was connected.
    pub(super) fn disconnect(&self) -> bool {
        self.connection.write().take().is_some()
    }

    /// Resolves once an attempt to connect has ended, either way.
    pub(super) async fn attempted(&self) {
        self.attempted.notified().await;
    }

    /// Connects, watches the connection, and connects again, for ever.
    pub(super) async fn maintain(&self) {
        let (mut previous, mut delay) = (None, FIRST_PROBE_DELAY);
        loop {
            let connection = self.probe_until_up(previous, &mut delay).await;
            *self.connection.write() = Some(connection.clone());
            self.epoch.advance();
            self.attempted.notify_one();
            let is_cluster = matches!(connection, Connection::Cluster(_));
            tracing::info!(address = %self.endpoint.address(), is_cluster, "the shared cache is up");
            while self.is_up() {
                if time::timeout(CHECK_INTERVAL, self.failed.notified())
                    .await
                    .is_err()
                {
                    // Not sooner: a server may answer pings and still fail every call.
                    delay = FIRST_PROBE_DELAY;
                    let _ = self.call(Connection::primaries).await;
                }
            }
            previous = Some(connection);
            back_off(&mut delay).await;
        }
    }

    async fn probe_until_up(
        &self,
        previous: Option<Connection>,
        delay: &mut Duration,
    ) -> Connection {
        let mut is_reported = previous.is_some();
        loop {
            match self.probe(previous.as_ref()).await {
                Ok(connection) => return connection,
                Err(failure) if !std::mem::replace(&mut is_reported, true) => {
                    self.log_outage(&failure)
                }
                Err(_) => {}
            }
            self.errors.add(1);
            self.attempted.notify_one();
            back_off(delay).await;
        }
    }

    async fn probe(&self, previous: Option<&Connection>) -> Result<Connection, Failure> {
        let timeout = self.endpoint.timeout;
        let connection = match (
            within(CONNECT_TIMEOUT.max(timeout), self.endpoint.connect()).await,
            previous,
        ) {
            (Ok(connection), _) => connection,
            // The node in the URL may be gone for good, while the cluster has failed over.
            (Err(_), Some(cluster @ Connection::Cluster(_))) => cluster.clone(),
            (Err(failure), _) => return Err(failure),
        };
        within(timeout, connection.clone().primaries()).await?;
        Ok(connection)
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
    Ok(time::timeout(timeout, request)
        .await
        .map_err(|_| Failure::Slow(timeout))??)
}
