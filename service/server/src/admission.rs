//! Shares out memory and call slots, and sheds load once they are gone.
//!
//! Small messages draw on a number of slots, and medium and large ones each on a budget of bytes,
//! so that no kind can starve a smaller one.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Config;
use crate::failure::Failure;

/// A message up to this size never waits for memory.
pub(crate) const SMALL_MESSAGE: usize = 32 << 10;

/// Room for an upload's chunk, or for thousands of digests.
const MEDIUM_MESSAGE: usize = 2 << 20;

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// For each budget. A waiting request holds a flow-control window of unread bytes.
const MAX_WAITING: usize = 64;

/// Gives back what it holds when dropped.
pub(crate) type Reservation = OwnedSemaphorePermit;

/// Bytes that keep their reservation for as long as any slice of them lives.
pub(crate) struct Reserved<T>(T, #[expect(dead_code)] Reservation);

impl<T: AsRef<[u8]> + Send + 'static> Reserved<T> {
    pub(crate) fn bytes(bytes: T, reservation: Reservation) -> Bytes {
        Bytes::from_owner(Self(bytes, reservation))
    }
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Reserved<T> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

/// Bytes, counted in KiB because a semaphore hands out 32-bit amounts.
struct Budget {
    free: Arc<Semaphore>,
    total: u32,
    waiting: Semaphore,
}

impl Budget {
    fn new(bytes: u64) -> Self {
        let total = u32::try_from(bytes.div_ceil(1024))
            .unwrap_or(u32::MAX)
            .max(1);
        Self {
            free: Arc::new(Semaphore::new(total as usize)),
            total,
            waiting: Semaphore::new(MAX_WAITING),
        }
    }

    /// What is larger than the budget takes all of it, and so runs alone.
    fn units(&self, bytes: u64) -> u32 {
        bytes.div_ceil(1024).min(self.total.into()) as u32
    }

    fn take(&self, bytes: u64) -> Option<Reservation> {
        self.free
            .clone()
            .try_acquire_many_owned(self.units(bytes))
            .ok()
    }

    async fn wait_for(&self, bytes: u64) -> Option<Reservation> {
        if let Some(reservation) = self.take(bytes) {
            return Some(reservation);
        }
        let _place = self.waiting.try_acquire().ok()?;
        let freed = self.free.clone().acquire_many_owned(self.units(bytes));
        tokio::time::timeout(LONGEST_WAIT, freed).await.ok()?.ok()
    }
}

pub(crate) struct Admission {
    medium: Budget,
    large: Budget,
    spool: Budget,
    calls: Arc<Semaphore>,
    uploads: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    shed: Counter,
}

impl Admission {
    pub(crate) fn new(config: &Config, shed: Counter) -> Self {
        let slots = || {
            Arc::new(Semaphore::new(
                config.limits.max_calls.min(Semaphore::MAX_PERMITS),
            ))
        };
        Self {
            medium: Budget::new(config.in_flight_memory() / 2),
            large: Budget::new(config.in_flight_memory() / 2),
            spool: Budget::new(config.limits.max_file),
            calls: slots(),
            uploads: slots(),
            streams: slots(),
            shed,
        }
    }

    fn or_shed(
        &self,
        granted: Option<Reservation>,
        cause: &'static str,
    ) -> Result<Reservation, Failure> {
        granted.ok_or_else(|| {
            self.shed.inc();
            Failure::Busy(cause)
        })
    }

    /// Waits a while for memory to hold a message.
    pub(crate) async fn memory(&self, bytes: usize) -> Result<Reservation, Failure> {
        let budget = if bytes <= MEDIUM_MESSAGE {
            &self.medium
        } else {
            &self.large
        };
        self.or_shed(
            budget.wait_for(bytes as u64).await,
            "the server has too many bytes in flight (--max-memory)",
        )
    }

    /// Memory that its holder may keep while waiting for more. It leaves half of the budget to
    /// those who never do, so that waiting always ends.
    pub(crate) fn spare_memory(&self, bytes: u64) -> Option<Reservation> {
        let large = &self.large;
        let spare = large
            .free
            .available_permits()
            .saturating_sub(large.total as usize / 2);
        (bytes.div_ceil(1024) <= spare as u64).then(|| large.take(bytes))?
    }

    /// Disk for a part of a spooled file.
    pub(crate) fn spool(&self, bytes: u64) -> Result<Reservation, Failure> {
        self.or_shed(
            self.spool.take(bytes),
            "too many large files are being uploaded (--max-file)",
        )
    }

    pub(crate) fn call(&self) -> Result<Reservation, Failure> {
        let slot = self.calls.clone().try_acquire_owned().ok();
        self.or_shed(
            slot,
            "the server has too many calls in progress (--max-calls)",
        )
    }

    pub(crate) fn upload(&self) -> Result<Reservation, Failure> {
        let slot = self.uploads.clone().try_acquire_owned().ok();
        self.or_shed(
            slot,
            "the server has too many uploads in progress (--max-calls)",
        )
    }

    pub(crate) fn stream(&self) -> Result<Reservation, Failure> {
        let slot = self.streams.clone().try_acquire_owned().ok();
        self.or_shed(slot, "the server has too many open streams (--max-calls)")
    }
}
