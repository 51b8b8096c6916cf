//! Reads a call's messages, each only after it has been granted memory.

use std::io::Read;
use std::iter;
use std::sync::Arc;

use axum::body::Body;
use bytes::{Buf, Bytes, BytesMut};
use flate2::bufread::GzDecoder;
use futures_util::Stream;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::call::{Call, Encoding};
use super::service::{Received, Service};
use crate::admission::Reservation;
use crate::failure::Failure;

/// A message begins with a compression flag and a 32-bit length.
pub(super) const PREFIX_BYTES: usize = 5;

const MAX_NAME_REQUEST: usize = 1024;
const MAX_BURST: usize = 64;

const STALLED: Failure = Failure::TimedOut("the request stopped arriving (--stall-timeout)");
const TOO_SLOW: Failure = Failure::TimedOut("the request took too long to arrive (--call-timeout)");

/// What a call's kind changes about reading it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallKind {
    Unary,
    /// A request of health holds only a name, and is outside admission.
    Name,
    /// An upload's messages pile up into batches, so even small ones need memory.
    Upload,
    /// A stream may be idle between messages.
    Stream,
}

pub(super) struct Inbound {
    service: Arc<Service>,
    call: Call,
    kind: CallKind,
    body: Body,
    unread: Bytes,
}

impl Inbound {
    pub(super) fn new(service: Arc<Service>, call: Call, kind: CallKind, body: Body) -> Self {
        Self {
            service,
            call,
            kind,
            body,
            unread: Bytes::new(),
        }
    }

    /// The one message of a unary call.
    pub(super) async fn only(mut self) -> Result<Received, Failure> {
        match self.next().await? {
            Some(message) if !self.refill(true).await? => Ok(message),
            _ => Err(Failure::Unimplemented(
                "this method takes exactly one message",
            )),
        }
    }

    /// Unlike a call to `next`, the stream may be polled and left without losing bytes.
    pub(super) fn into_stream(self) -> impl Stream<Item = Result<Received, Failure>> {
        futures_util::stream::try_unfold(self, |mut inbound| async {
            Ok(inbound.next().await?.map(|message| (message, inbound)))
        })
    }

    /// As [`Inbound::into_stream`], with the small messages that have already arrived behind each.
    /// Taking those one by one would cost more than answering them from memory.
    pub(super) fn into_bursts(self) -> impl Stream<Item = Result<Vec<Received>, Failure>> {
        futures_util::stream::try_unfold(self, |mut inbound| async {
            let Some(first) = inbound.next().await? else {
                return Ok(None);
            };
            let rest = iter::from_fn(|| inbound.take_small()).take(MAX_BURST - 1);
            let burst = iter::once(first).chain(rest).collect();
            Ok(Some((burst, inbound)))
        })
    }

    /// The next message, if it is all here, is not compressed and needs no grant.
    fn take_small(&mut self) -> Option<Received> {
        let (&[0, length @ ..], rest) = self.unread.split_first_chunk::<PREFIX_BYTES>()? else {
            return None;
        };
        let length = u32::from_be_bytes(length) as usize;
        if length > rest.len() || !self.service.admission.is_small(length) {
            return None;
        }
        self.unread.advance(PREFIX_BYTES);
        self.service.metrics.received_bytes.inc_by(length as u64);
        Some(Received {
            bytes: self.unread.split_to(length),
            memory: None,
        })
    }

    async fn next(&mut self) -> Result<Option<Received>, Failure> {
        if !self.refill(self.kind != CallKind::Stream).await? {
            return Ok(None);
        }
        let mut prefix = self.take(PREFIX_BYTES).await?;
        let is_gzip = match (prefix.get_u8(), self.call.encoding) {
            (0, _) => false,
            (1, Encoding::Gzip) => true,
            (1, Encoding::Unknown) => {
                return Err(Failure::Unimplemented("the only compression is gzip"));
            }
            _ => {
                return Err(undecodable(
                    "is marked as compressed, without a grpc-encoding",
                ));
            }
        };
        let length = prefix.get_u32() as usize;
        let memory = Self::grant(&self.service, self.kind, length, 0).await?;
        let bytes = self.take(length).await?;
        self.service.metrics.received_bytes.inc_by(length as u64);
        let mut message = Received { bytes, memory };
        if is_gzip {
            message = Box::pin(Self::inflate(&self.service, self.kind, message)).await?;
        }
        // A call can outlive its token.
        if self.kind != CallKind::Name {
            let (access, call) = (&self.service.access, &self.call);
            access.check(&call.caller, call.role)?;
        }
        Ok(Some(message))
    }

    /// Memory for a message of `length` bytes, and for `extra` more.
    async fn grant(
        service: &Service,
        kind: CallKind,
        length: usize,
        extra: usize,
    ) -> Result<Option<Reservation>, Failure> {
        if length as u64 > service.limits.max_message {
            return Err(Failure::message_too_large("request", &service.limits));
        }
        let (admission, bytes) = (&service.admission, length + extra);
        match kind {
            CallKind::Name if length > MAX_NAME_REQUEST => {
                Err(Failure::OverLimit("the service's name is too long".into()))
            }
            CallKind::Name => Ok(None),
            CallKind::Upload => Ok(Some(Box::pin(admission.chunk(bytes)).await)),
            _ if admission.is_small(bytes) => Ok(None),
            _ => Box::pin(admission.request(bytes)).await.map(Some),
        }
    }

    /// A gzip stream ends with its original size, which is granted first and then held to.
    async fn inflate(
        service: &Service,
        kind: CallKind,
        compressed: Received,
    ) -> Result<Received, Failure> {
        let damaged = || undecodable("is not valid gzip");
        let Received { bytes, memory } = compressed;
        let length = u32::from_le_bytes(*bytes.last_chunk().ok_or_else(damaged)?) as usize;
        // To wait for more memory while holding some could leave every caller waiting.
        drop(memory);
        let memory = Self::grant(service, kind, length, bytes.len()).await?;
        let inflate = move || {
            let mut message = Vec::with_capacity(length);
            let mut decoder = GzDecoder::new(&bytes[..]).take(length as u64 + 1);
            let read = decoder.read_to_end(&mut message);
            (read.ok() == Some(length)).then_some(message)
        };
        let message = match memory {
            None => inflate(),
            Some(_) => service.engine().await?.workers.run(length, inflate).await?,
        };
        let bytes = message.ok_or_else(damaged)?.into();
        Ok(Received { bytes, memory })
    }

    async fn take(&mut self, length: usize) -> Result<Bytes, Failure> {
        if self.unread.len() >= length {
            return Ok(self.unread.split_to(length));
        }
        let deadline = self.service.limits.call_timeout;
        Box::pin(timeout(deadline, self.gather(length)))
            .await
            .or(Err(TOO_SLOW))?
    }

    async fn gather(&mut self, length: usize) -> Result<Bytes, Failure> {
        let mut gathered = BytesMut::with_capacity(length);
        while gathered.len() < length {
            if !self.refill(true).await? {
                return Err(undecodable("is cut short"));
            }
            let wanted = (length - gathered.len()).min(self.unread.len());
            gathered.extend_from_slice(&self.unread.split_to(wanted));
        }
        Ok(gathered.freeze())
    }

    /// Waits until some bytes are unread; false where the request has ended instead.
    async fn refill(&mut self, with_timeout: bool) -> Result<bool, Failure> {
        while self.unread.is_empty() {
            let frame = match with_timeout {
                true => timeout(self.service.limits.stall_timeout, self.body.frame())
                    .await
                    .or(Err(STALLED))?,
                false => self.body.frame().await,
            };
            match frame {
                None => return Ok(false),
                Some(Ok(frame)) => self.unread = frame.into_data().unwrap_or_default(),
                Some(Err(_)) => return Err(Failure::Cancelled),
            }
        }
        Ok(true)
    }
}

/// gRPC prescribes `INTERNAL` for a message that cannot be read.
fn undecodable(how: &str) -> Failure {
    Failure::Internal(format!("a message of the request {how}"))
}
