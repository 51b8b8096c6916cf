//! Opaque values by key, in memory, on disk and in Valkey.
//!
//! [`Cache`] joins three stores that know nothing of each other's insides:
//!
//! - `memory` holds decoded values, bounded by weight.
//! - `disk` holds values in files that sled indexes, bounded by their size, behind a write queue.
//! - `shared` is Valkey or Redis, optional, and skipped while it is down.
//!
//! Stored values carry a checksum bound to their key, so no fault below the
//! memory tier can yield a wrong value: it yields a miss.

mod cache;
mod config;
mod disk;
mod epoch;
mod error;
mod flight;
mod loads;
mod memory;
#[doc(hidden)] // Public for fuzzing.
pub mod seal;
mod shared;
mod stats;
mod tiers;
mod value;

pub use cache::{Cache, Reach, Size, Tier};
pub use config::{Config, IdentityFiles, SharedConfig};
pub use error::{OpenError, PurgeError};
pub use stats::{SharedState, Stats};
pub use subtarget_migrations::FORMAT as STORE_FORMAT;
pub use value::{Entry, Key, Value};
