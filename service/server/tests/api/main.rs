//! The API, end to end over loopback.

mod cache;
mod client;
mod harness;
mod lifecycle;
mod limits;
mod manual;
mod records;
mod resolve;
mod upload;
