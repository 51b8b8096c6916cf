//! The RPCs that ask the cache itself: FindMissingModules and GetDecision.

use std::sync::Arc;

use bytes::Bytes;
use subtarget_cache::{Reach, Size};
use subtarget_proto::v1;

use super::cached::Engine;
use super::decision::{Decision, Finished};
use super::reply::{Answer, Reply};
use super::wire;
use crate::config::Limits;
use crate::failure::Failure;
use crate::files::{Digest, keys};

/// Builds the stored response of one RPC under the caller's file names.
pub(super) type Named = fn(&Decision, &[String], &Limits) -> Result<Finished, Failure>;

pub(crate) fn parse_digests(digests: &[v1::Digest]) -> Result<Vec<Digest>, Failure> {
    let parse = |(at, digest)| Digest::parse(digest).map_err(|cause| Failure::malformed(at, cause));
    digests.iter().enumerate().map(parse).collect()
}

pub(super) async fn find_missing(engine: &Engine, request: Bytes) -> Result<Answer, Failure> {
    let request: v1::FindMissingModulesRequest = wire::decode(request, None, &engine.limits)?;
    let digests = parse_digests(&request.digests)?;
    if let Some(cas) = &engine.cas {
        // A file that cannot be read stays missing, and its upload gets the reason.
        cas.fetch(&digests).await;
    }
    let known = engine.ingest.catalog.knows(&digests, Reach::Shared).await;
    let digests = request.digests.into_iter().zip(known.each);
    let missing = digests.filter_map(|(digest, is_known)| (!is_known).then_some(digest));
    let missing = missing.collect();
    let reply = Reply::of(&v1::FindMissingModulesResponse { missing });
    let memory = None;
    Ok(Answer { reply, memory })
}

pub(super) async fn get_decision(
    engine: &Engine,
    request: Bytes,
    named_for: fn(u8) -> Option<Named>,
) -> Result<Answer, Failure> {
    const NOT_FOUND: Failure = Failure::NotFound("no decision is stored under this key");
    let request: v1::GetDecisionRequest = wire::decode(request, None, &engine.limits)?;
    Failure::check_lengths("a file name", &request.names)?;
    let key = keys::parse_decision(&request.key)
        .map_err(Failure::invalid)?
        .ok_or(NOT_FOUND)?;
    let size = engine.cache.sizes(&[key], Reach::Shared).await.pop();
    let memory = match size.flatten().ok_or(NOT_FOUND)? {
        Size::Decoded(_) => None,
        // It is held as stored and as decoded.
        Size::Stored(bytes) => Some(engine.admission.work(2 * bytes).await),
    };
    let mut found = engine.cache.get_many(&[key], Reach::Shared).await;
    let (decision, tier): (Arc<Decision>, _) = found.pop().flatten().ok_or(NOT_FOUND)?;
    let (named, limits) = (named_for(decision.rpc).ok_or(NOT_FOUND)?, engine.limits);
    let bytes = decision.response.len() + decision.naming_bytes(&request.names);
    let build = move || {
        let response = named(&decision, &request.names, &limits)?;
        Ok(Reply::cached(response, &key, Some(tier)).enclosed(decision.rpc))
    };
    engine.build(bytes, memory, build).await
}
