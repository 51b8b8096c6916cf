//! The one path that every cached call takes: key, look up, decide on a miss, fill in names.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use subtarget_cache::{Cache, Key, Reach, Tier};
use subtarget_proto::v1::module;
use subtarget_rules::Toolchain;
use tonic::Status;

use crate::catalog::Catalog;
use crate::decision::Decision;
use crate::failure::Failure;
use crate::metrics::Metrics;
use crate::reply::Reply;
use crate::rpc::{Context, Question};
use crate::sources::{self, Sources};
use crate::workers::Workers;
use crate::{Config, Limits, keys, names, wire};

pub(crate) struct Engine {
    pub cache: Cache,
    pub catalog: Catalog,
    pub workers: Workers,
    pub limits: Limits,
    /// Bytes of records that one decision may use.
    record_allowance: usize,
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
    ) -> Result<Reply, Status> {
        let mut request: Q = wire::decode(request, Q::NESTED_LIST, &self.limits)?;
        let (names, sources) = sources::detach(request.modules_mut());
        let reply = async {
            names
                .iter()
                .try_for_each(|name| names::check_length("a file name", name))?;
            let (key, decision, tier) = self.decision(rpc, request, sources).await?;
            Ok(Reply::cached(
                self.named::<Q>(&decision, &names)?,
                &key,
                tier,
            ))
        };
        reply
            .await
            .map_err(|failure: Failure| failure.naming(&names))
    }

    async fn decision<Q: Question>(
        &self,
        rpc: u8,
        mut request: Q,
        sources: Vec<Option<module::Source>>,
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
                let decide = self.decide(rpc, toolchain, request, &sources);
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
    ) -> Result<Decision, Failure> {
        let limits = self.limits;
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
            if response.encoded_len() as u64 > limits.max_message {
                return Err(Failure::message_too_large("response", &limits));
            }
            Ok(Decision {
                rpc,
                needs_names,
                response: response.encode_to_vec().into(),
            })
        };
        self.workers.run(bytes, job).await?
    }

    /// The decision's response, under the caller's file names.
    pub(crate) fn named<Q: Question>(
        &self,
        decision: &Decision,
        names: &[String],
    ) -> Result<Bytes, Failure> {
        if !decision.needs_names {
            return Ok(decision.response.clone());
        }
        let mut response = Q::Response::decode(decision.response.clone()).map_err(|error| {
            Failure::Internal(format!("a stored decision is unreadable: {error}"))
        })?;
        names::fill_in::<Q>(&mut response, names, &self.limits)?;
        Ok(response.encode_to_vec().into())
    }
}
