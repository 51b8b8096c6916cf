//! `subtarget stats`, `purge` and `health`.

use bytesize::ByteSize;
use subtarget_proto::v1::get_stats_response::SharedCache;
use subtarget_proto::v1::{GetStatsResponse, PurgeRequest};

use crate::connection;
use crate::failure::{Result, Verdict};
use crate::input;
use crate::output::{self, Format, Report};

#[derive(clap::Args)]
pub(crate) struct StatsOptions {
    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connection: connection::Options,
}

pub(crate) fn stats(options: &StatsOptions) -> Result<Verdict> {
    let stats = options
        .connection
        .connect()?
        .call(async |client| client.stats().await)?;
    options.format.print("GetStatsResponse", stats, describe)?;
    Ok(Verdict::Sound)
}

fn describe(stats: &GetStatsResponse, report: &mut Report) {
    let seconds = stats.uptime_seconds;
    let uptime = format!(
        "{}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    report.heading(&format!("subtarget {}, up {uptime}", stats.version));

    let calls = format!(
        "{} ({} failed, {} shed)",
        stats.calls, stats.failed_calls, stats.shed_calls
    );
    let traffic = format!(
        "{} in, {} out",
        ByteSize(stats.received_bytes),
        ByteSize(stats.sent_bytes)
    );
    let hits = format!(
        "{} in memory, {} on disk, {} shared",
        stats.memory_hits, stats.disk_hits, stats.shared_hits
    );
    let memory = format!(
        "{} in {} entries, {} evicted",
        ByteSize(stats.memory_bytes),
        stats.memory_entries,
        stats.memory_evictions
    );
    let state = if stats.disk_writable {
        "writable"
    } else {
        "refusing writes"
    };
    let disk = format!(
        "{}, {state}, {} rotations",
        ByteSize(stats.disk_bytes),
        stats.disk_rotations
    );
    let shared = match stats.shared_cache() {
        SharedCache::Unspecified => "none".to_owned(),
        SharedCache::Up => format!("up, {} errors", stats.shared_errors),
        SharedCache::Down => format!("down, {} errors", stats.shared_errors),
    };
    let damaged = format!(
        "{} generations, {} values",
        stats.damaged_generations, stats.damaged_values
    );
    report.fields(&[
        ("calls", &calls),
        ("traffic", &traffic),
        ("files read", &stats.files_read.to_string()),
        ("hits", &hits),
        ("misses", &stats.misses.to_string()),
        ("memory", &memory),
        ("disk", &disk),
        ("shared cache", &shared),
        ("damaged", &damaged),
        ("dropped writes", &stats.dropped_writes.to_string()),
    ]);
}

#[derive(clap::Args)]
pub(crate) struct PurgeOptions {
    /// A decision's cache key, or a file's digest
    #[arg(value_name = "KEY|DIGEST", required_unless_present = "everything")]
    entries: Vec<String>,

    /// Remove every entry
    #[arg(long, conflicts_with = "entries")]
    everything: bool,

    #[command(flatten)]
    connection: connection::Options,
}

pub(crate) fn purge(options: PurgeOptions) -> Result<Verdict> {
    let mut request = PurgeRequest {
        everything: options.everything,
        ..PurgeRequest::default()
    };
    for entry in options.entries {
        match input::parse_digest(&entry)? {
            Some(digest) => request.digests.push(digest),
            None => request.keys.push(entry),
        }
    }
    options
        .connection
        .connect()?
        .call(async |client| client.purge(request).await)?;
    output::write(b"purged\n")?;
    Ok(Verdict::Sound)
}

#[derive(clap::Args)]
pub(crate) struct HealthOptions {
    #[command(flatten)]
    connection: connection::Options,
}

pub(crate) fn health(options: &HealthOptions) -> Result<Verdict> {
    let connection = options.connection.connect_without_token()?;
    let (line, verdict) = if connection.call(async |client| client.health().await)? {
        ("serving\n", Verdict::Sound)
    } else {
        ("not serving\n", Verdict::Unsound)
    };
    output::write(line.as_bytes())?;
    Ok(verdict)
}
