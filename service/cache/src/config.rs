//! Settings, and how the memory allowance is divided.

use std::{fmt, path::PathBuf, time::Duration};

/// The settings of a [`Cache`](crate::Cache).
#[derive(Clone, Debug)]
pub struct Config {
    /// Created if it does not exist. One cache at a time may use it.
    pub data_dir: PathBuf,
    /// The most bytes that `data_dir` may hold.
    pub max_disk: u64,
    /// The cache's whole share of the process: the memory tier, the store's index and the write
    /// queues. sled alone needs a few MiB, so a figure below 24 MiB may be exceeded.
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
    /// The certificate to show to a server that asks for one.
    pub identity: Option<IdentityFiles>,
    /// Overrides a password in `url`.
    pub password: Option<String>,
    /// How long an entry that nobody uses is kept.
    pub expiry: Duration,
    /// How long Valkey may take to answer a ping. It counts as down if it takes longer.
    pub timeout: Duration,
}

/// PEM files. They are read again for each new connection.
#[derive(Clone, Debug)]
pub struct IdentityFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl fmt::Debug for SharedConfig {
    // The URL is left out too, because it may hold the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedConfig")
            .field("ca_file", &self.ca_file)
            .field("identity", &self.identity)
            .field("expiry", &self.expiry)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

/// The parts of [`Config::max_memory`], in bytes unless they say otherwise.
pub(crate) struct Shares {
    pub(crate) memory_tier: u64,
    /// For each queue: the disk's two lanes, its renewals and its overflow, and Valkey's outbox.
    pub(crate) queue: u64,
    pub(crate) page_cache: u64,
    /// How many entries the disk may hold.
    pub(crate) disk_entries: u64,
}

const QUEUES: u64 = 5;
/// What sled takes however little it holds.
const SLED_OVERHEAD: u64 = 3 << 20;
/// An entry's filter and last use, its part of the young generation's table, and its part of the
/// pages that sled holds beyond its cache limit: it evicts them thousands of accesses late.
const MEMORY_PER_DISK_ENTRY: u64 = 13;
const MIN_DISK_ENTRIES: u64 = 65_536;
/// A record of an empty value, with its index.
const LEAST_DISK_PER_ENTRY: u64 = 48;

impl Shares {
    pub(crate) fn of(config: &Config) -> Shares {
        let memory = config.max_memory;
        let disk_entries = (memory / 5 * 2 / MEMORY_PER_DISK_ENTRY)
            .min(config.max_disk / LEAST_DISK_PER_ENTRY)
            .max(MIN_DISK_ENTRIES);
        let queue = memory / 40;
        let others = SLED_OVERHEAD + disk_entries * MEMORY_PER_DISK_ENTRY + QUEUES * queue;
        Shares {
            memory_tier: memory.saturating_sub(others).max(memory / 8),
            queue,
            page_cache: (disk_entries * 2).max(256 << 10),
            disk_entries,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A server gives the cache 3/8 of its memory, and three quarters of the entries stay in use.
    #[test]
    fn each_gibibyte_of_a_server_keeps_a_million_files_of_nine_entries_in_use() {
        for (server_mib, files) in [(1024, 1_000_000), (64, 62_500)] {
            let shares = Shares::of(&Config {
                data_dir: PathBuf::new(),
                max_disk: 10 << 30,
                max_memory: (server_mib << 20) / 8 * 3,
                shared: None,
            });
            assert!(shares.disk_entries / 4 * 3 >= files * 9);
        }
    }
}
