//! The way to a CAS: its address, certificates and headers.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use subtarget_proto::text;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::transport::StartError;

const MAX_HEADER_FILE_BYTES: u64 = 1 << 20;
/// HTTP/2's flow-control window: what a CAS may send before it is read.
const WINDOW_BYTES: u32 = 2 << 20;
/// A connection whose peer is gone is noticed, and replaced, after twice this.
const KEEPALIVE: Duration = Duration::from_secs(300);

/// A Remote Execution API store to fetch unknown SHA-256 digests from.
#[derive(Clone, Debug)]
pub struct CasConfig {
    /// `grpc://HOST:PORT`, or `grpcs://HOST:PORT` for TLS.
    pub url: String,
    pub instance_name: String,
    /// Lines of `NAME: VALUE` or `NAME=VALUE`, which go with every call.
    pub header_file: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate to show, and its key.
    pub identity_files: Option<(PathBuf, PathBuf)>,
    /// How long the CAS may take over one message.
    pub timeout: Duration,
}

impl CasConfig {
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            instance_name: String::new(),
            header_file: None,
            ca_file: None,
            identity_files: None,
            timeout: Duration::from_secs(5),
        }
    }

    /// No error repeats the URL, which could hold a password.
    pub(super) fn endpoint(&self) -> Result<Endpoint, StartError> {
        let refuse = |cause: &str| StartError::Cas(cause.to_owned());
        let malformed = || refuse("expected grpc://HOST:PORT or grpcs://HOST:PORT");
        let uri: Uri = self.url.trim().parse().map_err(|_| malformed())?;
        let (scheme, authority) = match (uri.scheme_str(), uri.authority()) {
            (Some("grpc"), Some(authority)) => ("http", authority),
            (Some("grpcs"), Some(authority)) => ("https", authority),
            _ => return Err(malformed()),
        };
        if authority.as_str().contains('@') {
            return Err(refuse("credentials belong in --cas-header-file"));
        }
        if uri.path_and_query().is_some_and(|rest| rest != "/") {
            return Err(refuse("an instance name belongs in --cas-instance"));
        }
        if authority.port().is_none() && authority.host() != authority.as_str() {
            return Err(malformed());
        }
        let endpoint = Endpoint::from_shared(format!("{scheme}://{authority}"))
            .map_err(|_| malformed())?
            .connect_timeout(self.timeout)
            .http2_keep_alive_interval(KEEPALIVE)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES);
        match (
            scheme,
            self.ca_file.is_some() || self.identity_files.is_some(),
        ) {
            ("http", false) => Ok(endpoint),
            ("http", true) => Err(refuse("certificates need grpcs://")),
            _ => endpoint.tls_config(self.tls()?).map_err(|error| {
                let cause = std::error::Error::source(&error).map(ToString::to_string);
                StartError::Cas(cause.unwrap_or_else(|| error.to_string()))
            }),
        }
    }

    fn tls(&self) -> Result<ClientTlsConfig, StartError> {
        let read = |path: &Path| fs::read(path).map_err(|cause| StartError::file(path, cause));
        let tls = ClientTlsConfig::new().timeout(self.timeout);
        let tls = match &self.ca_file {
            Some(path) => tls.ca_certificate(Certificate::from_pem(read(path)?)),
            None => tls.with_native_roots(),
        };
        Ok(match &self.identity_files {
            Some((certificate, key)) => {
                tls.identity(Identity::from_pem(read(certificate)?, read(key)?))
            }
            None => tls,
        })
    }
}

pub(super) fn read_headers(path: &Path) -> io::Result<HeaderMap> {
    let text = text::read(File::open(path)?, MAX_HEADER_FILE_BYTES)?;
    parse_headers(&text).map_err(io::Error::other)
}

/// The error about a line never shows it.
fn parse_headers(text: &[u8]) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (number, line) in text::filled_lines(text) {
        let line = String::from_utf8_lossy(line);
        let header = line.split_once([':', '=']).and_then(|(name, value)| {
            let name: HeaderName = name.trim().parse().ok()?;
            let mut value: HeaderValue = value.trim().parse().ok()?;
            value.set_sensitive(true);
            line.is_ascii().then_some((name, value))
        });
        let malformed = || format!("line {number}: expected NAME: VALUE, in ASCII");
        let (name, value) = header.ok_or_else(malformed)?;
        headers.append(name, value);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_written_as_for_curl_or_for_bazel() {
        let headers = parse_headers(b"# ci\rAuthorization: Basic YQ==\r\n\r\nx-key=a:b\n").unwrap();
        assert_eq!(headers["authorization"], "Basic YQ==");
        assert_eq!(headers["x-key"], "a:b");
        let cause = parse_headers(b"\nsecret token").unwrap_err();
        assert_eq!(cause, "line 2: expected NAME: VALUE, in ASCII");
    }

    #[test]
    fn a_url_is_a_scheme_and_an_address_and_is_never_repeated() {
        for (url, expected) in [
            ("127.0.0.1:1", "expected grpc://"),
            ("grpc://127.0.0.1:99999", "expected grpc://"),
            ("grpc://me:secret@127.0.0.1:1", "--cas-header-file"),
            ("grpc://127.0.0.1:1/secret", "--cas-instance"),
        ] {
            let cause = CasConfig::new(url).endpoint().unwrap_err().to_string();
            assert!(cause.contains(expected), "{url}: {cause}");
            assert!(!cause.contains("secret"));
        }
        assert!(CasConfig::new("grpc://[::1]:1/").endpoint().is_ok());
    }
}
