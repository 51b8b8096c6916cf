//! Settings, and how the memory allowance is divided.

use std::{fmt, path::PathBuf, time::Duration};

/// The settings of a [`Cache`](crate::Cache).
#[derive(Clone, Debug)]
pub struct Config {
    /// Created if it does not exist. One cache at a time may use it.
    pub data_dir: PathBuf,
    /// The most bytes that `data_dir` may hold.
    pub max_disk: u64,
    /// The cache's whole share of the process: the memory tier, sled and the write queues.
    /// Under load sled alone needs about 32 MiB, so a smaller figure is exceeded.
    pub max_memory: u64,
    pub shared: Option<SharedConfig>,
}

/// How to reach Valkey or Redis.
#[derive(Clone)]
pub struct SharedConfig {
    /// `redis://`, `rediss://`, `valkey://` or `valkeys://`. For a cluster, any of its nodes.
    pub url: String,
    /// PEM certificates to trust instead of the system's.
    pub ca_file: Option<PathBuf>,
    /// Overrides a password in `url`.
    pub password: Option<String>,
    /// How long an entry that nobody uses is kept.
    pub expiry: Duration,
    /// The longest that a call waits for Valkey.
    pub timeout: Duration,
}

impl fmt::Debug for SharedConfig {
    // The URL is left out too, because it may hold the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedConfig")
            .field("ca_file", &self.ca_file)
            .field("expiry", &self.expiry)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

/// The parts of [`Config::max_memory`], in bytes.
pub(crate) struct Shares {
    pub(crate) memory_tier: u64,
    /// For each of the four queues: two lanes to the disk, its overflow, and Valkey's outbox.
    pub(crate) queue: u64,
    /// For each of the two generations.
    pub(crate) generation: u64,
}

/// What two generations take however little they hold: page tables, and pages that sled evicts late.
const SLED_OVERHEAD: u64 = 24 << 20;

impl Shares {
    pub(crate) fn of(max_memory: u64) -> Shares {
        let rest = max_memory.saturating_sub(SLED_OVERHEAD).max(max_memory / 4);
        Shares {
            memory_tier: rest / 2,
            queue: rest / 32,
            generation: rest / 16 * 3,
        }
    }
}
