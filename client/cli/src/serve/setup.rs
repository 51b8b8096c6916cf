//! What a process needs in order to run as a server: a log, descriptors, and frugal threads and
//! allocation.

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::time::Duration;

use tokio::runtime::{self, Runtime};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// While standard error is not read, this many lines wait and later ones are lost.
const MAX_WAITING_LINES: usize = 4096;
/// The allocator keeps freed memory this long. Its own second would count against `--max-memory`.
const PURGE_DELAY_MILLISECONDS: std::ffi::c_long = 10;
/// Even so it keeps some 50 MiB under load, so a smaller server than this has it keep none.
const LEAST_MEMORY_FOR_DELAY: u64 = 512 << 20;
/// A thread keeps the pages that it allocated, whoever frees them, until it runs again or ends.
const IDLE_THREAD_LIFETIME: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

/// Dropping the result writes the lines that still wait, for up to a second.
pub(super) fn start_logging(filter: Targets, format: LogFormat) -> WorkerGuard {
    let queue = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES);
    let (writer, guard) = queue.lossy(true).finish(std::io::stderr());
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .log_internal_errors(false);
    let is_coloured = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let layer = match format {
        LogFormat::Text => layer.with_ansi(is_coloured).with_target(false).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(layer)
        .with(filter)
        .init();
    // sled panics on some damaged stores; the cache recovers, and the log keeps its format.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(panic = panic.to_string(), "a thread panicked")
    }));
    guard
}

/// Each connected worker takes a descriptor, and the usual soft limit is only 1,024.
pub(super) fn raise_descriptor_limit() {
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

/// Huge pages spare a short command most of its page faults, but would triple an idle server's
/// memory, because the allocator could give memory back only in whole ones.
pub(super) fn give_memory_back_promptly(max_memory: u64) {
    use mimalloc::sys::{mi_option_allow_thp, mi_option_purge_delay};
    let delay = match max_memory {
        ..LEAST_MEMORY_FOR_DELAY => 0,
        _ => PURGE_DELAY_MILLISECONDS,
    };
    mimalloc::option_set(mi_option_purge_delay, delay);
    mimalloc::option_set_enabled(mi_option_allow_thp, false);
    // The allocator has asked for them already. If the kernel refuses this, memory is the only harm.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// Each thread holds memory outside the server's grants, so there are few.
pub(super) fn runtime() -> io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    runtime::Builder::new_multi_thread()
        // Parsing and deciding take up to three for each core, and the rest read from the disk.
        .max_blocking_threads(4 * cores + 4)
        .thread_keep_alive(IDLE_THREAD_LIFETIME)
        .enable_all()
        .build()
}
