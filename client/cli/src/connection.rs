//! The way to a server: its options, and a client that can be called without `async`.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use subtarget_client::{Client, Error};
use subtarget_proto::{Fault, text};
use tokio::runtime::Runtime;
use tonic::{Code, Status};

use crate::allowance::Allowance;
use crate::failure::{Cause, Failure, InFile, Result};
use crate::input;
use crate::output::progress;

const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";

// The TLS options are named apart from those of `serve`, whose variables are also set where
// `health` runs as a container's health check.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
#[group(id = "connection")]
pub(crate) struct Options {
    /// HOST:PORT, or an http:// or https:// URL; give several for failover
    #[arg(
        long,
        value_name = "URL",
        env = "SUBTARGET_SERVER",
        hide_env_values = true,
        value_delimiter = ','
    )]
    server: Vec<String>,

    /// A file whose first token is sent; by default $SUBTARGET_TOKEN, then $SUBTARGET_TOKEN_FILE
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Trust these PEM certificates in place of the system's
    #[arg(long, value_name = "FILE", env = "SUBTARGET_TLS_CA")]
    tls_ca: Option<PathBuf>,

    /// The PEM certificate to show to a server that asks for one
    #[arg(
        long,
        value_name = "FILE",
        env = "SUBTARGET_TLS_CLIENT_CERT",
        requires = "tls_client_key"
    )]
    tls_client_cert: Option<PathBuf>,

    /// The PEM key of that certificate
    #[arg(
        long,
        value_name = "FILE",
        env = "SUBTARGET_TLS_CLIENT_KEY",
        requires = "tls_client_cert"
    )]
    tls_client_key: Option<PathBuf>,

    /// How long to wait for an answer, or for a busy server, such as 30s
    #[arg(long, value_name = "TIME", env = "SUBTARGET_TIMEOUT", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,

    /// How often to try again when no server answers
    #[arg(long, value_name = "COUNT", env = "SUBTARGET_RETRIES")]
    retries: Option<u32>,

    /// The name of this job, for the server's log
    #[arg(long, value_name = "TEXT", env = "SUBTARGET_LABEL")]
    label: Option<OsString>,
}

impl Options {
    pub(crate) fn names_a_server(&self) -> bool {
        !self.endpoints().is_empty()
    }

    /// The same way to the server, for another process. Unless told to, it tries nothing twice.
    pub(crate) fn arguments(&self) -> Vec<OsString> {
        let path = |path: &Option<PathBuf>| path.clone().map(OsString::from);
        let timeout = self.timeout.map(humantime::format_duration);
        let options = [
            ("--server=", Some(self.endpoints().join(",").into())),
            ("--token-file=", path(&self.token_file)),
            ("--tls-ca=", path(&self.tls_ca)),
            ("--tls-client-cert=", path(&self.tls_client_cert)),
            ("--tls-client-key=", path(&self.tls_client_key)),
            ("--timeout=", timeout.map(|it| it.to_string().into())),
            (
                "--retries=",
                Some(self.retries.unwrap_or(0).to_string().into()),
            ),
        ];
        let joined = |(name, value): (&str, Option<OsString>)| {
            Some(OsString::from_iter([name.into(), value?]))
        };
        options.into_iter().filter_map(joined).collect()
    }

    pub(crate) fn connect(&self) -> Result<Connection> {
        self.connect_with(self.token()?, false)
    }

    /// A connection whose calls give up within seconds on servers that do not answer.
    pub(crate) fn connect_with_fallback(&self) -> Result<Connection> {
        self.connect_with(self.token()?, true)
    }

    pub(crate) fn connect_without_token(&self) -> Result<Connection> {
        self.connect_with(None, false)
    }

    fn connect_with(&self, token: Option<String>, has_fallback: bool) -> Result<Connection> {
        let mut endpoints = self.endpoints();
        if endpoints.is_empty() {
            endpoints = own_server(variable("SUBTARGET_LISTEN").as_deref());
        }
        let mut builder = Client::builder(endpoints).has_fallback(has_fallback);
        if let Some(token) = token {
            builder = builder.token(token);
        }
        if let Some(path) = &self.tls_ca {
            builder = builder.ca_certificate(input::read(path)?);
        }
        if let (Some(certificate), Some(key)) = (&self.tls_client_cert, &self.tls_client_key) {
            builder = builder.identity(input::read(certificate)?, input::read(key)?);
        }
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(retries) = self.retries {
            builder = builder.retries(retries);
        }
        if let Some(label) = &self.label {
            builder = builder.label(label.to_string_lossy());
        }
        if let Some(folder) = cache_folder() {
            builder = builder.digest_index(folder.join("subtarget/digests"));
        }
        if io::stderr().is_terminal() {
            builder = builder.on_upload_progress(progress::show);
        }

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        // Never dropped, since that would wait for a name look-up that has timed out.
        let runtime = Box::leak(Box::new(runtime.map_err(Failure::usage)?));
        let client = runtime.block_on(async { builder.build() })?;
        Ok(Connection {
            runtime,
            client,
            allowance: None,
        })
    }

    fn endpoints(&self) -> Vec<String> {
        let endpoints = self
            .server
            .iter()
            .map(|endpoint| endpoint.trim().to_owned());
        endpoints.filter(|endpoint| !endpoint.is_empty()).collect()
    }

    fn token(&self) -> Result<Option<String>> {
        match (
            &self.token_file,
            variable("SUBTARGET_TOKEN"),
            variable("SUBTARGET_TOKEN_FILE"),
        ) {
            (Some(path), ..) => read_token(path).map(Some),
            (None, None, Some(path)) => read_token(Path::new(&path)).map(Some),
            (None, token, _) => Ok(token),
        }
    }
}

pub(crate) struct Connection {
    runtime: &'static Runtime,
    client: Client,
    allowance: Option<Allowance>,
}

impl Connection {
    /// Its calls end, whatever the server does, once they have used up `allowance`.
    pub(crate) fn within(self, allowance: &Allowance) -> Self {
        let allowance = Some(allowance.clone());
        Self { allowance, ..self }
    }

    pub(crate) fn call<T>(&self, call: impl AsyncFnOnce(&Client) -> Result<T, Error>) -> Result<T> {
        let call = call(&self.client);
        let result = match &self.allowance {
            None => Ok(self.runtime.block_on(call)),
            Some(allowance) => allowance.spend(|deadline| {
                (self.runtime)
                    .block_on(async { tokio::time::timeout_at(deadline.into(), call).await })
            }),
        };
        progress::clear();
        let late = |_| {
            Failure::new(
                Cause::Unreachable,
                "no server answered while a step may wait",
            )
        };
        Ok(result.map_err(late)??)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(status) => status.into(),
            Error::Unreachable { .. } | Error::Busy { .. } => Self::new(Cause::Unreachable, error),
            _ => Self::usage(error),
        }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let message = status.message();
        if let Some(fault) = Fault::of(&status) {
            return Self::new(Cause::Input(fault), message);
        }
        match status.code() {
            Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled => {
                Self::new(Cause::Unreachable, message)
            }
            Code::Unauthenticated => {
                Self::usage(message).note("give a token with --token-file or SUBTARGET_TOKEN")
            }
            code if message.is_empty() => Self::usage(code),
            _ => Self::usage(message),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The XDG specification has a relative path count as unset.
fn cache_folder() -> Option<PathBuf> {
    let folder = |name| Some(PathBuf::from(env::var_os(name)?)).filter(|it| it.is_absolute());
    folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))
}

/// Where a `serve` that runs in this environment is reached.
fn own_server(listen: Option<&str>) -> Vec<String> {
    let Some(address) = listen.and_then(|listen| listen.parse::<SocketAddr>().ok()) else {
        return vec![DEFAULT_ADDRESS.to_owned()];
    };
    let at = |ip: IpAddr| SocketAddr::new(ip, address.port()).to_string();
    match address {
        _ if !address.ip().is_unspecified() => vec![address.to_string()],
        SocketAddr::V4(_) => vec![at(Ipv4Addr::LOCALHOST.into())],
        // A container may lack either loopback address.
        SocketAddr::V6(_) => vec![
            at(Ipv6Addr::LOCALHOST.into()),
            at(Ipv4Addr::LOCALHOST.into()),
        ],
    }
}

fn read_token(path: &Path) -> Result<String> {
    let tokens = File::open(path).and_then(text::tokens).in_file(path)?;
    let first = tokens.into_iter().next();
    let first = first.unwrap_or_else(|| Err("the file holds no token".into()));
    first.map_err(|cause| Failure::in_file(path, cause))
}

#[cfg(test)]
mod tests {
    use super::own_server;

    #[test]
    fn the_default_server_follows_the_listening_address() {
        for (listen, expected) in [
            (None, "127.0.0.1:50051"),
            (Some("0.0.0.0:7000"), "127.0.0.1:7000"),
            (Some("[::]:7000"), "[::1]:7000,127.0.0.1:7000"),
            (Some("127.0.0.2:7000"), "127.0.0.2:7000"),
        ] {
            assert_eq!(own_server(listen).join(","), expected);
        }
    }
}
