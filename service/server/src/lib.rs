//! The subtarget server, and the same answers in process.
//!
//! This crate joins the readers, the rules and the cache, and converts to and from the API's
//! messages. It is internal to the `subtarget` binary.

mod admission;
mod cas;
mod config;
mod engine;
mod failure;
mod files;
mod metrics;
mod rpc;
mod transport;
mod workers;

pub use cas::CasConfig;
pub use config::{Config, Limits, TlsFiles};
pub use engine::answer_locally;
pub use subtarget_cache::{IdentityFiles, STORE_FORMAT, SharedConfig};
pub use subtarget_rules::arch::{is_same_machine, machine_name};
pub use subtarget_rules::check::policy::{Baselines, EVERY_WARNING};
use subtarget_rules::{Code, Toolchain};
pub use transport::{Server, StartError};

/// The toolchains that requests may name, the default first.
pub fn toolchains() -> Vec<String> {
    Toolchain::ALL.map(|toolchain| toolchain.to_string()).into()
}

/// The codes that a response's diagnostics may have.
pub fn diagnostic_codes() -> Vec<&'static str> {
    Code::ALL.iter().map(|code| code.name()).collect()
}
