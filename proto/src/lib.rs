//! The `subtarget.v1` gRPC API: messages, client stubs and descriptors.
//!
//! Later releases add fields and variants. Build messages with `..Default::default()`, and give
//! every `match` on an enum or a oneof a wildcard arm.

mod fault;
mod query;
mod status;
#[doc(hidden)]
pub mod text;

pub use fault::{Fault, FaultKind};
pub use query::Query;

/// The generated messages and client stubs.
// tonic strips the indentation from lists in a service's comment.
#[allow(clippy::doc_lazy_continuation)]
// Boxing a variant would break the programs that build it.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("subtarget.v1");
}

/// The request header that names the caller's job in the server's log. Its value is UTF-8,
/// percent-encoded.
pub const LABEL_HEADER: &str = "subtarget-label";
/// How much of a label the log keeps.
pub const MAX_LABEL_BYTES: usize = 256;

/// An encoded `FileDescriptorSet` of the API, comments included.
pub const FILE_DESCRIPTOR_SET: &[u8] =
    include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.binpb"));
