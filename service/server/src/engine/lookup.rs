//! The RPCs that ask the cache itself: FindMissingModules and GetDecision.

use bytes::Bytes;
use subtarget_cache::Reach;
use subtarget_proto::v1;

use super::cached::Engine;
use super::decision::Decision;
use super::reply::{Answer, Reply};
use super::wire;
use crate::config::Limits;
use crate::failure::Failure;
use crate::files::{Digest, FileId, keys};

/// Builds the stored response of one RPC under the caller's file names.
pub(super) type Named = fn(&Decision, &[String], &Limits) -> Result<Bytes, Failure>;

/// The file behind each of a request's digests, as far as the catalog knows.
pub(crate) async fn identify(
    engine: &Engine,
    digests: &[v1::Digest],
) -> Result<Vec<Option<FileId>>, Failure> {
    let parse = |(at, digest)| Digest::parse(digest).map_err(|cause| Failure::malformed(at, cause));
    let digests = digests
        .iter()
        .enumerate()
        .map(parse)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(engine.ingest.catalog.identify(&digests).await)
}

pub(super) async fn find_missing(engine: &Engine, request: Bytes) -> Result<Answer, Failure> {
    let request: v1::FindMissingModulesRequest = wire::decode(request, None, &engine.limits)?;
    let ids = identify(engine, &request.digests).await?;
    let identified: Vec<FileId> = ids.iter().flatten().copied().collect();
    let mut known = engine.ingest.catalog.knows(&identified).await.into_iter();
    let digests = request.digests.into_iter().zip(ids);
    let missing = digests.filter(|(_, id)| id.and_then(|_| known.next()) != Some(true));
    let missing = missing.map(|(digest, _)| digest).collect();
    Ok(Answer::Ready(Reply::of(&v1::FindMissingModulesResponse {
        missing,
    })))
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
    let found = engine
        .cache
        .get_many::<Decision>(&[key], Reach::Shared)
        .await
        .pop();
    let (decision, tier) = found.flatten().ok_or(NOT_FOUND)?;
    let (named, limits) = (named_for(decision.rpc).ok_or(NOT_FOUND)?, engine.limits);
    Answer::built(
        decision.response.len() + decision.naming_bytes(&request.names),
        move || {
            let response = named(&decision, &request.names, &limits)?;
            Ok(Reply::cached(response, &key, Some(tier)).enclosed(decision.rpc))
        },
    )
}
