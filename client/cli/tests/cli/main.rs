//! Runs the binary as its users do.

mod check;
mod examples;
mod input;
mod launcher;
mod linkers;
mod recipes;
mod server;
mod support;
mod toolchain;
