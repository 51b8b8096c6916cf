//! What all calls of a running server share.

use std::io::{self, Cursor, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::{SetOnce, watch};
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use super::access::Access;
use super::call::Deadline;
use super::verdict_log::{self, Label};
use crate::admission::{Admission, Reservation};
use crate::config::{Config, Limits};
use crate::engine::{Answer, Engine, METHODS, Method, Reply};
use crate::failure::Failure;
use crate::metrics::{CallMeter, Metrics};

/// A reply up to this size goes out in one piece, and needs no grant.
const SMALL_REPLY: usize = 32 << 10;

/// A store opens within this time unless it is migrated or repaired, which can take minutes.
const USUAL_START: Duration = Duration::from_secs(2);

/// A message, with the memory that was granted for it unless it is small.
pub(super) struct Received {
    pub bytes: Bytes,
    pub memory: Option<Reservation>,
}

pub(super) enum Outgoing {
    Small(Reply),
    Large(Box<Parked>),
}

impl From<Reply> for Outgoing {
    fn from(reply: Reply) -> Self {
        Self::Small(reply)
    }
}

/// A large reply that waits to be read: in memory while there is plenty, otherwise on disk. Either
/// way its reader keeps nobody waiting.
pub(super) struct Parked {
    pub length: usize,
    pub contents: Box<dyn AsyncRead + Send + Unpin>,
    _room: Reservation,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// The store is not open yet.
    Starting,
    Serving,
    /// The server is about to stop, and still takes calls.
    Leaving,
    /// The server takes no new calls.
    Draining,
}

pub(super) struct Service {
    /// This is set once the store is open.
    pub engine: SetOnce<Engine>,
    pub access: Access,
    pub admission: Arc<Admission>,
    pub limits: Limits,
    pub stream_window: u32,
    pub metrics: Arc<Metrics>,
    /// There is one meter for each path, beginning with those of [`METHODS`].
    pub meters: Vec<CallMeter>,
    pub phase: watch::Sender<Phase>,
    spool_dir: PathBuf,
    started: Instant,
}

impl Service {
    pub(super) fn new(
        config: &Config,
        access: Access,
        paths: impl Iterator<Item = &'static str>,
    ) -> Self {
        let metrics = Arc::new(Metrics::new());
        Self {
            engine: SetOnce::new(),
            access,
            admission: Arc::new(Admission::new(config, metrics.shed_calls.clone())),
            limits: config.limits,
            stream_window: config.stream_window(),
            meters: paths.map(|path| metrics.meter(path)).collect(),
            metrics,
            phase: watch::Sender::new(Phase::Starting),
            spool_dir: config.data_dir.clone(),
            started: Instant::now(),
        }
    }

    /// Calls wait out a usual start. After that they are turned away, so that they can go elsewhere.
    pub(super) async fn engine(&self) -> Result<&Engine, Failure> {
        if let Some(engine) = self.engine.get() {
            return Ok(engine);
        }
        let opened = timeout_at(self.started + USUAL_START, self.engine.wait());
        Box::pin(opened).await.or(Err(Failure::Starting))
    }

    pub(super) fn meter(&self, method: &Method) -> &CallMeter {
        &self.meters[usize::from(method.number - METHODS[0].number)]
    }

    /// Ends once the server has begun to turn calls away.
    pub(super) fn drained(&self) -> impl Future<Output = ()> + use<> {
        let mut phases = self.phase.subscribe();
        async move { drop(phases.wait_for(|phase| *phase == Phase::Draining).await) }
    }

    /// `deadline`, or the server's own limit from now on if that is sooner.
    pub(super) fn within_call_timeout(&self, deadline: Deadline) -> Deadline {
        let cause = "the call took too long (--call-timeout)";
        deadline.or_after(self.limits.call_timeout, cause)
    }

    /// The answer to a request that needs no [`Service::call`].
    pub(super) fn at_once(&self, method: &Method, request: &[u8]) -> Option<Outgoing> {
        let reply = method.at_once(self.engine.get()?, request)?;
        (reply.len() <= SMALL_REPLY).then_some(reply.into())
    }

    /// Answers one request, whether it came as a call or on a stream.
    pub(super) async fn call(
        &self,
        method: &Method,
        request: Received,
        label: &Label,
    ) -> Result<Outgoing, Status> {
        let engine = self.engine().await?;
        // The grant that the reply was built under lasts until the reply is parked.
        let Answer { reply, memory } = method.call(engine, request.bytes).await?;
        verdict_log::record(&reply, self.meter(method).rpc, label, &self.metrics);
        if reply.len() <= SMALL_REPLY {
            return Ok(reply.into());
        }
        let parked = Box::pin(self.park(reply)).await;
        drop((memory, request.memory));
        Ok(parked?)
    }

    pub(super) async fn park(&self, reply: Reply) -> Result<Outgoing, Failure> {
        let length = reply.len();
        if length <= SMALL_REPLY {
            return Ok(reply.into());
        }
        if length as u64 > self.limits.max_message {
            return Err(Failure::message_too_large("response", &self.limits));
        }
        let [head, tail] = reply.into_pieces();
        let (contents, room): (Box<dyn AsyncRead + Send + Unpin>, _) =
            match self.admission.buffer(length as u64) {
                Some(room) => (Box::new(Cursor::new(head).chain(Cursor::new(tail))), room),
                None => {
                    let room = self.admission.reply_spool(length as u64)?;
                    let directory = self.spool_dir.clone();
                    let write = move || -> io::Result<_> {
                        let mut file = tempfile::tempfile_in(directory)?;
                        file.write_all(&head)?;
                        file.write_all(&tail)?;
                        file.rewind().map(|()| tokio::fs::File::from_std(file))
                    };
                    let file = tokio::task::spawn_blocking(write).await?;
                    (Box::new(file.map_err(Failure::spool)?), room)
                }
            };
        Ok(Outgoing::Large(Box::new(Parked {
            length,
            contents,
            _room: room,
        })))
    }
}
