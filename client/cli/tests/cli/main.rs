//! Runs the binary as its users do.

mod check;
mod digests;
mod examples;
mod input;
mod launcher;
mod linkers;
mod policy;
mod publish;
mod recipes;
mod remembered;
mod server;
mod support;
mod toolchain;
