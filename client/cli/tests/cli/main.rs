//! Runs the binary as its users do.

mod check;
mod examples;
mod input;
mod server;
mod support;
mod toolchain;
