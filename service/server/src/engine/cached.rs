//! The pipeline behind the cache: key, look up, decide on a miss, fill in names.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use subtarget_cache::{Cache, Key, Reach, Tier};
use subtarget_rules::text;
use tokio::sync::Semaphore;
use tonic::Status;

use super::decision::Decision;
use super::naming::Names;
use super::pipeline::Asked;
use super::question::Question;
use super::reply::{Answer, Reply};
use super::wire;
use crate::admission::Admission;
use crate::config::{Config, Limits};
use crate::failure::Failure;
use crate::files::{Catalog, Identified, Ingest, Source, keys};
use crate::metrics::Metrics;
use crate::workers::{self, Workers};

/// A decision about more than this many bytes of files counts as large.
const LARGE_DECISION: u64 = 8 << 20;

pub(crate) struct Engine {
    pub cache: Cache,
    pub ingest: Arc<Ingest>,
    pub workers: Workers,
    pub limits: Limits,
    /// Bytes of records that one decision may use.
    record_allowance: usize,
    /// A decision holds its records from loading on, so only a few large ones are begun at once.
    large_decisions: Semaphore,
}

impl Engine {
    pub(crate) fn new(
        cache: Cache,
        admission: Arc<Admission>,
        config: &Config,
        metrics: &Metrics,
    ) -> Self {
        let (catalog, workers) = (Catalog::new(cache.clone()), Workers::new());
        let files_read = metrics.files_read.clone();
        Self {
            ingest: Ingest::new(catalog, workers.clone(), admission, config, files_read),
            large_decisions: Semaphore::new(workers::cores() * 2),
            cache,
            workers,
            limits: config.limits,
            record_allowance: usize::try_from(config.max_memory).unwrap_or(usize::MAX),
        }
    }

    pub(super) async fn answer<Q: Question>(
        &self,
        rpc: u8,
        request: Bytes,
    ) -> Result<Answer, Status> {
        let limits = self.limits;
        let request: Q = wire::decode(request, Q::NESTED_LIST, &limits)?;
        let (asked, names, sources) = Asked::detach(request, &[])?;
        Failure::check_lengths("a file name", &names)?;
        let mut fresh = None;
        let found = self.decision(rpc, asked, sources, &mut fresh).await;
        let (key, decision, tier) = found.map_err(|failure| failure.naming(&names))?;
        let bytes = decision.naming_bytes(&names);
        let build = move || {
            let response = decision.named::<Q>(fresh.map(|it| *it), &names, &limits)?;
            Ok(Reply::cached(response, &key, tier))
        };
        Ok(Answer::built(bytes, build)?)
    }

    /// If this call makes the decision, `fresh` gets its response as it was before encoding.
    async fn decision<Q: Question>(
        &self,
        rpc: u8,
        asked: Asked<Q>,
        sources: Vec<Source>,
        fresh: &mut Option<Box<Q::Response>>,
    ) -> Result<(Key, Arc<Decision>, Option<Tier>), Failure> {
        let has_files = !sources.is_empty();
        // The slow steps are boxed to keep the future of a hit small.
        let files = match has_files {
            true => Box::pin(Identified::new(sources, &self.ingest)).await?,
            false => Identified::default(),
        };
        let (request, toolchain) = (&asked.request, asked.toolchain);
        let key = keys::decision(rpc, request.reads(), toolchain, request, &files.ids);
        let (decision, tier) = match self.cache.peek(&key) {
            Some(decision) => (decision, Some(Tier::Memory)),
            None => {
                // A question without files is cheaper to answer than to fetch.
                let reach = match has_files {
                    true => Reach::Shared,
                    false => Reach::Local,
                };
                let decide = async {
                    let (decision, response) = self.decide(rpc, asked, &files).await?;
                    *fresh = Some(response);
                    Ok::<_, Failure>(decision)
                };
                Box::pin(self.cache.get_or_compute(key, reach, decide)).await?
            }
        };
        if has_files && tier.is_some() {
            Box::pin(files.learn_sent(&self.ingest)).await?;
        }
        Ok((key, decision, tier))
    }

    async fn decide<Q: Question>(
        &self,
        rpc: u8,
        asked: Asked<Q>,
        files: &Identified,
    ) -> Result<(Decision, Box<Q::Response>), Failure> {
        let limits = self.limits;
        let _turn = match files.file_bytes() > LARGE_DECISION {
            true => self.large_decisions.acquire().await.ok(),
            false => None,
        };
        let files = files.load(&self.ingest, &asked).await?;
        if files.record_bytes() > self.record_allowance {
            let cause = "the summaries of the request's files do not fit in memory (--max-memory)";
            return Err(Failure::OverLimit(text![cause]));
        }
        let bytes = asked.request.encoded_len() + files.record_bytes();
        let job = move || {
            let mut response = asked.decide(&files, &limits)?;
            let needs_names = !files.inputs().is_empty();
            if !needs_names {
                Names::fill_in(&[], &limits, |names| Q::fill_names(&mut response, names))?;
            }
            let length = response.encoded_len();
            if length as u64 > limits.max_message {
                return Err(Failure::message_too_large("response", &limits));
            }
            let mut encoded = Vec::with_capacity(length);
            response.encode_raw(&mut encoded);
            let decision = Decision {
                rpc,
                kinds: asked.request.reads(),
                needs_names,
                response: encoded.into(),
            };
            Ok((decision, Box::new(response)))
        };
        self.workers.run(bytes, job).await?
    }
}
