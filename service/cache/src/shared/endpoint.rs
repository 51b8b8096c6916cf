//! Checked settings, and connecting with them.

use std::{fs, path::Path, time::Duration};

use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, IntoConnectionInfo, RedisResult,
    TlsCertificates, cluster::ClusterClient, io::tcp::TcpSettings,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::connection::Connection;
use crate::{OpenError, SharedConfig};

/// Enough to follow a slot that moved. Outages are left to the probe.
const CLUSTER_RETRIES: u32 = 3;
const CLUSTER_RETRY_WAIT_MS: (u64, u64) = (5, 50);
/// Far beyond any use, and short of what overflows Valkey's clock or ours.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(crate) struct Endpoint {
    client: Client,
    certificates: Option<TlsCertificates>,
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
        if config.ca_file.is_some() && !matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            return Err(refuse("a CA file needs a rediss:// or valkeys:// URL"));
        }
        let certificates = config
            .ca_file
            .as_deref()
            .map(read_certificates)
            .transpose()?;
        let client = match certificates.clone() {
            Some(certificates) => Client::build_with_tls(info, certificates),
            None => Client::open(info),
        };
        Ok(Endpoint {
            client: client.map_err(|error| refuse(&error.to_string()))?,
            certificates,
            expiry: config.expiry.min(LONGEST),
            timeout: config.timeout.min(LONGEST),
        })
    }

    /// The host and port, for logs.
    pub(super) fn address(&self) -> &ConnectionAddr {
        self.client.get_connection_info().addr()
    }

    /// Asks the server whether it is part of a cluster. The caller sets the deadline.
    pub(super) async fn connect(&self) -> RedisResult<Connection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let mut single = self
            .client
            .get_multiplexed_async_connection_with_config(&config)
            .await?;
        match redis::cmd("CLUSTER")
            .arg("SLOTS")
            .exec_async(&mut single)
            .await
        {
            Ok(()) => Ok(Connection::Cluster(
                self.cluster()?.get_async_connection().await?,
            )),
            Err(refusal) if refusal.code().is_some() => Ok(Connection::Single(single)),
            Err(error) => Err(error),
        }
    }

    fn cluster(&self) -> RedisResult<ClusterClient> {
        let builder = ClusterClient::builder([self.client.get_connection_info().clone()])
            .tcp_settings(tcp_settings())
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(CLUSTER_RETRY_WAIT_MS.0)
            .max_retry_wait(CLUSTER_RETRY_WAIT_MS.1)
            .response_timeout(self.timeout);
        match self.certificates.clone() {
            Some(certificates) => builder.certs(certificates).build(),
            None => builder.build(),
        }
    }
}

fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

fn read_certificates(path: &Path) -> Result<TlsCertificates, OpenError> {
    let pem = fs::read(path).map_err(|cause| OpenError::CaFile {
        path: path.to_owned(),
        cause,
    })?;
    if CertificateDer::from_pem_slice(&pem).is_err() {
        return Err(OpenError::SharedSettings(format!(
            "{} holds no PEM certificate",
            path.display()
        )));
    }
    Ok(TlsCertificates {
        client_tls: None,
        root_cert: Some(pem),
    })
}
