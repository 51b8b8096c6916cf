//! Starting and stopping a server.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;
use subtarget_cache::Cache;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tonic::service::Routes;
use tonic::transport::{self, Certificate, Identity, ServerTlsConfig};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::access::Access;
use super::routes::{self, SERVICE_NAME};
use super::service::Service;
use super::start_error::StartError;
use crate::engine::Engine;
use crate::{Config, TlsFiles};

/// Within the 30 seconds that Kubernetes allows by default, with time left to flush.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const KEEPALIVE: Duration = Duration::from_secs(30);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const STREAMS_PER_CONNECTION: u32 = 256;
/// Requests that wait for memory leave their windows unread. The connection's window outlasts as
/// many of those as may wait, so that small calls beside them still get through.
const STREAM_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = 144 * STREAM_WINDOW;

/// A running server. Dropping it stops listening without flushing; prefer [`Server::stop`].
pub struct Server {
    address: SocketAddr,
    metrics_address: Option<SocketAddr>,
    service: Arc<Service>,
    health: HealthReporter,
    listeners: JoinSet<()>,
    drain_delay: Duration,
}

impl Server {
    /// Returns once the store is open. Until then health is NOT_SERVING, and calls wait.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let service = Arc::new(Service::new(&config, Access::new(&config)?));
        let transport = grpc_transport(config.tls.as_ref())?;
        let (health, health_service) = tonic_health::server::health_reporter();
        let (listener, address) = bind(config.listen).await?;
        let mut server = Self {
            address,
            metrics_address: None,
            service: service.clone(),
            health,
            listeners: JoinSet::new(),
            drain_delay: config.drain_delay,
        };
        server.report(ServingStatus::NotServing).await;
        server.listen(transport, routes::grpc(&service, health_service), listener);
        if let Some(address) = config.metrics_listen {
            let (listener, address) = bind(address).await?;
            let transport = transport::Server::builder().accept_http1(true);
            server.listen(transport, routes::metrics(service.clone()), listener);
            server.metrics_address = Some(address);
        }

        let cache = Cache::open(subtarget_cache::Config {
            data_dir: config.data_dir.clone(),
            max_disk: config.max_disk,
            max_memory: config.cache_memory(),
            shared: config.shared_cache.clone(),
        });
        let engine = Engine::new(
            cache.await?,
            service.admission.clone(),
            &config,
            &service.metrics,
        );
        assert!(
            service.engine.set(engine).is_ok(),
            "nothing else sets the engine"
        );
        server.report(ServingStatus::Serving).await;
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Reports NOT_SERVING, lets the calls in progress finish, and flushes the store.
    pub async fn stop(mut self) {
        self.report(ServingStatus::NotServing).await;
        tokio::time::sleep(self.drain_delay).await;
        // This ends the streams that watch health, which would otherwise hold up the drain.
        self.health.clear_service_status("").await;
        self.health.clear_service_status(SERVICE_NAME).await;
        self.service.draining.send_replace(true);
        if tokio::time::timeout(DRAIN_TIMEOUT, self.listeners.join_all())
            .await
            .is_err()
        {
            tracing::warn!("some calls did not finish in time");
        }
        self.service.engine().await.cache.close().await;
    }

    async fn report(&self, status: ServingStatus) {
        self.health.set_service_status("", status).await;
        self.health.set_service_status(SERVICE_NAME, status).await;
    }

    fn listen(&mut self, transport: transport::Server, routes: Routes, listener: TcpListener) {
        let serving = transport.serve_with_incoming_shutdown(
            routes,
            accepted_by(listener),
            self.service.drained(),
        );
        self.listeners.spawn(async {
            if let Err(error) = serving.await {
                tracing::error!(%error, "stopped listening");
            }
        });
    }
}

fn accepted_by(listener: TcpListener) -> impl Stream<Item = std::io::Result<TcpStream>> {
    futures_util::stream::unfold(listener, |listener| async {
        loop {
            let accepted = listener.accept().await;
            match accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
                Ok(stream) => return Some((Ok(stream), listener)),
                // The usual cause is a lack of file descriptors, which passes.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    })
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), StartError> {
    let bound = TcpListener::bind(address).await.and_then(|listener| {
        let address = listener.local_addr()?;
        Ok((listener, address))
    });
    bound.map_err(|cause| StartError::Listen { address, cause })
}

fn grpc_transport(tls: Option<&TlsFiles>) -> Result<transport::Server, StartError> {
    let transport = transport::Server::builder()
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(STREAM_WINDOW / 2)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE));
    let Some(files) = tls else {
        return Ok(transport);
    };
    let read = |path: &PathBuf| std::fs::read(path).map_err(|error| StartError::file(path, error));
    let identity = Identity::from_pem(read(&files.certificate)?, read(&files.key)?);
    let mut tls = ServerTlsConfig::new()
        .identity(identity)
        .timeout(HANDSHAKE_TIMEOUT);
    if let Some(client_ca) = &files.client_ca {
        tls = tls.client_ca_root(Certificate::from_pem(read(client_ca)?));
    }
    transport.tls_config(tls).map_err(|error| {
        let paths = [&files.certificate, &files.key]
            .into_iter()
            .chain(&files.client_ca);
        StartError::Tls {
            files: paths
                .map(|path| path.display().to_string())
                .collect::<Vec<_>>()
                .join(", "),
            cause: std::error::Error::source(&error)
                .unwrap_or(&error)
                .to_string(),
        }
    })
}
