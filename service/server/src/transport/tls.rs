//! The server's side of TLS, with certificates that are read again when their files change.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{AlertDescription, CertificateError, RootCertStore, ServerConfig};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::followed::Followed;
use super::start_error::StartError;
use crate::config::TlsFiles;

/// How long a refused peer gets to read the alert that says why.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
struct Pems {
    chain: Vec<u8>,
    key: Vec<u8>,
    client_ca: Option<Vec<u8>>,
}

#[derive(Clone)]
pub(super) struct Tls(Arc<Followed<ServerConfig>>);

impl Tls {
    pub(super) fn follow(files: &TlsFiles) -> Result<Self, StartError> {
        let pems = Pems::read(files)?;
        let config = pems.config().map_err(|cause| unusable(files, &*cause))?;
        let (polled, named) = (files.clone(), files.clone());
        let read = move || Pems::read(&polled).map_err(|error| error.to_string());
        let reload = move |pems: Result<Pems, String>| {
            let describe = |cause: Box<dyn Error>| unusable(&named, &*cause).to_string();
            let config = pems.and_then(|pems| pems.config().map_err(describe));
            match &config {
                Ok(_) => tracing::info!("reloaded certificates"),
                Err(cause) => tracing::warn!(cause, "cannot reload certificates; keeping the old"),
            }
            config.ok()
        };
        let followed = Followed::start(config, pems, read, reload);
        followed.map(Self).map_err(|cause| unusable(files, &cause))
    }

    /// The connection, unless its handshake fails. The log then says why.
    pub(super) async fn accept(
        &self,
        stream: TcpStream,
        peer: SocketAddr,
    ) -> Option<TlsStream<TcpStream>> {
        let handshake = TlsAcceptor::from(self.0.get()).accept(stream);
        let (error, mut stream) = match handshake.into_fallible().await {
            Ok(stream) => return Some(stream),
            Err(failed) => failed,
        };
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(cause) => {
                let help = remedy(cause);
                tracing::warn!(%peer, %cause, help, "a TLS handshake failed");
            }
            None => tracing::debug!(%peer, %error, "a connection ended before its handshake"),
        }
        // Closing with unread bytes would reset the connection, and the alert could be lost.
        let _ = stream.shutdown().await;
        let mut sink = tokio::io::sink();
        let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut sink)).await;
        None
    }
}

impl Pems {
    fn read(files: &TlsFiles) -> Result<Self, StartError> {
        let read = |path: &PathBuf| -> Result<_, StartError> {
            let text = std::fs::read(path).map_err(|error| StartError::file(path, error))?;
            Ok(subtarget_readers::decode_text(&text).into_owned())
        };
        Ok(Self {
            chain: read(&files.certificate)?,
            key: read(&files.key)?,
            client_ca: files.client_ca.as_ref().map(read).transpose()?,
        })
    }

    fn config(&self) -> Result<ServerConfig, Box<dyn Error>> {
        // The client uses ring too, and the provider that rustls prefers would be a second library.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca {
            None => builder.with_no_client_auth(),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates(pem)?);
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                builder.with_client_cert_verifier(verifier.build()?)
            }
        };
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .or(Err("the key's file holds no unencrypted PEM private key"))?;
        let mut config = builder.with_single_cert(certificates(&self.chain)?, key)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

fn certificates(pem: &[u8]) -> io::Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let found = parsed.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| io::Error::other("a certificate's file holds no PEM certificate"))
}

fn unusable(files: &TlsFiles, cause: &dyn Error) -> StartError {
    let paths = [&files.certificate, &files.key].into_iter();
    let paths = paths.chain(&files.client_ca).map(|it| it.to_string_lossy());
    StartError::Tls {
        files: Vec::from_iter(paths).join(", "),
        cause: cause.to_string(),
    }
}

/// What to change so that the handshake succeeds.
fn remedy(cause: &rustls::Error) -> Option<&'static str> {
    use CertificateError::*;
    use rustls::Error::*;
    Some(match cause {
        NoCertificatesPresented => "give the client --tls-client-cert and --tls-client-key",
        InvalidCertificate(Expired | ExpiredContext { .. }) => "renew the client's certificate",
        InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => {
            "the client's certificate is not valid yet; check the clocks"
        }
        InvalidCertificate(UnknownIssuer | BadSignature) => {
            "issue the client's certificate from the authority in --tls-client-ca"
        }
        InvalidCertificate(_) => {
            "issue the client's certificate as X.509 v3, with CA:FALSE and the usage clientAuth"
        }
        AlertReceived(AlertDescription::CertificateExpired) => {
            "renew the certificate in --tls-cert"
        }
        AlertReceived(_) => {
            "the client refused the certificate in --tls-cert: it must come from an authority that \
             the client trusts, have the server's name in subjectAltName, and say CA:FALSE"
        }
        InvalidMessage(_) => "the client does not speak TLS; give it an https:// address",
        NoApplicationProtocol => "the client must offer HTTP/2",
        _ => return None,
    })
}
