//! The RPCs that ask the cache itself: FindMissingModules and GetDecision.

use std::sync::Arc;

use bytes::Bytes;
use prost::{Message, encoding};
use subtarget_cache::{Reach, Size};
use subtarget_proto::v1;

use super::cached::Engine;
use super::decision::{Decision, Finished};
use super::reply::{Answer, Reply};
use super::wire::{self, Field};
use crate::config::Limits;
use crate::failure::Failure;
use crate::files::{Digest, keys};

/// The number of the list of digests, in both the request and the response of FindMissingModules.
const DIGESTS_FIELD: u32 = 1;

/// Builds the stored response of one RPC under the caller's file names.
pub(super) type Named = fn(&Decision, &[String], &Limits) -> Result<Finished, Failure>;

pub(crate) fn parse_digests(digests: &[v1::Digest]) -> Result<Vec<Digest>, Failure> {
    let parse = |(at, digest)| Digest::parse(digest).map_err(|cause| Failure::malformed(at, cause));
    digests.iter().enumerate().map(parse).collect()
}

/// Decodes one digest at a time, since the decoded list would take twice the request's memory.
fn for_each_digest(
    request: &[u8],
    mut visit: impl FnMut(v1::Digest) -> Result<(), Failure>,
) -> Result<(), Failure> {
    wire::visit_fields(request, |number, field| match (number, field) {
        (DIGESTS_FIELD, Field::Bytes(digest)) => visit(v1::Digest::decode(digest)?),
        (DIGESTS_FIELD, _) => Err(Failure::Internal("a digest cannot be decoded".into())),
        _ => Ok(()),
    })
}

pub(super) async fn find_missing(engine: &Engine, request: Bytes) -> Result<Answer, Failure> {
    let (mut digests, max_entries) = (Vec::new(), engine.limits.max_entries);
    for_each_digest(&request, |digest| {
        let at = digests.len();
        if at == max_entries {
            return Err(Failure::too_many("entries", max_entries));
        }
        digests.push(Digest::parse(&digest).map_err(|cause| Failure::malformed(at, cause))?);
        Ok(())
    })?;
    if let Some(cas) = &engine.cas {
        // A file that cannot be read stays missing, and its upload gets the reason.
        cas.fetch(&digests).await;
    }
    let known = engine.ingest.catalog.knows(&digests, Reach::Shared).await;
    drop(digests);
    let (mut is_known, mut missing) = (known.each.into_iter(), Vec::new());
    for_each_digest(&request, |digest| {
        if is_known.next() != Some(true) {
            encoding::message::encode(DIGESTS_FIELD, &digest, &mut missing);
        }
        Ok(())
    })?;
    let (reply, memory) = (Reply::encoded(missing), None);
    Ok(Answer { reply, memory })
}

pub(super) async fn get_decision(
    engine: &Engine,
    request: Bytes,
    named_for: fn(u8) -> Option<Named>,
) -> Result<Answer, Failure> {
    const NOT_FOUND: Failure = Failure::NotFound("no decision is stored under this key");
    let request: v1::GetDecisionRequest = wire::decode(request, None, engine.max_entries)?;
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
