//! A client's settings.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::address::{self, Credentials};
use crate::channel::{Connection, Headers};
use crate::error::root_cause;
use crate::failover::{Failover, LONG_SILENCE, Policy};
use crate::upload::ProgressSink;
use crate::{Client, Error, Progress};

/// Made by [`Client::builder`].
#[must_use]
pub struct Builder {
    endpoints: Vec<String>,
    token: Option<String>,
    label: String,
    digest_index: Option<PathBuf>,
    authority: Option<Certificate>,
    identity: Option<Identity>,
    policy: Policy,
    progress: Option<ProgressSink>,
}

impl Client {
    /// Each endpoint is `HOST:PORT`, `http://HOST:PORT` or `https://HOST:PORT`. They are tried in
    /// order, and the client stays with one for as long as it answers. It leaves one that has been
    /// silent for two or three seconds.
    pub fn builder(endpoints: impl IntoIterator<Item = impl Into<String>>) -> Builder {
        Builder {
            endpoints: endpoints.into_iter().map(Into::into).collect(),
            token: None,
            label: String::new(),
            digest_index: None,
            authority: None,
            identity: None,
            policy: Policy {
                timeout: Duration::from_secs(120),
                retries: 5,
                has_fallback: false,
            },
            progress: None,
        }
    }
}

impl Builder {
    /// Sends a bearer token with every call. Without TLS, each endpoint must be on loopback or
    /// begin with `http://`.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Names the caller's job in the server's log, which keeps 256 bytes of it. It is no part of a
    /// cache key.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = label.into();
        self
    }

    /// Remembers the digests of files in this file of 4 MiB, which processes may share. A file whose
    /// size and times have not changed is then not read. An index that cannot be used is ignored.
    pub fn digest_index(mut self, path: impl Into<PathBuf>) -> Self {
        self.digest_index = Some(path.into());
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

    /// How long one attempt at a call may take, and how long a busy server is waited for; two
    /// minutes by default. An upload gets a second more for each MiB.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.policy.timeout = timeout;
        self
    }

    /// How often to go through the endpoints again once all have failed; 5 by default, which waits
    /// about a second in all. Waiting for a busy server does not count.
    pub fn retries(mut self, retries: u32) -> Self {
        self.policy.retries = retries;
        self
    }

    /// Says that the caller can do without a server. A call then fails once the servers have been
    /// silent, unreachable or busy for about four seconds.
    pub fn has_fallback(mut self, has_fallback: bool) -> Self {
        self.policy.has_fallback = has_fallback;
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
        // This comes before any message that repeats an address.
        if self.endpoints.iter().any(|address| address.contains('@')) {
            let cause = "a server's address cannot hold a user or a password; give a token instead";
            return Err(Error::Config(cause.into()));
        }
        let headers = Headers::new(self.token.as_deref(), &self.label)?;
        let connect = |address: &String| {
            let endpoint = self
                .endpoint(address)
                .map_err(|cause| Error::Config(format!("server '{address}': {cause}")))?;
            Ok(Connection::new(
                endpoint,
                headers.clone(),
                self.policy.timeout,
            ))
        };
        let connections = self
            .endpoints
            .iter()
            .map(connect)
            .collect::<Result<_, Error>>()?;
        Ok(Client::new(
            Failover::new(connections, self.endpoints.join(", "), self.policy),
            self.progress,
            self.digest_index,
        ))
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint, String> {
        let credentials = Credentials {
            has_token: self.token.is_some(),
            has_tls_settings: self.authority.is_some() || self.identity.is_some(),
        };
        // There are no HTTP/2 pings, because many peers close a connection that sends them often.
        let endpoint =
            Endpoint::from(address::parse(address, credentials)?).connect_timeout(LONG_SILENCE);
        if endpoint.uri().scheme_str() != Some("https") {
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
            .tls_config(tls)
            .map_err(|error| root_cause(&error).unwrap_or_else(|| error.to_string()))
    }
}
