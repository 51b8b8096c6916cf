//! A client's settings.

use std::sync::Arc;
use std::time::Duration;

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::channel::{Bearer, Connection};
use crate::error::root_cause;
use crate::failover::Failover;
use crate::upload::ProgressSink;
use crate::{Client, Error, Progress};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A server that has frozen in the middle of a call is noticed after twice this.
const KEEPALIVE: Duration = Duration::from_secs(10);

/// Made by [`Client::builder`].
#[must_use]
pub struct Builder {
    endpoints: Vec<String>,
    token: Option<String>,
    authority: Option<Certificate>,
    identity: Option<Identity>,
    timeout: Duration,
    retries: u32,
    progress: Option<ProgressSink>,
}

impl Client {
    /// Each endpoint is `HOST:PORT`, `http://HOST:PORT` or `https://HOST:PORT`. They are tried in
    /// order, and the client stays with one for as long as it answers.
    pub fn builder(endpoints: impl IntoIterator<Item = impl Into<String>>) -> Builder {
        Builder {
            endpoints: endpoints.into_iter().map(Into::into).collect(),
            token: None,
            authority: None,
            identity: None,
            timeout: Duration::from_secs(120),
            retries: 5,
            progress: None,
        }
    }
}

impl Builder {
    /// Sends a bearer token with every call.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Trusts these PEM certificates instead of the system's, and turns TLS on.
    pub fn ca_certificate(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.authority = Some(Certificate::from_pem(pem));
        self
    }

    /// Presents a client certificate, and turns TLS on.
    pub fn identity(
        mut self,
        certificate_pem: impl AsRef<[u8]>,
        key_pem: impl AsRef<[u8]>,
    ) -> Self {
        self.identity = Some(Identity::from_pem(certificate_pem, key_pem));
        self
    }

    /// How long one attempt at a call may take; two minutes by default. An upload gets a second
    /// more for each MiB.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How often to go through the endpoints again once all have failed; 5 by default, which waits
    /// about a second in all.
    pub fn retries(mut self, retries: u32) -> Self {
        self.retries = retries;
        self
    }

    /// Calls `report` as the bytes of an upload go out.
    pub fn on_upload_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(report));
        self
    }

    /// Checks the settings. The client connects at its first call.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn build(self) -> Result<Client, Error> {
        if self.endpoints.is_empty() {
            return Err(Error::Config("no server was given".into()));
        }
        let bearer = Bearer::new(self.token.as_deref())?;
        let connect = |address: &String| {
            let endpoint = self
                .endpoint(address)
                .map_err(|cause| Error::Config(format!("server '{address}': {cause}")))?;
            Ok(Connection::new(
                endpoint.connect_lazy(),
                bearer.clone(),
                self.timeout,
            ))
        };
        let connections = self
            .endpoints
            .iter()
            .map(connect)
            .collect::<Result<_, Error>>()?;
        Ok(Client::new(
            Failover::new(connections, self.endpoints.join(", "), self.retries),
            self.progress,
        ))
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint, String> {
        let has_tls_settings = self.authority.is_some() || self.identity.is_some();
        let (is_tls, host) = match address.trim().split_once("://") {
            None => (has_tls_settings, address.trim()),
            Some(("https" | "grpcs", host)) => (true, host),
            Some(("http" | "grpc", _)) if has_tls_settings => {
                return Err("TLS settings need https://".into());
            }
            Some(("http" | "grpc", host)) => (false, host),
            Some(_) => return Err("the scheme must be http or https".into()),
        };
        let describe = |error: tonic::transport::Error| {
            root_cause(&error).unwrap_or_else(|| error.to_string())
        };
        let scheme = if is_tls { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{host}"))
            .map_err(describe)?
            .connect_timeout(self.timeout.min(CONNECT_TIMEOUT))
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE);
        if !is_tls {
            return Ok(endpoint);
        }
        let mut tls = match &self.authority {
            Some(authority) => ClientTlsConfig::new().ca_certificate(authority.clone()),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some(identity) = &self.identity {
            tls = tls.identity(identity.clone());
        }
        endpoint
            .tls_config(tls.timeout(self.timeout.min(CONNECT_TIMEOUT)))
            .map_err(describe)
    }
}
