//! The API, end to end over loopback.

mod cache;
mod cas;
mod client;
mod credentials;
mod harness;
mod lifecycle;
mod limits;
mod load;
mod manual;
mod protocol;
mod records;
mod resolve;
mod targets;
mod upload;
