//! AdminService.

use bytes::Bytes;
use subtarget_proto::v1;

use super::service::Service;
use crate::engine::{Reply, lookup, wire};
use crate::failure::Failure;
use crate::files::keys;

pub(super) async fn stats(service: &Service) -> Reply {
    Reply::of(&service.metrics.stats(&service.engine().await.cache.stats()))
}

pub(super) async fn purge(service: &Service, request: Bytes) -> Result<Reply, Failure> {
    let engine = service.engine().await;
    let request: v1::PurgeRequest = wire::decode(request, None, &service.limits)?;
    if request == v1::PurgeRequest::default() {
        return Err(Failure::invalid("the request selects nothing to purge"));
    }
    let mut keys = Vec::new();
    for key in &request.keys {
        keys.extend(keys::parse_decision(key).map_err(Failure::invalid)?);
    }
    // An alias may stay: it is true for ever, and leads to no records.
    let files = lookup::identify(engine, &request.digests).await?;
    keys.extend(files.iter().flatten().flat_map(keys::all_of));
    let selected = (!request.everything).then_some(keys.as_slice());
    engine
        .cache
        .purge(selected)
        .await
        .map_err(|error| Failure::Unavailable(error.to_string()))?;
    tracing::info!(
        everything = request.everything,
        keys = request.keys.len(),
        files = files.len(),
        "purged"
    );
    Ok(Reply::of(&v1::PurgeResponse {}))
}
