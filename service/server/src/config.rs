//! A server's settings.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use subtarget_cache::SharedConfig;

use crate::cas::CasConfig;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Everything that `subtarget serve` can be told; `docs/operations.md` explains each setting.
#[derive(Clone, Debug)]
pub struct Config {
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub max_disk: u64,
    pub max_memory: u64,
    pub shared_cache: Option<SharedConfig>,
    pub cas: Option<CasConfig>,
    pub metrics_listen: Option<SocketAddr>,
    pub allow_anonymous: bool,
    pub token_file: Option<PathBuf>,
    pub admin_token_file: Option<PathBuf>,
    pub tls: Option<TlsFiles>,
    /// How long a stopping server reports NOT_SERVING before it turns calls away.
    pub drain_delay: Duration,
    pub limits: Limits,
}

impl Config {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 50051).into(),
            data_dir: data_dir.into(),
            max_disk: 10 * GIB,
            max_memory: GIB,
            shared_cache: None,
            cas: None,
            metrics_listen: None,
            allow_anonymous: false,
            token_file: None,
            admin_token_file: None,
            tls: None,
            drain_delay: Duration::ZERO,
            limits: Limits::default(),
        }
    }

    /// The cache's share of `max_memory`.
    pub(crate) fn cache_memory(&self) -> u64 {
        self.max_memory / 8 * 3
    }

    /// HTTP/2's flow-control window for each call, which the server buffers without being asked.
    pub(crate) fn stream_window(&self) -> u32 {
        (self.max_memory / 4096).clamp(64 << 10, 256 << 10) as u32
    }

    /// The bytes of records that one decision may load. The rules take as much again, and the
    /// process needs some memory however small its setting is.
    pub(crate) fn record_allowance(&self) -> u64 {
        let half = self.max_memory / 2;
        half.saturating_sub(8 * MIB).max(half / 2)
    }

    /// The bytes that the symbols of one file may take while it is parsed.
    pub(crate) fn parse_allowance(&self) -> usize {
        usize::try_from(self.max_memory / 8 * 7).unwrap_or(usize::MAX)
    }

    /// The entries of a question, each of which takes a kilobyte or so by the time it is answered.
    pub(crate) fn max_question_entries(&self) -> usize {
        let fitting = usize::try_from(self.max_memory / 2048).unwrap_or(usize::MAX);
        self.limits.max_entries.min(fitting)
    }

    /// A message is held whole, so `max_memory` bounds it too.
    pub(crate) fn fit_limits_to_memory(&mut self) {
        self.limits.max_message = self.limits.max_message.min(self.max_memory / 4);
    }
}

/// PEM files.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// Where set, clients need a certificate from this authority.
    pub client_ca: Option<PathBuf>,
}

/// What one caller may ask. A refusal names the flag of the same name.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes of one request or response.
    pub max_message: u64,
    /// Bytes of one uploaded file.
    pub max_file: u64,
    /// Modules, digests or names in one request.
    pub max_entries: usize,
    /// Depth of bitcode blocks, types or metadata.
    pub max_nesting: usize,
    /// Small calls in progress; separately, uploads, and Resolve streams.
    pub max_calls: usize,
    /// For a unary call, and for the arrival of one message of a stream.
    pub call_timeout: Duration,
    /// How long a caller may neither send what it began nor read what it asked for.
    pub stall_timeout: Duration,
}

impl Limits {
    /// Bytes of one file name, vector name or type.
    pub(crate) const MAX_NAME: usize = 64 << 10;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_message: 64 * MIB,
            max_file: 2 * GIB,
            max_entries: 200_000,
            max_nesting: 256,
            max_calls: 2048,
            call_timeout: Duration::from_secs(120),
            stall_timeout: Duration::from_secs(30),
        }
    }
}
