//! The fields of the Remote Execution API and of ByteStream that reading a blob needs.

use bytes::Bytes;
use prost::Message;

pub(super) const GET_CAPABILITIES: &str =
    "/build.bazel.remote.execution.v2.Capabilities/GetCapabilities";
pub(super) const BATCH_READ_BLOBS: &str =
    "/build.bazel.remote.execution.v2.ContentAddressableStorage/BatchReadBlobs";
pub(super) const READ: &str = "/google.bytestream.ByteStream/Read";

#[derive(Message)]
pub(super) struct GetCapabilitiesRequest {
    #[prost(string, tag = "1")]
    pub instance_name: String,
}

#[derive(Message)]
pub(super) struct ServerCapabilities {
    #[prost(message, tag = "1")]
    pub cache_capabilities: Option<CacheCapabilities>,
}

#[derive(Message)]
pub(super) struct CacheCapabilities {
    /// Zero means that the server sets no limit of its own.
    #[prost(int64, tag = "4")]
    pub max_batch_total_size_bytes: i64,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub(super) struct BlobDigest {
    #[prost(string, tag = "1")]
    pub hash: String,
    #[prost(int64, tag = "2")]
    pub size_bytes: i64,
}

/// It names no compressor and no digest function, which asks for plain bytes and SHA-256.
#[derive(Message)]
pub(super) struct BatchReadBlobsRequest {
    #[prost(string, tag = "1")]
    pub instance_name: String,
    #[prost(message, repeated, tag = "2")]
    pub digests: Vec<BlobDigest>,
}

/// An entry of a BatchReadBlobsResponse, whose field 1 repeats it.
#[derive(Message)]
pub(super) struct BatchItem {
    #[prost(message, tag = "1")]
    pub digest: Option<BlobDigest>,
    #[prost(bytes = "bytes", tag = "2")]
    pub data: Bytes,
    #[prost(message, tag = "3")]
    pub status: Option<ItemStatus>,
}

#[derive(Message)]
pub(super) struct BatchReadBlobsResponse {
    /// Each is a [`BatchItem`]. They are decoded one by one, since a CAS may send any number.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub responses: Vec<Bytes>,
}

#[derive(Message)]
pub(super) struct ItemStatus {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub message: String,
}

#[derive(Message)]
pub(super) struct ReadRequest {
    #[prost(string, tag = "1")]
    pub resource_name: String,
}

#[derive(Message)]
pub(super) struct ReadResponse {
    #[prost(bytes = "bytes", tag = "10")]
    pub data: Bytes,
}
