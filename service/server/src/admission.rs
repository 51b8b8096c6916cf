//! Shares out memory, disk and call slots, so that load makes callers wait and never grows the
//! process.
//!
//! A call is granted memory twice, always in this order: for its request before that is buffered,
//! and for its work before any record is decoded or any answer built. Nothing that holds a grant for
//! work waits for another grant, so waiting always ends. Small and large callers draw on separate
//! budgets, so that large ones cannot starve small ones.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Config;
use crate::failure::Failure;

/// This is room for an upload's chunk, or for thousands of digests.
const MEDIUM_MESSAGE: usize = 2 << 20;

/// After this long a request that has not been read is turned away, so that its caller can try
/// another replica.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// A reservation gives back what it holds when it is dropped.
pub(crate) type Reservation = OwnedSemaphorePermit;

/// Gives back whatever `reservation` holds beyond `bytes`.
pub(crate) fn shrink(reservation: &mut Reservation, bytes: u64) {
    let kept = usize::try_from(bytes.div_ceil(1024)).unwrap_or(usize::MAX);
    drop(reservation.split(reservation.num_permits().saturating_sub(kept)));
}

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
}

impl Budget {
    fn new(bytes: u64) -> Self {
        let total = bytes.div_ceil(1024).clamp(1, (u32::MAX >> 3).into()) as u32;
        let free = Arc::new(Semaphore::new(total as usize));
        Self { free, total }
    }

    fn bytes(&self) -> u64 {
        u64::from(self.total) * 1024
    }

    /// What is larger than the budget takes all of it, and so runs alone.
    fn units(&self, bytes: u64) -> u32 {
        bytes.div_ceil(1024).min(self.total.into()) as u32
    }

    fn take(&self, bytes: u64) -> Option<Reservation> {
        let free = self.free.clone();
        free.try_acquire_many_owned(self.units(bytes)).ok()
    }

    /// Like [`Budget::take`], but never for more than the budget has.
    fn take_if_fits(&self, bytes: u64) -> Option<Reservation> {
        (bytes <= self.bytes()).then(|| self.take(bytes))?
    }

    /// Callers are served in the order of their arrival.
    async fn wait_for(&self, bytes: u64) -> Reservation {
        let granted = self.free.clone().acquire_many_owned(self.units(bytes));
        granted.await.expect("nothing closes a budget")
    }
}

/// A budget for requests. Each waiting request holds a flow-control window of unread bytes, so
/// only a few may wait.
struct Queue {
    budget: Budget,
    places: Semaphore,
}

pub(crate) struct Admission {
    small_message: usize,
    medium_requests: Queue,
    large_requests: Queue,
    chunks: Budget,
    light_work: Budget,
    heavy_work: Budget,
    /// Memory for whole uploads and replies. Those that find none go to disk.
    buffers: Budget,
    spooled_uploads: Budget,
    spooled_replies: Budget,
    calls: Arc<Semaphore>,
    uploads: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    shed: Counter,
}

impl Admission {
    /// `docs/operations.md` has the table of these shares of `max_memory`.
    pub(crate) fn new(config: &Config, shed: Counter) -> Self {
        let share = |divisor: u64| config.max_memory / divisor;
        let max_calls = config.limits.max_calls.min(Semaphore::MAX_PERMITS);
        // A frame of up to half a window is buffered besides the window.
        let windows = (share(8) / (u64::from(config.stream_window()) * 3 / 2)) as usize;
        let queue = |bytes| Queue {
            budget: Budget::new(bytes),
            places: Semaphore::new(windows / 4),
        };
        Self {
            small_message: (share(32) / max_calls as u64).clamp(1 << 10, 32 << 10) as usize,
            medium_requests: queue(share(32)),
            large_requests: queue(share(16)),
            chunks: Budget::new(share(16)),
            light_work: Budget::new(share(16)),
            heavy_work: Budget::new(share(4)),
            buffers: Budget::new(share(16)),
            spooled_uploads: Budget::new(config.limits.max_file),
            spooled_replies: Budget::new(config.max_memory),
            calls: Arc::new(Semaphore::new(max_calls)),
            uploads: Arc::new(Semaphore::new(max_calls.min(windows / 2).max(1))),
            streams: Arc::new(Semaphore::new(max_calls)),
            shed,
        }
    }

    /// Whether a message needs no memory beyond what its call's slot stands for.
    pub(crate) fn is_small(&self, bytes: usize) -> bool {
        bytes <= self.small_message
    }

    /// Waits a while for memory to hold a request.
    pub(crate) async fn request(&self, bytes: usize) -> Result<Reservation, Failure> {
        let Queue { budget, places } = match bytes {
            ..=MEDIUM_MESSAGE => &self.medium_requests,
            _ => &self.large_requests,
        };
        let wait = async {
            if let Some(reservation) = budget.take(bytes as u64) {
                return Some(reservation);
            }
            let _place = places.try_acquire().ok()?;
            let freed = budget.wait_for(bytes as u64);
            tokio::time::timeout(LONGEST_WAIT, freed).await.ok()
        };
        let cause = "the server has too many bytes in flight (--max-memory)";
        self.or_shed(wait.await, cause)
    }

    /// Waits for memory to hold a piece of an upload. This never fails, so nothing is sent twice.
    pub(crate) async fn chunk(&self, bytes: usize) -> Reservation {
        match bytes {
            ..=MEDIUM_MESSAGE => self.chunks.wait_for(bytes as u64).await,
            _ => self.large_requests.budget.wait_for(bytes as u64).await,
        }
    }

    /// Waits for memory to parse, decode, decide or build a reply.
    pub(crate) async fn work(&self, bytes: u64) -> Reservation {
        match bytes <= self.largest_light_job() {
            true => self.light_work.wait_for(bytes).await,
            false => self.heavy_work.wait_for(bytes).await,
        }
    }

    /// A job of up to this many bytes never waits behind large ones.
    pub(crate) fn largest_light_job(&self) -> u64 {
        self.light_work.bytes() / 4
    }

    /// Keeps `held` if it covers `bytes` of work, and otherwise gives it back and waits for more.
    pub(crate) async fn more_work(&self, held: Option<Reservation>, bytes: u64) -> Reservation {
        let needed = self.heavy_work.units(bytes) as usize;
        match held.filter(|held| held.num_permits() >= needed) {
            Some(held) => held,
            None => self.work(bytes).await,
        }
    }

    /// Memory for bytes that may stay for as long as a caller takes to send or read them.
    pub(crate) fn buffer(&self, bytes: u64) -> Option<Reservation> {
        self.buffers.take_if_fits(bytes)
    }

    /// Waits for its turn at the disk, for a whole file.
    pub(crate) async fn upload_spool(&self, bytes: u64) -> Reservation {
        self.spooled_uploads.wait_for(bytes).await
    }

    pub(crate) fn reply_spool(&self, bytes: u64) -> Result<Reservation, Failure> {
        let cause = "too many large responses are waiting to be read (--max-memory)";
        self.or_shed(self.spooled_replies.take(bytes), cause)
    }

    pub(crate) fn call(&self) -> Result<Reservation, Failure> {
        let cause = "the server has too many calls in progress (--max-calls)";
        self.or_shed(self.calls.clone().try_acquire_owned().ok(), cause)
    }

    pub(crate) fn upload(&self) -> Result<Reservation, Failure> {
        let cause = "the server has too many uploads in progress (--max-calls, --max-memory)";
        self.or_shed(self.uploads.clone().try_acquire_owned().ok(), cause)
    }

    pub(crate) fn stream(&self) -> Result<Reservation, Failure> {
        let cause = "the server has too many open streams (--max-calls)";
        self.or_shed(self.streams.clone().try_acquire_owned().ok(), cause)
    }

    fn or_shed<T>(&self, granted: Option<T>, cause: &'static str) -> Result<T, Failure> {
        granted.ok_or_else(|| {
            self.shed.inc();
            Failure::Busy(cause)
        })
    }
}
