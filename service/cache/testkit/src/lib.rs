//! What both the cache's tests and the binary's need around them. Everything here panics on failure.

mod authority;
mod port;
mod store;
mod tmpfs;
mod valkey;

use std::time::{Duration, Instant};

pub use self::{
    authority::{Authority, Identity},
    port::Port,
    store::{copy_dir, damage, files},
    tmpfs::Tmpfs,
    valkey::{Security, Valkey},
};

/// Long enough for anything on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
