//! Starting and stopping a server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use subtarget_cache::Cache;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use super::access::Access;
use super::service::{Phase, Service};
use super::start_error::StartError;
use super::tls::Tls;
use super::{listener, routes};
use crate::cas::CasClient;
use crate::config::Config;
use crate::engine::Engine;

/// This is within the 30 seconds that Kubernetes allows by default, with time left to flush.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
/// A whole farm may connect at once. The kernel lowers this to its own limit.
const BACKLOG: u32 = 1 << 16;

/// A running server. Dropping it stops listening without flushing; prefer [`Server::stop`].
pub struct Server {
    address: SocketAddr,
    metrics_address: Option<SocketAddr>,
    service: Arc<Service>,
    listeners: JoinSet<()>,
    drain_delay: Duration,
}

impl Server {
    /// Returns once the store is open. Until then health is NOT_SERVING.
    pub async fn start(mut config: Config) -> Result<Self, StartError> {
        config.fit_limits_to_memory();
        let access = Access::new(&config)?;
        let service = Arc::new(Service::new(&config, access, routes::paths()));
        let tls = config.tls.as_ref().map(Tls::follow).transpose()?;
        let cas = config.cas.as_ref().map(CasClient::new).transpose()?;
        let mut listeners = JoinSet::new();
        let (socket, address) = bind(config.listen)?;
        listeners.spawn(listener::serve_grpc(socket, service.clone(), tls));
        let metrics = config.metrics_listen.map(bind).transpose()?;
        let metrics_address = metrics.map(|(socket, address)| {
            listeners.spawn(listener::serve_metrics(socket, service.clone()));
            address
        });

        let cache = Cache::open(subtarget_cache::Config {
            data_dir: config.data_dir.clone(),
            max_disk: config.max_disk,
            max_memory: config.cache_memory(),
            shared: config.shared_cache.clone(),
        });
        let admission = service.admission.clone();
        let engine = Engine::new(cache.await?, cas, admission, &config, &service.metrics);
        assert!(
            service.engine.set(engine).is_ok(),
            "nothing else sets the engine"
        );
        service.phase.send_replace(Phase::Serving);
        Ok(Self {
            address,
            metrics_address,
            service,
            listeners,
            drain_delay: config.drain_delay,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Reports NOT_SERVING, lets the calls in progress finish, and flushes the store.
    pub async fn stop(self) {
        self.service.phase.send_replace(Phase::Leaving);
        tokio::time::sleep(self.drain_delay).await;
        self.service.phase.send_replace(Phase::Draining);
        let drained = tokio::time::timeout(DRAIN_TIMEOUT, self.listeners.join_all());
        if drained.await.is_err() {
            tracing::warn!("some calls did not finish in time");
        }
        self.service.engine.wait().await.cache.close().await;
    }
}

/// `[::]` means every address of both families, whatever the system's default, and on a kernel
/// without IPv6 too.
fn socket_for(address: SocketAddr) -> std::io::Result<(TcpSocket, SocketAddr)> {
    if address.is_ipv4() {
        return Ok((TcpSocket::new_v4()?, address));
    }
    match TcpSocket::new_v6() {
        Ok(socket) => {
            socket2::SockRef::from(&socket).set_only_v6(false)?;
            Ok((socket, address))
        }
        Err(_) if address.ip().is_unspecified() => socket_for(([0_u8; 4], address.port()).into()),
        Err(error) => Err(error),
    }
}

fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), StartError> {
    let bind = || {
        let (socket, address) = socket_for(address)?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    bind().map_err(|cause| StartError::Listen { address, cause })
}
