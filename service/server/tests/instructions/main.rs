//! The rule on instructions, from C sources to verdicts.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod aarch64;
mod finished;
mod links;
mod support;
