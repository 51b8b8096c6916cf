//! gRPC over the engine.
//!
//! tonic supplies HTTP/2, TLS, statuses, health and reflection. Our own RPCs frame their messages
//! here instead of through generated stubs, for two reasons: a request must get its share of memory
//! before it is buffered, and a stored response goes out without being decoded.

mod access;
mod admin;
mod inbound;
mod layers;
mod outbound;
mod resolve;
mod routes;
mod server;
mod service;
mod start_error;
mod tokens;
mod upload;

pub use server::Server;
pub use start_error::StartError;
