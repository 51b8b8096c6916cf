//! A server's address as people write it, and what may be sent there.

use std::net::IpAddr;

use tonic::codegen::http::Uri;

/// What the client has been given, apart from addresses.
#[derive(Clone, Copy)]
pub(crate) struct Credentials {
    pub has_token: bool,
    pub has_tls_settings: bool,
}

/// The `http` or `https` URI that `address` stands for.
pub(crate) fn parse(address: &str, credentials: Credentials) -> Result<Uri, String> {
    let (scheme, host) = match address.trim().split_once("://") {
        Some((scheme, host)) => (Some(scheme), host),
        None => (None, address.trim()),
    };
    let is_tls = match scheme {
        None => credentials.has_tls_settings,
        Some("https" | "grpcs") => true,
        Some("http" | "grpc") if credentials.has_tls_settings => {
            return Err("TLS settings need https://".into());
        }
        Some("http" | "grpc") => false,
        Some(_) => return Err("the scheme must be http or https".into()),
    };
    let uri = format!("{}://{host}", if is_tls { "https" } else { "http" });
    let uri = uri.parse::<Uri>().map_err(|error| error.to_string())?;
    if credentials.has_token && !is_tls && scheme != Some("http") && !is_loopback(&uri) {
        return Err(format!(
            "the token would cross the network unencrypted; write https://{host} for TLS, \
             or http://{host} to send it all the same"
        ));
    }
    Ok(uri)
}

fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => ip.to_canonical().is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_unencrypted_only_to_loopback_or_where_the_address_says_http() {
        let is_allowed = |address, has_token, has_tls_settings| {
            let credentials = Credentials {
                has_token,
                has_tls_settings,
            };
            parse(address, credentials).is_ok()
        };
        for address in [
            "localhost:1",
            "127.0.0.2:1",
            "[::1]:1",
            "[::ffff:127.0.0.1]:1",
            "grpc://localhost:1",
            "http://cache:1",
            "https://cache:1",
            "grpcs://cache:1",
        ] {
            assert!(is_allowed(address, true, false), "{address}");
        }
        for address in [
            "cache:1",
            "grpc://cache:1",
            "192.0.2.1:1",
            "[2001:db8::1]:1",
            "localhost.example:1",
            "127.0.0.1.example:1",
        ] {
            assert!(!is_allowed(address, true, false), "{address}");
            assert!(is_allowed(address, false, false), "{address}");
        }
        assert!(is_allowed("cache:1", true, true));
    }
}
