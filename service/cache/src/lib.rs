//! Opaque values by key, in memory, on disk and in Valkey.

mod cache;
mod config;
mod error;
mod flight;
mod memory;
mod stats;
mod value;

pub use cache::{Cache, Reach, Tier};
pub use config::{Config, SharedConfig};
pub use error::{OpenError, PurgeError};
pub use stats::{SharedState, Stats};
pub use subtarget_migrations::FORMAT as STORE_FORMAT;
pub use value::{Entry, Key, Value};
