//! Writes a call's response messages and its status.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{Stream, StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::sync::mpsc;
use tonic::Status;

use super::inbound::PREFIX_BYTES;
use super::service::{Outgoing, Service};
use crate::failure::Failure;

/// The most that is handed to HTTP/2 at once, which keeps whatever it is given until it is read.
const CHUNK_BYTES: usize = 64 << 10;

/// Appends a message that `write` produces, with its prefix.
pub(super) fn frame(service: &Service, out: &mut BytesMut, write: impl FnOnce(&mut BytesMut)) {
    let start = out.len();
    out.put_bytes(0, PREFIX_BYTES);
    write(out);
    let length = out.len() - start - PREFIX_BYTES;
    out[start + 1..start + PREFIX_BYTES].copy_from_slice(&(length as u32).to_be_bytes());
    service.metrics.sent_bytes.inc_by(length as u64);
}

/// The response to a call that answers with one message.
pub(super) fn single(service: &Service, outcome: Result<Outgoing, Status>) -> Response {
    let Outgoing { reply, memory } = match outcome {
        Ok(outgoing) => outgoing,
        Err(status) => return status.into_http(),
    };
    let mut message = BytesMut::with_capacity(PREFIX_BYTES + reply.len());
    frame(service, &mut message, |out| reply.write(out));
    let Some(memory) = memory else {
        return response(stream::iter([
            Frame::data(message.freeze()),
            trailers(Ok(())),
        ]));
    };
    let (outlet, response) = Outlet::open(service);
    tokio::spawn(async move {
        let sent = outlet.send(message).await;
        drop(memory);
        outlet.close(sent).await;
    });
    response
}

/// The sending end of a response, which gives up on a caller that does not read.
pub(super) struct Outlet {
    frames: mpsc::Sender<Frame<Bytes>>,
    stall_timeout: Duration,
}

impl Outlet {
    pub(super) fn open(service: &Service) -> (Self, Response) {
        let (frames, mut receiver) = mpsc::channel(2);
        let outlet = Self {
            frames,
            stall_timeout: service.limits.stall_timeout,
        };
        (
            outlet,
            response(stream::poll_fn(move |context| receiver.poll_recv(context))),
        )
    }

    pub(super) async fn send(&self, messages: BytesMut) -> Result<(), Failure> {
        if messages.len() <= CHUNK_BYTES {
            return self.send_frame(Frame::data(messages.freeze())).await;
        }
        // Copies, so that an unread chunk does not keep the whole alive.
        for chunk in messages.chunks(CHUNK_BYTES) {
            self.send_frame(Frame::data(Bytes::copy_from_slice(chunk)))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn close(self, outcome: Result<(), Failure>) {
        // A caller that is gone or does not read cannot be told.
        let _ = self.send_frame(trailers(outcome)).await;
    }

    async fn send_frame(&self, frame: Frame<Bytes>) -> Result<(), Failure> {
        self.frames
            .send_timeout(frame, self.stall_timeout)
            .await
            .map_err(|error| match error {
                mpsc::error::SendTimeoutError::Closed(_) => Failure::Cancelled,
                mpsc::error::SendTimeoutError::Timeout(_) => {
                    Failure::TimedOut("the response was not read (--stall-timeout)")
                }
            })
    }
}

fn trailers(outcome: Result<(), Failure>) -> Frame<Bytes> {
    let status = outcome.map_or_else(Status::from, |()| Status::ok(""));
    let mut trailers = HeaderMap::new();
    // It fails only for text that cannot be a header, and it percent-encodes the text first.
    let _ = status.add_header(&mut trailers);
    Frame::trailers(trailers)
}

fn response(frames: impl Stream<Item = Frame<Bytes>> + Send + 'static) -> Response {
    let mut response = Response::new(Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>))));
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/grpc"),
    );
    response
}
