//! Counters for Prometheus and for GetStats.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use subtarget_cache::{Cache, SharedState, Stats};
use subtarget_proto::v1::{GetStatsResponse, get_stats_response::SharedCache};
use tonic::Code;

type Label = (&'static str, &'static str);

/// Labels only ever hold the server's own words, never a caller's.
#[derive(Clone)]
pub(crate) struct Metrics {
    started: Instant,
    outcomes: Family<[Label; 2], Counter>,
    durations: Family<[Label; 1], Histogram, fn() -> Histogram>,
    unsound_verdicts: Family<[Label; 1], Counter>,
    cas_blobs: Family<[Label; 1], Counter>,
    calls: Counter,
    failed_calls: Counter,
    pub shed_calls: Counter,
    pub files_read: Counter,
    pub received_bytes: Counter,
    pub sent_bytes: Counter,
}

/// What became of a blob that was wanted from the CAS.
#[derive(Clone, Copy)]
pub(crate) enum CasOutcome {
    Fetched,
    Absent,
    Failed,
}

impl CasOutcome {
    const NAMES: [&str; 3] = ["fetched", "absent", "failed"];
}

/// Records the calls of one RPC.
pub(crate) struct CallMeter {
    pub rpc: &'static str,
    metrics: Arc<Metrics>,
    succeeded: Counter,
    durations: Histogram,
}

impl CallMeter {
    pub(crate) fn record(&self, code: Code, duration: Duration) {
        self.durations.observe(duration.as_secs_f64());
        self.metrics.calls.inc();
        if code == Code::Ok {
            self.succeeded.inc();
        } else {
            self.metrics.failed_calls.inc();
            self.metrics.outcome(self.rpc, code).inc();
        }
    }
}

impl Metrics {
    pub(crate) fn new() -> Self {
        // Prometheus sees no increase in a series that begins at 1.
        let at_zero = |label, values: &[&'static str]| {
            let family = Family::<[Label; 1], Counter>::default();
            for &value in values {
                family.get_or_create_owned(&[(label, value)]);
            }
            family
        };
        Self {
            started: Instant::now(),
            outcomes: Family::default(),
            // From 10 µs to 42 s.
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1e-5, 4.0, 12))
            }),
            unsound_verdicts: at_zero("code", &crate::diagnostic_codes()),
            cas_blobs: at_zero("outcome", &CasOutcome::NAMES),
            calls: Counter::default(),
            failed_calls: Counter::default(),
            shed_calls: Counter::default(),
            files_read: Counter::default(),
            received_bytes: Counter::default(),
            sent_bytes: Counter::default(),
        }
    }

    /// The meter of the RPC whose HTTP/2 path is `path`.
    pub(crate) fn meter(self: &Arc<Self>, path: &'static str) -> CallMeter {
        let rpc = path.rsplit('/').next().unwrap_or(path);
        let durations = self.durations.get_or_create_owned(&[("rpc", rpc)]);
        CallMeter {
            rpc,
            metrics: self.clone(),
            succeeded: self.outcome(rpc, Code::Ok),
            durations,
        }
    }

    pub(crate) fn count_unsound(&self, code: &str) {
        let mut known = crate::diagnostic_codes().into_iter();
        if let Some(code) = known.find(|known| *known == code) {
            self.unsound_verdicts.get_or_create(&[("code", code)]).inc();
        }
    }

    pub(crate) fn count_cas_blobs(&self, outcome: CasOutcome, count: usize) {
        let labels = [("outcome", CasOutcome::NAMES[outcome as usize])];
        self.cas_blobs.get_or_create(&labels).inc_by(count as u64);
    }

    fn outcome(&self, rpc: &'static str, code: Code) -> Counter {
        self.outcomes
            .get_or_create_owned(&[("rpc", rpc), ("code", code_name(code))])
    }

    /// Everything, in the OpenMetrics text format.
    pub(crate) fn render(&self, cache: Option<&Cache>) -> String {
        let mut registry = Registry::with_prefix("subtarget");
        let help = "Calls and Resolve items finished";
        registry.register("calls", help, self.outcomes.clone());
        let help = "Time to answer";
        registry.register("call_duration_seconds", help, self.durations.clone());
        let help = "Verdicts with an error of this code";
        registry.register("unsound_verdicts", help, self.unsound_verdicts.clone());
        let help = "Blobs wanted from the CAS";
        registry.register("cas_blobs", help, self.cas_blobs.clone());
        for (name, help, counter) in [
            (
                "shed_calls",
                "Calls turned away while busy",
                &self.shed_calls,
            ),
            ("files_read", "Files parsed", &self.files_read),
            ("received_bytes", "Bytes of requests", &self.received_bytes),
            ("sent_bytes", "Bytes of responses", &self.sent_bytes),
        ] {
            registry.register(name, help, counter.clone());
        }
        if let Some(cache) = cache {
            register_cache(&mut registry, &cache.stats());
        }
        let mut page = String::new();
        text::encode(&mut page, &registry).expect("writing to a string cannot fail");
        page
    }

    pub(crate) fn stats(&self, cache: &Stats) -> GetStatsResponse {
        let shared_cache = match cache.shared {
            SharedState::Off => SharedCache::Unspecified,
            SharedState::Up => SharedCache::Up,
            SharedState::Down => SharedCache::Down,
        };
        GetStatsResponse {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime_seconds: self.started.elapsed().as_secs(),
            calls: self.calls.get(),
            failed_calls: self.failed_calls.get(),
            shed_calls: self.shed_calls.get(),
            files_read: self.files_read.get(),
            received_bytes: self.received_bytes.get(),
            sent_bytes: self.sent_bytes.get(),
            memory_hits: cache.memory_hits,
            disk_hits: cache.disk_hits,
            shared_hits: cache.shared_hits,
            misses: cache.misses,
            memory_entries: cache.memory_entries,
            memory_bytes: cache.memory_bytes,
            memory_evictions: cache.memory_evictions,
            disk_bytes: cache.disk_bytes,
            disk_rotations: cache.disk_rotations,
            disk_writable: cache.disk_writable,
            damaged_generations: cache.damaged_generations,
            damaged_values: cache.damaged_values,
            dropped_writes: cache.dropped_writes,
            shared_cache: shared_cache.into(),
            shared_errors: cache.shared_errors,
        }
    }
}

#[rustfmt::skip]
fn register_cache(registry: &mut Registry, stats: &Stats) {
    let hits = Family::<[Label; 1], Counter>::default();
    let tiers = [("memory", stats.memory_hits), ("disk", stats.disk_hits), ("shared", stats.shared_hits)];
    for (tier, count) in tiers {
        hits.get_or_create(&[("tier", tier)]).inc_by(count);
    }
    registry.register("cache_hits", "Entries found", hits);
    for (name, help, count) in [
        ("cache_misses", "Entries found in no tier", stats.misses),
        ("memory_evictions", "Entries evicted from memory", stats.memory_evictions),
        ("disk_rotations", "Generations evicted from disk", stats.disk_rotations),
        ("damaged_generations", "Generations set aside", stats.damaged_generations),
        ("damaged_values", "Values with a bad checksum", stats.damaged_values),
        ("dropped_writes", "Entries that a tier did not take", stats.dropped_writes),
        ("shared_errors", "Failed calls to the shared cache", stats.shared_errors),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    for (name, help, level) in [
        ("memory_entries", "Entries in memory", stats.memory_entries),
        ("memory_bytes", "Size of the entries in memory", stats.memory_bytes),
        ("disk_bytes", "Size of the store", stats.disk_bytes),
        ("disk_writable", "1 while the disk takes writes", stats.disk_writable.into()),
    ] {
        registry.register(name, help, ConstGauge::new(level));
    }
    if stats.shared != SharedState::Off {
        let is_up = u64::from(stats.shared == SharedState::Up);
        registry.register("shared_up", "1 while the shared cache answers", ConstGauge::new(is_up));
    }
}

pub(crate) fn code_name(code: Code) -> &'static str {
    const NAMES: [&str; 17] = [
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    ];
    NAMES[code as usize]
}
