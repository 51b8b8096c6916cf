//! Reads a call's messages, each only after it has been granted memory.

use axum::body::Body;
use bytes::{Buf, Bytes, BytesMut};
use futures_util::Stream;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::service::{Received, Service};
use crate::admission::SMALL_MESSAGE;
use crate::failure::Failure;

/// A compression flag and a 32-bit length.
pub(super) const PREFIX_BYTES: usize = 5;

const STALLED: Failure = Failure::TimedOut("the request stopped arriving (--stall-timeout)");
const TOO_SLOW: Failure = Failure::TimedOut("the request took too long to arrive (--call-timeout)");

/// What a call's kind changes about reading it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallKind {
    Unary,
    /// Its messages pile up into batches, so even small ones need memory.
    Upload,
    /// It may be idle between messages.
    Resolve,
}

pub(super) struct Inbound<'a> {
    service: &'a Service,
    kind: CallKind,
    body: Body,
    unread: Bytes,
}

impl<'a> Inbound<'a> {
    pub(super) fn new(service: &'a Service, kind: CallKind, body: Body) -> Self {
        Self {
            service,
            kind,
            body,
            unread: Bytes::new(),
        }
    }

    /// The one message of a unary call.
    pub(super) async fn only(mut self) -> Result<Received, Failure> {
        match self.next().await? {
            Some(message) if !self.refill(true).await? => Ok(message),
            _ => Err(Failure::invalid("a unary call takes exactly one message")),
        }
    }

    /// Unlike a call to `next`, the stream may be polled and left without losing bytes.
    pub(super) fn into_stream(self) -> impl Stream<Item = Result<Received, Failure>> + 'a {
        futures_util::stream::try_unfold(self, |mut inbound| async {
            Ok(inbound.next().await?.map(|message| (message, inbound)))
        })
    }

    async fn next(&mut self) -> Result<Option<Received>, Failure> {
        if !self.refill(self.kind != CallKind::Resolve).await? {
            return Ok(None);
        }
        let mut prefix = self.take(PREFIX_BYTES).await?;
        if prefix.get_u8() != 0 {
            return Err(Failure::Unimplemented(
                "compressed messages are not accepted",
            ));
        }
        let length = prefix.get_u32() as usize;
        let limits = &self.service.limits;
        if length as u64 > limits.max_message {
            return Err(Failure::message_too_large("request", limits));
        }
        let memory = match length > SMALL_MESSAGE || self.kind == CallKind::Upload {
            true => Some(Box::pin(self.service.admission.memory(length)).await?),
            false => None,
        };
        let bytes = self.take(length).await?;
        self.service.metrics.received_bytes.inc_by(length as u64);
        Ok(Some(Received { bytes, memory }))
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
                return Err(Failure::invalid("the request ends within a message"));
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
