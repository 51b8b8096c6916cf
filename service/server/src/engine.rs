//! The one path that every cached call takes: key, look up, decide on a miss, fill in names.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use subtarget_cache::{Cache, Key, Reach, Tier};
use subtarget_proto::v1::module;
use subtarget_rules::Toolchain;
use tokio::sync::Semaphore;
use tonic::Status;

use crate::catalog::Catalog;
use crate::decision::Decision;
use crate::failure::Failure;
use crate::metrics::Metrics;
use crate::reply::{Answer, Reply};
use crate::rpc::{Context, Question};
use crate::sources::{self, Sources};
use crate::workers::{self, Workers};
use crate::{Config, Limits, keys, names, wire};

/// A decision about more than this many bytes of files counts as large.
const LARGE_DECISION: u64 = 8 << 20;

pub(crate) struct Engine {
    pub cache: Cache,
    pub catalog: Catalog,
    pub workers: Workers,
    pub limits: Limits,
    /// Bytes of records that one decision may use.
    record_allowance: usize,
    /// A decision holds its records from loading on, so only a few large ones are begun at once.
    large_decisions: Semaphore,
}

impl Engine {
    pub(crate) fn new(cache: Cache, config: &Config, metrics: &Metrics) -> Self {
        let workers = Workers::new();
        let files_read = metrics.files_read.clone();
        Self {
            catalog: Catalog::new(
                cache.clone(),
                workers.clone(),
                config.limits.max_nesting,
                files_read,
            ),
            large_decisions: Semaphore::new(workers::cores() * 2),
            cache,
            workers,
            limits: config.limits,
            record_allowance: usize::try_from(config.max_memory).unwrap_or(usize::MAX),
        }
    }

    pub(crate) async fn answer<Q: Question>(
        &self,
        rpc: u8,
        request: Bytes,
    ) -> Result<Answer, Status> {
        let limits = self.limits;
        let mut request: Q = wire::decode(request, Q::NESTED_LIST, &limits)?;
        let (names, sources) = sources::detach(request.modules_mut());
        names
            .iter()
            .try_for_each(|name| names::check_length("a file name", name))?;
        let mut fresh = None;
        let found = self.decision(rpc, request, sources, &mut fresh).await;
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
        mut request: Q,
        sources: Vec<Option<module::Source>>,
        fresh: &mut Option<Box<Q::Response>>,
    ) -> Result<(Key, Arc<Decision>, Option<Tier>), Failure> {
        let toolchain = request.take_toolchain().parse()?;
        let has_files = !sources.is_empty();
        // The slow steps are boxed to keep the future of a hit small.
        let sources = match has_files {
            true => Box::pin(Sources::identify(sources, &self.catalog, &self.workers)).await?,
            false => Sources::default(),
        };
        let key = keys::decision(rpc, toolchain, &request, &sources.ids);
        let (decision, tier) = match self.cache.peek(&key) {
            Some(decision) => (decision, Some(Tier::Memory)),
            None => {
                // A question without files is cheaper to answer than to fetch.
                let reach = if has_files {
                    Reach::Shared
                } else {
                    Reach::Local
                };
                let decide = async {
                    let (decision, response) =
                        self.decide(rpc, toolchain, request, &sources).await?;
                    *fresh = Some(response);
                    Ok::<_, Failure>(decision)
                };
                Box::pin(self.cache.get_or_compute(key, reach, decide)).await?
            }
        };
        if has_files && tier.is_some() {
            Box::pin(sources.keep_known(&self.catalog)).await?;
        }
        Ok((key, decision, tier))
    }

    async fn decide<Q: Question>(
        &self,
        rpc: u8,
        toolchain: Toolchain,
        request: Q,
        sources: &Sources,
    ) -> Result<(Decision, Box<Q::Response>), Failure> {
        let limits = self.limits;
        let _turn = match sources.file_bytes() > LARGE_DECISION {
            true => self.large_decisions.acquire().await.ok(),
            false => None,
        };
        let files = sources
            .open(&self.catalog, &limits, self.record_allowance)
            .await?;
        let bytes = request.encoded_len() + files.summary_bytes();
        let job = move || {
            let mut response = request.decide(&Context {
                toolchain,
                files: &files,
                limits: &limits,
            })?;
            let needs_names = !files.inputs().is_empty();
            if !needs_names {
                names::fill_in::<Q>(&mut response, &[], &limits)?;
            }
            let length = response.encoded_len();
            if length as u64 > limits.max_message {
                return Err(Failure::message_too_large("response", &limits));
            }
            let mut encoded = Vec::with_capacity(length);
            response.encode_raw(&mut encoded);
            let decision = Decision {
                rpc,
                needs_names,
                response: encoded.into(),
            };
            Ok((decision, Box::new(response)))
        };
        self.workers.run(bytes, job).await?
    }
}
