//! Who may call what. Client certificates are checked earlier, in the TLS handshake.

use std::path::PathBuf;

use axum::http::{HeaderMap, header};

use super::start_error::StartError;
use super::tokens::{TokenHash, Tokens};
use crate::Config;
use crate::failure::Failure;

#[derive(Clone, Copy)]
pub(super) enum Role {
    Anyone,
    Worker,
    Admin,
}

impl Role {
    /// What a call to `path` takes. Unknown paths, like reflection, take a worker.
    pub(super) fn required_for(path: &str) -> Self {
        if path.starts_with("/grpc.health.v1.Health/") {
            Self::Anyone
        } else if path.starts_with("/subtarget.v1.AdminService/") {
            Self::Admin
        } else {
            Self::Worker
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Caller {
    token: Option<TokenHash>,
}

impl Caller {
    pub(super) fn from_headers(headers: &HeaderMap) -> Self {
        let token = || {
            let (scheme, token) = headers
                .get(header::AUTHORIZATION)?
                .to_str()
                .ok()?
                .split_once(' ')?;
            scheme
                .eq_ignore_ascii_case("bearer")
                .then(|| blake3::hash(token.trim().as_bytes()))
        };
        Self { token: token() }
    }
}

pub(super) struct Access {
    workers: Option<Tokens>,
    admins: Option<Tokens>,
    /// The server is somebody's own: on loopback, without credentials.
    is_private: bool,
}

impl Access {
    pub(super) fn new(config: &Config) -> Result<Self, StartError> {
        let has_client_ca = config
            .tls
            .as_ref()
            .is_some_and(|tls| tls.client_ca.is_some());
        let is_anonymous = config.token_file.is_none() && !has_client_ca;
        let is_loopback = config.listen.ip().to_canonical().is_loopback();
        if is_anonymous && !is_loopback && !config.allow_anonymous {
            return Err(StartError::Anonymous(config.listen));
        }
        if config.token_file.is_some() && config.tls.is_none() && !is_loopback {
            tracing::warn!("tokens cross the network in the clear; set --tls-cert and --tls-key");
        }
        let follow = |path: &Option<PathBuf>| {
            let follow = |path: &PathBuf| {
                Tokens::follow(path).map_err(|error| StartError::file(path, error))
            };
            path.as_ref().map(follow).transpose()
        };
        Ok(Self {
            workers: follow(&config.token_file)?,
            admins: follow(&config.admin_token_file)?,
            is_private: is_anonymous && is_loopback,
        })
    }

    pub(super) fn check(&self, caller: &Caller, role: Role) -> Result<(), Failure> {
        let holds = |tokens: &Option<Tokens>| match (tokens, &caller.token) {
            (Some(tokens), Some(token)) => tokens.contains(token),
            _ => false,
        };
        match role {
            Role::Anyone => Ok(()),
            _ if holds(&self.admins) => Ok(()),
            Role::Worker if self.workers.is_none() || holds(&self.workers) => Ok(()),
            Role::Admin if self.admins.is_none() && self.is_private => Ok(()),
            Role::Admin if self.admins.is_none() => Err(Failure::Forbidden(
                "the server has no administrators (--admin-token-file)",
            )),
            Role::Admin if holds(&self.workers) => {
                Err(Failure::Forbidden("this call needs an admin token"))
            }
            _ if caller.token.is_none() => {
                Err(Failure::Unauthenticated("this call needs a bearer token"))
            }
            _ => Err(Failure::Unauthenticated("the bearer token is not known")),
        }
    }
}
