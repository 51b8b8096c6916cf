//! Writes a call's response messages and its status.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{Stream, StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;
use tonic::Status;

use super::call::Deadline;
use super::inbound::PREFIX_BYTES;
use super::service::{Outgoing, Parked, Service};
use crate::failure::Failure;

/// The most that is handed to HTTP/2 at once, which keeps whatever it is given until it is read.
const CHUNK_BYTES: usize = 64 << 10;

/// Appends a message's prefix, and the start that `write` produces. `rest` bytes are to follow.
pub(super) fn frame(
    service: &Service,
    out: &mut BytesMut,
    rest: usize,
    write: impl FnOnce(&mut BytesMut),
) {
    let start = out.len();
    out.put_bytes(0, PREFIX_BYTES);
    write(out);
    let length = out.len() - start - PREFIX_BYTES + rest;
    out[start + 1..start + PREFIX_BYTES].copy_from_slice(&(length as u32).to_be_bytes());
    service.metrics.sent_bytes.inc_by(length as u64);
}

/// The response to a call that answers with one message, which must be read by `deadline`.
pub(super) fn single(service: &Arc<Service>, outgoing: Outgoing, deadline: Deadline) -> Response {
    let parked = match outgoing {
        Outgoing::Small(reply) => {
            let mut message = BytesMut::with_capacity(PREFIX_BYTES + reply.len());
            frame(service, &mut message, 0, |out| reply.write(out));
            let message = Frame::data(message.freeze());
            return response(stream::iter([message, trailers(Ok(()))]));
        }
        Outgoing::Large(parked) => parked,
    };
    let mut prefix = BytesMut::new();
    frame(service, &mut prefix, parked.length, |_| {});
    stream(service, deadline, |outlet| async move {
        outlet.send(prefix).await?;
        outlet.send_parked(*parked).await
    })
}

/// The response to a call that answers with as many messages as `produce` sends.
pub(super) fn stream<F: Future<Output = Result<(), Failure>> + Send + 'static>(
    service: &Arc<Service>,
    deadline: Deadline,
    produce: impl FnOnce(Outlet) -> F,
) -> Response {
    let (frames, mut receiver) = mpsc::channel(2);
    let service = service.clone();
    let outlet = Outlet { frames, service };
    let producing = deadline.bound(produce(outlet.clone()));
    tokio::spawn(async move {
        tokio::select! {
            biased;
            // A caller that does not read cannot be told.
            outcome = producing => drop(outlet.send_frame(trailers(outcome)).await),
            () = outlet.frames.closed() => {}
        }
    });
    response(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

/// The sending end of a response, which gives up on a caller that does not read.
#[derive(Clone)]
pub(super) struct Outlet {
    frames: mpsc::Sender<Frame<Bytes>>,
    service: Arc<Service>,
}

impl Outlet {
    pub(super) async fn send_message(&self, message: &impl prost::Message) -> Result<(), Failure> {
        let mut framed = BytesMut::new();
        frame(&self.service, &mut framed, 0, |out| message.encode_raw(out));
        self.send(framed).await
    }

    /// HTTP/2 keeps `bytes` until they are read, so they should be about a chunk at most.
    pub(super) async fn send(&self, bytes: BytesMut) -> Result<(), Failure> {
        self.send_frame(Frame::data(bytes.freeze())).await
    }

    pub(super) async fn send_parked(&self, mut parked: Parked) -> Result<(), Failure> {
        loop {
            let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
            match parked.contents.read_buf(&mut chunk).await {
                Ok(0) => return Ok(()),
                Ok(_) => self.send(chunk).await?,
                Err(error) => return Err(Failure::spool(error)),
            }
        }
    }

    async fn send_frame(&self, frame: Frame<Bytes>) -> Result<(), Failure> {
        self.frames
            .send_timeout(frame, self.service.limits.stall_timeout)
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
    // This fails only for text that cannot be a header, and it percent-encodes the text first.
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
