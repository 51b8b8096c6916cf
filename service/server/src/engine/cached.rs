//! The pipeline behind the cache: key, look up, decide on a miss, fill in names.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use subtarget_cache::{Cache, Key, Reach, Tier};
use tonic::{Code, Status};

use super::decision::{Decision, encode_named};
use super::naming::Names;
use super::pipeline::Asked;
use super::question::Question;
use super::reply::{Answer, Reply};
use super::wire;
use crate::admission::{self, Admission, Reservation};
use crate::cas::{Cas, CasClient};
use crate::config::{Config, Limits};
use crate::failure::Failure;
use crate::files::{Catalog, Identified, Ingest, Source, keys};
use crate::metrics::Metrics;
use crate::workers::Workers;

/// A decision holds its records, the rules' tables, its response and that response's encodings.
const WORK_PER_RECORD_BYTE: u64 = 4;
/// The records of the smallest file take about this much when decoded.
const RECORD_BYTES_PER_FILE: u64 = 1024;
/// A demangled name is many times the size of its question.
const WORK_PER_REQUEST_BYTE: u64 = 32;
/// A response that is being named exists as stored, as decoded and as encoded again.
const WORK_PER_REPLY_BYTE: u64 = 3;
/// Building a reply of up to this many bytes takes less than handing the job to a worker.
const BUILD_AT_ONCE: usize = 32 << 10;

/// To decode a request of up to this size a second time costs next to nothing.
const SHORT_REQUEST: usize = 512;

pub(crate) struct Engine {
    pub cache: Cache,
    pub ingest: Arc<Ingest>,
    pub workers: Workers,
    pub limits: Limits,
    /// The entries of a request that is decoded whole.
    pub max_entries: usize,
    pub(super) admission: Arc<Admission>,
    pub(super) cas: Option<Arc<Cas>>,
    /// The bytes of records that one decision may use.
    record_allowance: u64,
    /// A larger response is not stored, because it would push too much else out of memory.
    max_stored: usize,
}

/// Where a response is to come from. `R` is the response as this call made it, if it did.
enum Found<R> {
    Stored(Arc<Decision>, Option<Tier>, Option<Box<R>>),
    /// The response is too large to store, and its templates are yet to be filled in.
    Unstored(Box<R>, usize),
}

/// Why a call stores no decision.
enum Unstored<R> {
    Failed(Failure),
    TooLarge(Box<R>, usize),
}

impl<R> From<Failure> for Unstored<R> {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Engine {
    pub(crate) fn new(
        cache: Cache,
        cas: Option<CasClient>,
        admission: Arc<Admission>,
        config: &Config,
        metrics: &Metrics,
    ) -> Self {
        let catalog = Catalog::new(cache.clone(), admission.clone());
        let (workers, files_read) = (Workers::new(), metrics.files_read.clone());
        let ingest = Ingest::new(
            catalog,
            workers.clone(),
            admission.clone(),
            config,
            files_read,
        );
        let connect = |client| Cas::new(client, ingest.clone(), admission.clone(), config, metrics);
        Self {
            cas: cas.map(connect),
            ingest,
            cache,
            workers,
            limits: config.limits,
            max_entries: config.max_question_entries(),
            admission,
            record_allowance: config.record_allowance(),
            max_stored: usize::try_from(config.max_memory / 16).unwrap_or(usize::MAX),
        }
    }

    /// The reply to a short question without files, if its decision is in memory. Most calls end
    /// here, and so are spared the setting up of [`Engine::answer`].
    pub(super) fn answer_at_once<Q: Question>(&self, rpc: u8, request: &[u8]) -> Option<Reply> {
        let mut request = (request.len() <= SHORT_REQUEST).then(|| Q::decode(request).ok())??;
        if !request.modules_mut().is_empty() {
            return None;
        }
        let toolchain = request.take_toolchain().parse().ok()?;
        let key = keys::decision(rpc, request.reads(), toolchain, &request, &[]);
        let decision = self.cache.peek::<Decision>(&key)?;
        let response = decision.named::<Q>(None, &[], &self.limits).ok()?;
        Some(Reply::cached(response, &key, Some(Tier::Memory)))
    }

    pub(super) async fn answer<Q: Question>(
        &self,
        rpc: u8,
        request: Bytes,
    ) -> Result<Answer, Status> {
        let spare = self.cas.as_ref().map(|cas| (cas, request.clone()));
        match (self.answer_from_cache::<Q>(rpc, request).await, spare) {
            (Err(missing), Some((cas, request))) if missing.code() == Code::FailedPrecondition => {
                Box::pin(self.answer_from_cas::<Q>(rpc, request, cas)).await
            }
            (outcome, _) => outcome,
        }
    }

    /// A file can prove missing as late as when its records are loaded, under a grant that a fetch
    /// would wait for. So the call starts again.
    async fn answer_from_cas<Q: Question>(
        &self,
        rpc: u8,
        request: Bytes,
        cas: &Arc<Cas>,
    ) -> Result<Answer, Status> {
        let decoded: Q = wire::decode(request.clone(), Q::NESTED_LIST, self.max_entries)?;
        let (_, names, sources) = Asked::detach(decoded, &[])?;
        let by_digest = |(input, source)| match source {
            Source::Digest(digest) => Some((input, digest)),
            Source::Bytes(_) | Source::Path(_) => None,
        };
        let sources = sources.into_iter().enumerate();
        let (inputs, digests): (Vec<usize>, Vec<_>) = sources.filter_map(by_digest).unzip();
        if let Some((at, rejection)) = cas.fetch(&digests).await {
            return Err(rejection.at(inputs[at]).naming(&names));
        }
        self.answer_from_cache::<Q>(rpc, request).await
    }

    async fn answer_from_cache<Q: Question>(
        &self,
        rpc: u8,
        request: Bytes,
    ) -> Result<Answer, Status> {
        let limits = self.limits;
        let request: Q = wire::decode(request, Q::NESTED_LIST, self.max_entries)?;
        let (asked, names, sources) = Asked::detach(request, &[])?;
        Failure::check_lengths("a file name", &names)?;
        let naming = |failure: Failure| failure.naming(&names);
        // The slow steps are boxed to keep the future of a hit small.
        let files = match sources.is_empty() {
            true => Identified::default(),
            false => (Box::pin(Identified::new(sources, &self.ingest)).await).map_err(naming)?,
        };
        let (request, toolchain) = (&asked.request, asked.toolchain);
        let key = keys::decision(rpc, request.reads(), toolchain, request, &files.ids);
        let mut memory = None;
        let found = match self.cache.peek(&key) {
            Some(decision) => Found::Stored(decision, Some(Tier::Memory), None),
            None => {
                let finding = self.fetch_or_decide(rpc, key, asked, files, &mut memory);
                Box::pin(finding).await.map_err(naming)?
            }
        };
        let bytes = match &found {
            Found::Stored(decision, ..) => decision.naming_bytes(&names),
            Found::Unstored(_, length) => *length,
        };
        let build = move || match found {
            Found::Stored(decision, tier, fresh) => {
                let response = decision.named::<Q>(fresh.map(|it| *it), &names, &limits)?;
                Ok(Reply::cached(response, &key, tier))
            }
            Found::Unstored(response, _) => {
                let response = encode_named::<Q>(*response, &names, &limits)?;
                Ok(Reply::cached(response, &key, None))
            }
        };
        Ok(self.build(bytes, memory, build).await?)
    }

    /// Builds a reply of about `bytes`, under `memory` if that is enough.
    pub(super) async fn build(
        &self,
        bytes: usize,
        memory: Option<Reservation>,
        build: impl FnOnce() -> Result<Reply, Failure> + Send + 'static,
    ) -> Result<Answer, Failure> {
        if bytes <= BUILD_AT_ONCE {
            let reply = build()?;
            return Ok(Answer { reply, memory });
        }
        Box::pin(async {
            let needed = (bytes as u64).saturating_mul(WORK_PER_REPLY_BYTE);
            let memory = Some(self.admission.more_work(memory, needed).await);
            let job = move || build().map(|reply| Answer { reply, memory });
            self.workers.run(bytes, job).await?
        })
        .await
    }

    /// The size of records is not known before they are loaded, so memory is granted by the size
    /// of their files, and what proves unneeded is given back. `memory` is left with the rest.
    async fn fetch_or_decide<Q: Question>(
        &self,
        rpc: u8,
        key: Key,
        asked: Asked<Q>,
        files: Identified,
        memory: &mut Option<Reservation>,
    ) -> Result<Found<Q::Response>, Failure> {
        let request_bytes = asked.request.encoded_len();
        let work = |record_bytes: u64| {
            let for_request = request_bytes as u64 * WORK_PER_REQUEST_BYTE;
            let for_records = record_bytes.saturating_mul(WORK_PER_RECORD_BYTE);
            for_records.saturating_add(for_request)
        };
        let least = files.ids.len() as u64 * RECORD_BYTES_PER_FILE;
        let most = files.file_bytes().saturating_add(least);
        *memory = Some(self.admission.work(work(most)).await);
        // A question without files is cheaper to answer than to fetch.
        let reach = match files.ids.is_empty() {
            true => Reach::Local,
            false => Reach::Shared,
        };
        let (limits, max_stored, mut fresh) = (self.limits, self.max_stored, None);
        let decide = async {
            let files = files.load(&self.ingest.catalog, &asked, self.record_allowance);
            let files = files.await?;
            let (record_bytes, mut granted) = (files.record_bytes(), memory.take());
            if let Some(granted) = &mut granted {
                admission::shrink(granted, work(record_bytes as u64));
            }
            let job = move || {
                let needs_names = !files.inputs().is_empty();
                let response = asked.decide(&files, &limits).map_err(Unstored::from);
                drop(files);
                let made = response.and_then(|response| {
                    let length = response.encoded_len();
                    if length as u64 > limits.max_message {
                        return Err(Failure::message_too_large("response", &limits).into());
                    }
                    if length > max_stored {
                        return Err(Unstored::TooLarge(Box::new(response), length));
                    }
                    Ok(encode(rpc, &asked, response, length, needs_names, &limits)?)
                });
                // The job keeps the grant even if its caller gives up.
                (made, granted)
            };
            let made;
            (made, *memory) = self.workers.run(request_bytes + record_bytes, job).await?;
            let (decision, response) = made?;
            fresh = Some(response);
            Ok(decision)
        };
        match self.cache.get_or_compute(key, reach, decide).await {
            Ok((decision, tier)) => Ok(Found::Stored(decision, tier, fresh)),
            Err(Unstored::TooLarge(response, length)) => Ok(Found::Unstored(response, length)),
            Err(Unstored::Failed(failure)) => Err(failure),
        }
    }
}

/// The decision to store for a response of at most `length` bytes, and the response itself.
fn encode<Q: Question>(
    rpc: u8,
    asked: &Asked<Q>,
    mut response: Q::Response,
    length: usize,
    needs_names: bool,
    limits: &Limits,
) -> Result<(Decision, Box<Q::Response>), Failure> {
    if !needs_names {
        Names::fill_in(&[], limits, |names| Q::fill_names(&mut response, names))?;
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
}
