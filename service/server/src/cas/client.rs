//! Single calls to a CAS, each within the timeout.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::uri::PathAndQuery;
use bytes::Bytes;
use prost::Message;
use tonic::client::Grpc;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::config::{CasConfig, read_headers};
use super::messages::{self, BlobDigest};
use crate::files::Digest;
use crate::transport::{Followed, StartError};

/// gRPC's customary limit, with room for the fields around a chunk of that size.
pub(super) const MAX_MESSAGE_BYTES: usize = (4 << 20) + 1024;

pub(crate) struct CasClient {
    channel: Channel,
    instance_name: String,
    headers: Option<Arc<Followed<HeaderMap>>>,
    pub(super) timeout: Duration,
}

impl CasClient {
    /// Checks the settings. The client connects at its first call.
    pub(crate) fn new(config: &CasConfig) -> Result<Self, StartError> {
        let follow = |path: &std::path::PathBuf| {
            let (headers, followed) = (read_headers(path)?, path.clone());
            let read = move || read_headers(&followed).map_err(|error| error.to_string());
            let reload = |headers: Result<HeaderMap, String>| {
                let warn = |cause: &String| tracing::warn!(cause, "keeping the CAS's old headers");
                headers.inspect_err(warn).ok()
            };
            Followed::start(headers.clone(), headers, read, reload)
        };
        let follow = |path| follow(path).map_err(|cause| StartError::file(path, cause));
        Ok(Self {
            channel: config.endpoint()?.connect_lazy(),
            instance_name: config.instance_name.trim_matches('/').to_owned(),
            headers: config.header_file.as_ref().map(follow).transpose()?,
            timeout: config.timeout,
        })
    }

    /// The most bytes that the CAS serves in one batch, if it says.
    pub(super) async fn batch_limit(&self) -> Result<Option<u64>, Status> {
        let instance_name = self.instance_name.clone();
        let request = messages::GetCapabilitiesRequest { instance_name };
        let server: messages::ServerCapabilities =
            match self.unary(messages::GET_CAPABILITIES, request).await {
                Err(status) if status.code() == Code::Unimplemented => return Ok(None),
                server => server?,
            };
        let cache = server.cache_capabilities.unwrap_or_default();
        let limit = u64::try_from(cache.max_batch_total_size_bytes).ok();
        Ok(limit.filter(|&limit| limit > 0))
    }

    /// The outcome for each digest, in order. The bytes are not yet checked.
    pub(super) async fn read_batch(
        &self,
        digests: &[Digest],
    ) -> Result<Vec<Result<Bytes, Status>>, Status> {
        let digests = Vec::from_iter(digests.iter().map(blob_digest));
        let positions = HashMap::<_, _>::from_iter(digests.iter().cloned().zip(0..));
        let mut outcomes = vec![Err(Status::data_loss("a batch omits a blob")); digests.len()];
        let request = messages::BatchReadBlobsRequest {
            instance_name: self.instance_name.clone(),
            digests,
        };
        let batch: messages::BatchReadBlobsResponse =
            self.unary(messages::BATCH_READ_BLOBS, request).await?;
        // The items may come in any order.
        for item in batch.responses {
            let item = messages::BatchItem::decode(item);
            let item = item.map_err(|error| Status::data_loss(error.to_string()))?;
            if let Some(&at) = item.digest.and_then(|digest| positions.get(&digest)) {
                outcomes[at] = match item.status.filter(|status| status.code != 0) {
                    Some(status) => Err(Status::new(status.code.into(), status.message)),
                    None => Ok(item.data),
                };
            }
        }
        Ok(outcomes)
    }

    pub(super) async fn read_stream(
        &self,
        digest: &Digest,
    ) -> Result<Streaming<messages::ReadResponse>, Status> {
        let resource_name = match self.instance_name.as_str() {
            "" => digest.subject(),
            instance => format!("{instance}/{}", digest.subject()),
        };
        let request = self.request(messages::ReadRequest { resource_name });
        let path = PathAndQuery::from_static(messages::READ);
        let call = async {
            let mut grpc = self.ready().await?;
            (grpc.server_streaming(request, path, ProstCodec::default())).await
        };
        Ok(self.in_time(call).await?.into_inner())
    }

    pub(super) async fn in_time<T>(
        &self,
        step: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let late = |_| Status::deadline_exceeded("no answer in time (--cas-timeout)");
        (tokio::time::timeout(self.timeout, step).await).map_err(late)?
    }

    async fn unary<Q, R>(&self, path: &'static str, request: Q) -> Result<R, Status>
    where
        Q: Message + 'static,
        R: Message + Default + 'static,
    {
        let (request, path) = (self.request(request), PathAndQuery::from_static(path));
        let call = async {
            let mut grpc = self.ready().await?;
            grpc.unary(request, path, ProstCodec::default()).await
        };
        Ok(self.in_time(call).await?.into_inner())
    }

    async fn ready(&self) -> Result<Grpc<Channel>, Status> {
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let ready = grpc.ready().await;
        ready.map_err(|error| Status::from_error(error.into()))?;
        Ok(grpc)
    }

    fn request<Q>(&self, message: Q) -> Request<Q> {
        let mut request = Request::new(message);
        if let Some(headers) = &self.headers {
            *request.metadata_mut() = MetadataMap::from_headers(HeaderMap::clone(&headers.get()));
        }
        request
    }
}

fn blob_digest(digest: &Digest) -> BlobDigest {
    let hash = match digest {
        Digest::Sha256 { hash, .. } => hash,
        Digest::Blake3(id) => &id.blake3,
    };
    BlobDigest {
        hash: const_hex::encode(hash),
        size_bytes: digest.size() as i64,
    }
}
