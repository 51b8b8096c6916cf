//! A gRPC load generator straight on HTTP/2: one thread, requests encoded once, and responses
//! compared rather than decoded, so that the server is what is measured.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::future::try_join_all;
use h2::RecvStream;
use h2::client::SendRequest;
use http::{HeaderValue, Request, Uri};
use prost::Message;
use subtarget_proto::v1::{ResolveRequest, ResolveResponse, resolve_request, resolve_response};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

pub(crate) const CONNECTIONS: usize = 4;
pub(crate) const IN_FLIGHT: usize = 32;

const RESOLVE: &str = "/subtarget.v1.SubtargetService/Resolve";
const PERIOD: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(60);
const WINDOW_BYTES: u32 = 4 << 20;
const PREFIX_BYTES: usize = 5;
/// One in so many batches of a stream is decoded.
const SAMPLE_EVERY: usize = 256;
const PACED_CALLS: usize = 3000;
const PACE: Duration = Duration::from_millis(1);

/// A unary call, and the response that it must get.
#[derive(Clone)]
pub(crate) struct Call {
    uri: Uri,
    request: Bytes,
    response: Bytes,
}

impl Call {
    /// Makes the call twice, and from then on expects the second response, which is a cache hit's.
    pub(crate) async fn learn(server: SocketAddr, path: &str, body: &impl Message) -> Result<Self> {
        let mut call = Self {
            uri: format!("http://{server}{path}").parse()?,
            request: framed(body),
            response: Bytes::new(),
        };
        let connection = connect(server).await?;
        for _ in 0..2 {
            call.response = in_time(call.exchange(connection.clone())).await?;
        }
        Ok(call)
    }

    pub(crate) fn response(&self) -> &[u8] {
        self.response.get(PREFIX_BYTES..).unwrap_or_default()
    }

    async fn make(&self, connection: SendRequest<Bytes>) -> Result<()> {
        let response = self.exchange(connection).await?;
        ensure!(response == self.response, "a response changed under load");
        Ok(())
    }

    async fn exchange(&self, connection: SendRequest<Bytes>) -> Result<Bytes> {
        let mut connection = connection.ready().await?;
        let (response, mut sender) = connection.send_request(head(self.uri.clone()), false)?;
        sender.send_data(self.request.clone(), true)?;
        let (head, mut body) = response.await?.into_parts();
        let mut received = BytesMut::new();
        while receive(&mut body, &mut received).await? {}
        let trailers = body.trailers().await?.unwrap_or(head.headers);
        let is_ok = trailers.get("grpc-status").is_some_and(|code| code == "0");
        ensure!(is_ok, "{} failed: {trailers:?}", self.uri);
        Ok(received.freeze())
    }
}

/// Repeats `call` for a while, and returns how often.
pub(crate) async fn unary(server: SocketAddr, call: &Call) -> Result<usize> {
    let (mut callers, start) = (JoinSet::new(), Instant::now());
    for _ in 0..CONNECTIONS {
        let connection = connect(server).await?;
        for _ in 0..IN_FLIGHT {
            let (call, connection) = (call.clone(), connection.clone());
            callers.spawn(in_time(async move {
                let mut calls = 0;
                while start.elapsed() < PERIOD {
                    call.make(connection.clone()).await?;
                    calls += 1;
                }
                Ok(calls)
            }));
        }
    }
    callers.join_all().await.into_iter().sum()
}

/// The seconds that each call took. Calls start at a fixed pace, answered or not, so that a stall
/// counts against every call that it would have held up.
pub(crate) async fn paced(server: SocketAddr, call: &Call) -> Result<Vec<f64>> {
    let connection = connect(server).await?;
    let (mut calls, mut clock) = (JoinSet::new(), tokio::time::interval(PACE));
    for _ in 0..PACED_CALLS {
        clock.tick().await;
        let (call, connection, start) = (call.clone(), connection.clone(), Instant::now());
        calls.spawn(in_time(async move {
            call.make(connection).await?;
            Ok(start.elapsed().as_secs_f64())
        }));
    }
    calls.join_all().await.into_iter().collect()
}

/// Repeats `request` on Resolve streams for a while, and returns how often.
pub(crate) async fn stream(
    server: SocketAddr,
    request: resolve_request::Request,
    response: resolve_response::Response,
) -> Result<usize> {
    // These IDs all take one byte, so all right responses have one length.
    let item = |id| ResolveRequest {
        id,
        request: Some(request.clone()),
    };
    let batch = (1..=IN_FLIGHT as u64).flat_map(|id| framed(&item(id)));
    let batch: Bytes = batch.collect();
    let expected = ResolveResponse {
        id: 1,
        status: None,
        response: Some(response),
    };
    let streams = (0..CONNECTIONS).map(|_| in_time(pipeline(server, &batch, &expected)));
    Ok(try_join_all(streams).await?.into_iter().sum())
}

/// Sends a batch, awaits all its responses, and sends the next, as `redis-benchmark -P` does.
async fn pipeline(server: SocketAddr, batch: &Bytes, expected: &ResolveResponse) -> Result<usize> {
    let mut connection = connect(server).await?.ready().await?;
    let uri = format!("http://{server}{RESOLVE}").parse()?;
    let (response, mut sender) = connection.send_request(head(uri), false)?;
    let mut body = response.await?.into_body();
    let length = expected.encoded_len();
    let (mut received, mut batches, start) = (BytesMut::new(), 0, Instant::now());
    while start.elapsed() < PERIOD {
        sender.send_data(batch.clone(), false)?;
        for _ in 0..IN_FLIGHT {
            fill(&mut body, &mut received, PREFIX_BYTES).await?;
            received.advance(1);
            ensure!(received.get_u32() as usize == length, "a call failed");
            fill(&mut body, &mut received, length).await?;
            if batches % SAMPLE_EVERY == 0 {
                let item = ResolveResponse::decode(&received[..length])?;
                ensure!(item.response == expected.response, "wrong answer: {item:?}");
            }
            received.advance(length);
        }
        batches += 1;
    }
    sender.send_data(Bytes::new(), true)?;
    Ok(batches * IN_FLIGHT)
}

async fn connect(server: SocketAddr) -> Result<SendRequest<Bytes>> {
    let socket = TcpStream::connect(server).await?;
    socket.set_nodelay(true)?;
    let (sender, connection) = h2::client::Builder::new()
        .initial_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .handshake(socket)
        .await?;
    tokio::spawn(connection);
    Ok(sender)
}

fn head(uri: Uri) -> Request<()> {
    let mut request = Request::new(());
    *request.method_mut() = http::Method::POST;
    *request.uri_mut() = uri;
    let headers = request.headers_mut();
    let content_type = HeaderValue::from_static("application/grpc");
    headers.insert(http::header::CONTENT_TYPE, content_type);
    headers.insert(http::header::TE, HeaderValue::from_static("trailers"));
    request
}

fn framed(message: &impl Message) -> Bytes {
    let mut frame = vec![0];
    frame.put_u32(message.encoded_len() as u32);
    frame.extend(message.encode_to_vec());
    frame.into()
}

/// False at the end of the body.
async fn receive(body: &mut RecvStream, received: &mut BytesMut) -> Result<bool> {
    let Some(data) = body.data().await.transpose()? else {
        return Ok(false);
    };
    body.flow_control().release_capacity(data.len())?;
    received.extend_from_slice(&data);
    Ok(true)
}

async fn fill(body: &mut RecvStream, received: &mut BytesMut, length: usize) -> Result<()> {
    while received.len() < length {
        ensure!(receive(body, received).await?, "the stream ended early");
    }
    Ok(())
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(PATIENCE, work).await;
    outcome.context("the server stopped answering")?
}
