//! Says why a TLS handshake failed, and what to change.

use std::error::Error;
use std::io::{self, ErrorKind::ConnectionReset, ErrorKind::UnexpectedEof};

use rustls::{AlertDescription as Alert, CertificateError as Certificate};
use tonic::{ConnectError, Status};

const CLIENT_CERTIFICATE: &str = "give a client certificate that is in date, says CA:FALSE, allows \
     client authentication, and is signed by the server's --tls-client-ca";
const NO_TLS: &str = "write http:// and give no TLS settings, or start it with --tls-cert";

pub(crate) fn tls_error(status: &Status) -> Option<&rustls::Error> {
    let mut next = status.source();
    while let Some(cause) = next {
        if let Some(error) = cause.downcast_ref() {
            return Some(error);
        }
        // An I/O error's `source` skips the error that it wraps.
        next = match cause.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as &dyn Error),
            None => cause.source(),
        };
    }
    None
}

pub(crate) fn explain(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(cause) => {
            format!(
                "the server's certificate is refused: {}",
                about_server(cause)
            )
        }
        rustls::Error::AlertReceived(Alert::CertificateRequired) => {
            format!("the server asks for a certificate; {CLIENT_CERTIFICATE}")
        }
        rustls::Error::AlertReceived(
            alert @ (Alert::BadCertificate
            | Alert::UnsupportedCertificate
            | Alert::CertificateRevoked
            | Alert::CertificateExpired
            | Alert::CertificateUnknown
            | Alert::UnknownCA
            | Alert::DecryptError),
        ) => format!("the server refuses the certificate ({alert:?}); {CLIENT_CERTIFICATE}"),
        rustls::Error::InvalidMessage(_) => format!("the server does not speak TLS; {NO_TLS}"),
        _ => error.to_string(),
    }
}

fn about_server(cause: &Certificate) -> String {
    let advice = match cause {
        Certificate::UnknownIssuer | Certificate::BadSignature => {
            return "no trusted authority signed it; give that authority's certificate (--tls-ca)"
                .into();
        }
        Certificate::Expired
        | Certificate::ExpiredContext { .. }
        | Certificate::NotValidYet
        | Certificate::NotValidYetContext { .. } => "renew it, or set this machine's clock",
        Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => {
            "call the server by a name in its subjectAltName, or add this name there"
        }
        Certificate::InvalidPurpose | Certificate::InvalidPurposeContext { .. } => {
            "issue it with extendedKeyUsage=serverAuth"
        }
        // These are an authority's certificate used as the server's, and one of X.509 version 1.
        _ => "issue it with basicConstraints=CA:FALSE and a subjectAltName",
    };
    format!("{cause}; {advice}")
}

/// For a server that closes the connection before its first answer, which may hide its alert.
pub(crate) fn about_hang_up(status: &Status, is_tls: bool) -> Option<String> {
    let causes = || std::iter::successors(status.source(), |&cause| cause.source());
    let is_in_handshake = causes().any(|cause| cause.is::<ConnectError>());
    let is_cut = causes()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|error| matches!(error.kind(), ConnectionReset | UnexpectedEof));
    match (is_in_handshake, is_tls) {
        (false, true) => Some(format!("if the server asks for one, {CLIENT_CERTIFICATE}")),
        (false, false) => Some("if the server uses TLS, write https://".into()),
        (true, true) if is_cut => Some(format!("if the server does not speak TLS, {NO_TLS}")),
        (true, _) => None,
    }
}
