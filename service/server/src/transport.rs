//! gRPC over the engine.
//!
//! hyper supplies HTTP/2, rustls TLS, and tonic the statuses. Messages are framed here instead of
//! through generated stubs, for two reasons: a request must get its share of memory before it is
//! buffered, and a stored response goes out without being decoded.

mod access;
mod admin;
mod call;
mod followed;
mod health;
mod inbound;
mod layers;
mod listener;
mod outbound;
mod receipt;
mod reflection;
mod resolve;
mod routes;
mod server;
mod service;
mod start_error;
mod tls;
mod tokens;
mod upload;
mod verdict_log;

pub(crate) use followed::Followed;
pub use server::Server;
pub use start_error::StartError;
