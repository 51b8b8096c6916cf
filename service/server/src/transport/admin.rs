//! AdminService.

use prost::Message;
use subtarget_proto::v1;

use super::inbound::Inbound;
use super::service::Service;
use crate::engine::{Reply, lookup, wire};
use crate::failure::Failure;
use crate::files::keys;

pub(super) async fn stats(service: &Service, inbound: Inbound) -> Result<Reply, Failure> {
    v1::GetStatsRequest::decode(inbound.only().await?.bytes)?;
    let cache = &service.engine().await?.cache;
    Ok(Reply::of(&service.metrics.stats(&cache.stats())))
}

pub(super) async fn purge(service: &Service, inbound: Inbound) -> Result<Reply, Failure> {
    let (message, engine) = (inbound.only().await?, service.engine().await?);
    let request: v1::PurgeRequest = wire::decode(message.bytes, None, engine.max_entries)?;
    if request == v1::PurgeRequest::default() {
        return Err(Failure::invalid("the request selects nothing to purge"));
    }
    let mut keys = Vec::new();
    for key in &request.keys {
        keys.extend(keys::parse_decision(key).map_err(Failure::invalid)?);
    }
    // An alias may stay: it is true for ever, and leads to no records.
    let digests = lookup::parse_digests(&request.digests)?;
    let files = engine.ingest.catalog.identify(&digests).await;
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
