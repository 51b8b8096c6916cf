//! The client of the subtarget build cache.
//!
//! It sends digests first and uploads only what the server lacks. It waits for a busy server,
//! retries with jittered backoff, and moves to the next endpoint when one fails or falls silent.
//!
//! ```no_run
//! use subtarget_client::{Client, v1};
//!
//! # async fn example() -> Result<(), subtarget_client::Error> {
//! let client = Client::builder(["cache-0:50051", "cache-1:50051"]).build()?;
//! let module = |name: &str| v1::Module { name: name.into(), ..Default::default() };
//! let request = v1::MergeTargetFeaturesRequest {
//!     modules: vec![module("main.o"), module("libdsp.a")],
//!     baseline: "rva22u64".into(),
//!     ..Default::default()
//! };
//! let paths = ["out/main.o".into(), "out/libdsp.a".into()];
//! for found in client.query_files(request, &paths).await?.diagnostics {
//!     println!("{}: {}", found.code, found.message);
//! }
//! # Ok(())
//! # }
//! ```

mod address;
mod batch;
mod builder;
mod channel;
mod client;
mod codec;
mod digest_index;
mod error;
mod failover;
mod hashing;
mod setback;
mod socket;
mod tls_advice;
mod upload;

pub use builder::Builder;
pub use client::Client;
pub use error::Error;
pub use subtarget_proto::{Fault, FaultKind, Query, v1};
pub use upload::{Progress, Upload};
