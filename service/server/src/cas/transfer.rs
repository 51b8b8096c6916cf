//! Moves blobs from the CAS into the cache: small ones in batches, large ones as streams.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use subtarget_proto::FaultKind;
use tokio::sync::Semaphore;
use tonic::{Code, Status};

use super::client::{CasClient, MAX_MESSAGE_BYTES};
use crate::admission::Admission;
use crate::config::Config;
use crate::failure::Failure;
use crate::files::{Blob, Digest, Ingest, Rejection, Spool};
use crate::metrics::{CasOutcome, Metrics, code_name};

const MAX_BATCH_BYTES: u64 = 2 << 20;
/// Some servers count an item's digest and status against their limit too.
const BYTES_PER_ITEM: u64 = 128;
/// A stream that falls behind this many bytes a second is given up.
const SLOWEST_RATE: u64 = 1 << 20;
const MAX_LANES: u64 = 8;
/// Failures are logged no more often than this. The metric counts them all.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The files that are in the CAS and cannot be read.
pub(super) type Rejections = HashMap<Digest, Rejection>;

enum Job {
    Batch(Vec<Digest>),
    Stream(Digest),
}

pub(super) struct Transfer {
    client: CasClient,
    pub ingest: Arc<Ingest>,
    admission: Arc<Admission>,
    /// A lane is held for one job. There are so few that they leave uploads half of their memory.
    lanes: Semaphore,
    max_file: u64,
    metrics: Metrics,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    timed_out_at: Option<Instant>,
    warned_at: Option<Instant>,
}

impl Transfer {
    pub(super) fn new(
        client: CasClient,
        ingest: Arc<Ingest>,
        admission: Arc<Admission>,
        config: &Config,
        metrics: &Metrics,
    ) -> Self {
        let lanes = (config.max_memory / 32 / MAX_MESSAGE_BYTES as u64).clamp(1, MAX_LANES);
        Self {
            client,
            ingest,
            admission,
            lanes: Semaphore::new(lanes as usize),
            max_file: config.limits.max_file,
            metrics: metrics.clone(),
            health: Mutex::default(),
        }
    }

    pub(super) async fn run(&self, digests: Vec<Digest>) -> Rejections {
        let fits = |digest: &Digest| digest.size() <= self.max_file;
        let (wanted, oversized): (Vec<_>, Vec<_>) = digests.into_iter().partition(fits);
        let too_large = |digest: Digest| {
            let (size, limit) = (digest.size(), self.max_file);
            let cause = format!("its {size} bytes are over the limit of {limit} (--max-file)");
            (digest, Rejection::new(FaultKind::TooLarge, cause))
        };
        let mut rejections = Rejections::from_iter(oversized.into_iter().map(too_large));
        if wanted.is_empty() || self.skips(wanted.len()) {
            return rejections;
        }
        match self.client.batch_limit().await {
            Err(status) => self.fail(wanted.len(), &status),
            Ok(limit) => {
                let jobs = plan(wanted, limit.unwrap_or(u64::MAX).min(MAX_BATCH_BYTES));
                let jobs = stream::iter(jobs).map(|job| self.work(job));
                let finished = jobs.buffer_unordered(MAX_LANES as usize);
                rejections.extend(finished.concat().await);
            }
        }
        rejections
    }

    async fn work(&self, job: Job) -> Rejections {
        let _lane = self.lanes.acquire().await;
        let streamed = match job {
            Job::Stream(digest) => vec![digest],
            Job::Batch(digests) if self.skips(digests.len()) => Vec::new(),
            Job::Batch(digests) => match self.batch(&digests).await {
                Ok(rejections) => return rejections,
                // A proxy on the way may have a lower limit than the CAS says.
                Err(status) if refuses_batch(&status) => digests,
                Err(status) => {
                    self.fail(digests.len(), &status);
                    Vec::new()
                }
            },
        };
        let mut rejections = Rejections::new();
        for digest in streamed.into_iter().filter(|_| !self.skips(1)) {
            match self.stream(digest).await {
                Ok(blob) => rejections.extend(self.store(vec![(digest, blob)]).await),
                Err(status) => self.fail(1, &status),
            }
        }
        rejections
    }

    async fn batch(&self, digests: &[Digest]) -> Result<Rejections, Status> {
        let bytes: u64 = digests.iter().map(batch_bytes).sum();
        let _memory = self.admission.chunk(bytes as usize).await;
        let mut blobs = Vec::new();
        for (&digest, outcome) in digests.iter().zip(self.client.read_batch(digests).await?) {
            match outcome {
                Ok(bytes) => blobs.push((digest, Blob::new(digest, bytes))),
                Err(status) => self.fail(1, &status),
            }
        }
        Ok(self.store(blobs).await)
    }

    async fn stream(&self, digest: Digest) -> Result<Blob, Status> {
        let mut left = digest.size();
        let mut spool = Spool::new(&self.ingest, left)?;
        spool.turn(&self.ingest).await;
        let mut messages = self.client.read_stream(&digest).await?;
        let mut allowance = self.client.timeout + Duration::from_secs(left / SLOWEST_RATE);
        while left > 0 {
            let _memory = self
                .admission
                .chunk(left.min(MAX_BATCH_BYTES) as usize)
                .await;
            let asked_at = Instant::now();
            let chunk = self.client.in_time(messages.message()).await?;
            let slow = || Status::deadline_exceeded("a blob arrives too slowly (--cas-timeout)");
            allowance = allowance.checked_sub(asked_at.elapsed()).ok_or_else(slow)?;
            let chunk = chunk.ok_or_else(wrong_bytes)?.data;
            left = (left.checked_sub(chunk.len() as u64)).ok_or_else(wrong_bytes)?;
            spool = spool.append(&self.ingest, chunk).await?;
        }
        Ok(spool.finish(digest)?)
    }

    async fn store(&self, blobs: Vec<(Digest, Blob)>) -> Rejections {
        let (digests, blobs): (Vec<_>, _) = blobs.into_iter().unzip();
        let mut rejections = Rejections::new();
        let ingested = self.ingest.ingest(blobs).await;
        let failed = |failure: Failure| self.fail(digests.len(), &failure.into());
        let outcomes = ingested.map_err(failed).into_iter();
        for (digest, outcome) in digests.iter().zip(outcomes.flat_map(|it| it.outcomes)) {
            match outcome {
                Err(rejection) if rejection.is_wrong_digest => {
                    self.fail(1, &wrong_bytes());
                    continue;
                }
                // The cache remembers an unsupported file, and the question decides what it means.
                Err(rejection) if !rejection.kind.is_unsupported() => {
                    rejections.insert(*digest, rejection);
                }
                _ => {}
            }
            self.metrics.count_cas_blobs(CasOutcome::Fetched, 1);
        }
        rejections
    }

    /// After a timeout the CAS is left alone for as long again, so that callers do not each wait.
    fn skips(&self, blobs: usize) -> bool {
        let timed_out_at = self.health().timed_out_at;
        let skips = timed_out_at.is_some_and(|time| time.elapsed() < self.client.timeout);
        if skips {
            self.metrics.count_cas_blobs(CasOutcome::Failed, blobs);
        }
        skips
    }

    fn fail(&self, blobs: usize, status: &Status) {
        if status.code() == Code::NotFound {
            return self.metrics.count_cas_blobs(CasOutcome::Absent, blobs);
        }
        self.metrics.count_cas_blobs(CasOutcome::Failed, blobs);
        let mut health = self.health();
        if status.code() == Code::DeadlineExceeded {
            health.timed_out_at = Some(Instant::now());
        }
        if (health.warned_at).is_none_or(|time| time.elapsed() >= WARNING_INTERVAL) {
            health.warned_at = Some(Instant::now());
            let causes = std::iter::successors(std::error::Error::source(status), |it| it.source());
            let cause = causes.last().map(ToString::to_string);
            let cause = cause.as_deref().unwrap_or(status.message());
            let (code, cause) = (
                code_name(status.code()),
                &cause[..cause.floor_char_boundary(512)],
            );
            tracing::warn!(code, cause, "cannot fetch from the CAS");
        }
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn wrong_bytes() -> Status {
    Status::data_loss("a blob does not match its digest")
}

fn refuses_batch(status: &Status) -> bool {
    use Code::{InvalidArgument, OutOfRange, ResourceExhausted, Unimplemented};
    matches!(
        status.code(),
        InvalidArgument | OutOfRange | ResourceExhausted | Unimplemented
    )
}

fn batch_bytes(digest: &Digest) -> u64 {
    digest.size().saturating_add(BYTES_PER_ITEM)
}

/// Fills batches of at most `limit` bytes. What fits no batch is streamed.
fn plan(digests: Vec<Digest>, limit: u64) -> Vec<Job> {
    let (mut jobs, mut batch, mut room) = (Vec::new(), Vec::new(), limit);
    for digest in digests {
        let bytes = batch_bytes(&digest);
        if bytes > limit {
            jobs.push(Job::Stream(digest));
            continue;
        }
        if bytes > room {
            jobs.push(Job::Batch(std::mem::take(&mut batch)));
            room = limit;
        }
        batch.push(digest);
        room -= bytes;
    }
    jobs.extend((!batch.is_empty()).then_some(Job::Batch(batch)));
    jobs
}
