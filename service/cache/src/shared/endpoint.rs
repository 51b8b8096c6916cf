//! Checked settings, and connecting with them.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use futures_util::future::select_ok;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind,
    IntoConnectionInfo, RedisError, RedisResult, TlsCertificates, cluster::ClusterClient,
    io::tcp::TcpSettings,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use super::connection::{Address, Connection, cluster_slots};
use crate::{IdentityFiles, OpenError, SharedConfig};

/// Enough to follow a slot that moved. Outages are left to the probe.
const CLUSTER_RETRIES: u32 = 3;
const CLUSTER_RETRY_WAIT_MS: (u64, u64) = (5, 50);
/// Far beyond any use, and short of what overflows Valkey's clock or ours.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(crate) struct Endpoint {
    info: ConnectionInfo,
    ca_file: Option<PathBuf>,
    identity: Option<IdentityFiles>,
    pub(super) expiry: Duration,
    pub(super) timeout: Duration,
}

impl Endpoint {
    pub(crate) fn new(config: &SharedConfig) -> Result<Endpoint, OpenError> {
        let refuse = |cause: &str| OpenError::SharedSettings(cause.to_owned());
        if config.expiry.min(config.timeout) < Duration::from_millis(1) {
            return Err(refuse(
                "the expiry and the timeout must be at least a millisecond",
            ));
        }
        // The URL may hold the password, so no message repeats it.
        let mut info = config.url.as_str().into_connection_info().map_err(|_| {
            refuse("the URL must have the form redis://HOST[:PORT], or begin with rediss, valkey or valkeys")
        })?;
        if let Some(password) = &config.password {
            let settings = info.redis_settings().clone().set_password(password);
            info = info.set_redis_settings(settings);
        }
        let info = info.set_tcp_settings(tcp_settings());
        let has_tls_files = config.ca_file.is_some() || config.identity.is_some();
        if has_tls_files && !matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            return Err(refuse(
                "a CA file or a certificate needs a rediss:// or valkeys:// URL",
            ));
        }
        let endpoint = Endpoint {
            info,
            ca_file: config.ca_file.clone(),
            identity: config.identity.clone(),
            expiry: config.expiry.min(LONGEST),
            timeout: config.timeout.min(LONGEST),
        };
        client(endpoint.info.clone(), endpoint.certificates()?)
            .map_err(|error| refuse(&error.to_string()))?;
        Ok(endpoint)
    }

    /// The host and port, for logs.
    pub(super) fn address(&self) -> &ConnectionAddr {
        self.info.addr()
    }

    /// Makes two connections, through whichever answers first of the server in the URL and the
    /// `known` nodes of its cluster. The caller sets the deadline.
    pub(super) async fn connect(&self, known: &[Address]) -> RedisResult<[Connection; 2]> {
        let unusable = |error: OpenError| {
            RedisError::from((ErrorKind::InvalidClientConfig, "TLS", error.to_string()))
        };
        let certificates = self.certificates().map_err(unusable)?;
        let known = known.iter().map(|address| self.info_at(address));
        let attempts = known.chain([self.info.clone()]).map(|info| {
            let certificates = certificates.clone();
            Box::pin(async move {
                let connect = || connect_through(info.clone(), certificates.clone());
                Ok(tokio::try_join!(connect(), connect())?.into())
            })
        });
        select_ok(attempts).await.map(|(pair, _)| pair)
    }

    fn info_at(&self, (node_host, node_port): &Address) -> ConnectionInfo {
        let mut address = self.info.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut address
        {
            (*host, *port) = (node_host.clone(), *node_port);
        }
        self.info.clone().set_addr(address)
    }

    /// Reads the files as they are now, since certificates are renewed in place.
    fn certificates(&self) -> Result<Option<TlsCertificates>, OpenError> {
        let root_cert = self.ca_file.as_deref();
        let root_cert = root_cert.map(|path| read_pem::<CertificateDer>(path, "CA", "certificate"));
        let client_tls = self.identity.as_ref().map(|files| {
            let what = "certificate";
            Ok::<_, OpenError>(ClientTlsConfig {
                client_cert: read_pem::<CertificateDer>(&files.certificate, what, what)?,
                client_key: read_pem::<PrivateKeyDer>(&files.key, "key", "private key")?,
            })
        });
        let (root_cert, client_tls) = (root_cert.transpose()?, client_tls.transpose()?);
        let has_any = root_cert.is_some() || client_tls.is_some();
        Ok(has_any.then_some(TlsCertificates {
            client_tls,
            root_cert,
        }))
    }
}

fn client(info: ConnectionInfo, certificates: Option<TlsCertificates>) -> RedisResult<Client> {
    match certificates {
        Some(certificates) => Client::build_with_tls(info, certificates),
        None => Client::open(info),
    }
}

/// Asks the server whether it is part of a cluster, and connects to all of it if so.
async fn connect_through(
    info: ConnectionInfo,
    certificates: Option<TlsCertificates>,
) -> RedisResult<Connection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let mut single = client(info.clone(), certificates.clone())?
        .get_multiplexed_async_connection_with_config(&config)
        .await?;
    match cluster_slots().exec_async(&mut single).await {
        Ok(()) => {}
        Err(refusal) if refusal.code().is_some() => return Ok(Connection::Single(single)),
        Err(error) => return Err(error),
    }
    let mut builder = ClusterClient::builder([info])
        .tcp_settings(tcp_settings())
        .retries(CLUSTER_RETRIES)
        .min_retry_wait(CLUSTER_RETRY_WAIT_MS.0)
        .max_retry_wait(CLUSTER_RETRY_WAIT_MS.1);
    if let Some(certificates) = certificates {
        builder = builder.certs(certificates);
    }
    let cluster = builder.build()?.get_async_connection().await?;
    Ok(Connection::Cluster(cluster))
}

fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

/// The file's bytes, if it holds a `T`.
fn read_pem<T: PemObject>(
    path: &Path,
    what: &'static str,
    item: &str,
) -> Result<Vec<u8>, OpenError> {
    let pem = fs::read(path).map_err(|cause| OpenError::PemFile {
        what,
        path: path.to_owned(),
        cause,
    })?;
    if T::from_pem_slice(&pem).is_err() {
        let cause = format!("{} holds no PEM {item}", path.display());
        return Err(OpenError::SharedSettings(cause));
    }
    Ok(pem)
}
