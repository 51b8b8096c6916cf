//! Runs hashing, parsing and deciding off the async threads.

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use tokio::sync::Semaphore;

use crate::failure::Failure;

/// Up to this many bytes, a job takes about a millisecond.
const LIGHT_JOB_BYTES: usize = 256 << 10;

pub(crate) fn cores() -> usize {
    // The standard library reads several files to answer this.
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
    *CORES
}

/// Two queues, so that a small job never waits behind large ones.
#[derive(Clone)]
pub(crate) struct Workers {
    light: Arc<Semaphore>,
    heavy: Arc<Semaphore>,
}

impl Workers {
    pub(crate) fn new() -> Self {
        Self {
            light: Arc::new(Semaphore::new(cores() * 2)),
            heavy: Arc::new(Semaphore::new(cores())),
        }
    }

    /// Runs a job that will go through about `bytes` of input.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        bytes: usize,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let queue = if bytes <= LIGHT_JOB_BYTES {
            &self.light
        } else {
            &self.heavy
        };
        let permit = queue
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| Failure::draining())?;
        // The job keeps its place even if the caller gives up, since it cannot be stopped.
        let running = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            job()
        });
        Ok(running.await?)
    }
}
