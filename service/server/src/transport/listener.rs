//! Accepts connections, and serves HTTP on each until it ends or the server stops.

use std::convert::Infallible;
use std::io::Cursor;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::service::Service;
use super::tls::Tls;
use super::{layers, routes};

const PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// The longest that a new connection may take over TLS and HTTP/2's preface.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// `--stall-timeout` sets, within these bounds, when an idle peer is pinged and must have answered.
const SHORTEST_KEEPALIVE: Duration = Duration::from_secs(10);
const LONGEST_KEEPALIVE: Duration = Duration::from_secs(30);
/// How long a stopping server waits for a peer without calls to acknowledge that.
const FAREWELL: Duration = Duration::from_secs(1);
const STREAMS_PER_CONNECTION: u32 = 256;
/// A proxy that pools workers may give up on all of its calls, several times over, before the
/// server has looked at any.
const MAX_CANCELLED_UNSEEN: usize = 8 * STREAMS_PER_CONNECTION as usize;
const MAX_SEND_BUFFER: usize = 128 << 10;

/// Serves gRPC. This ends once the server drains and every connection has closed.
pub(super) async fn serve_grpc(listener: TcpListener, service: Arc<Service>, tls: Option<Tls>) {
    let mut connections = accept(listener, &service, |stream, peer| {
        let (service, tls) = (service.clone(), tls.clone());
        async move {
            let Some(tls) = tls else {
                return connect(async { Some(stream) }, peer, service).await;
            };
            // Boxed, so that a connection without TLS does not pay for its size.
            Box::pin(connect(tls.accept(stream, peer), peer, service)).await
        }
    })
    .await;
    while connections.join_next().await.is_some() {}
}

/// Serves the metrics page until the server drains.
pub(super) async fn serve_metrics(listener: TcpListener, service: Arc<Service>) {
    let serve = |stream, _| {
        let (service, limit) = (service.clone(), service.limits.stall_timeout);
        let page = service_fn(move |request: Request<Incoming>| {
            std::future::ready(Ok::<_, Infallible>(routes::metrics(&service, &request)))
        });
        async move {
            let mut builder = auto::Builder::new(TokioExecutor::new());
            builder.http1().keep_alive(false);
            // A connection serves one scrape, so one time limit covers every kind of silence.
            let _ = timeout(limit, builder.serve_connection(TokioIo::new(stream), page)).await;
        }
    };
    accept(listener, &service, serve).await;
}

/// Returns the connections that are still open when the server begins to drain.
async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    service: &Service,
    serve: impl Fn(TcpStream, SocketAddr) -> F,
) -> JoinSet<()> {
    let (mut connections, mut drained) = (JoinSet::new(), pin!(service.drained()));
    let mut is_failing = false;
    loop {
        let accepted = tokio::select! {
            () = &mut drained => return connections,
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, peer)) => {
                is_failing = false;
                // This fails only on a connection that is already broken.
                let _ = stream.set_nodelay(true);
                connections.spawn(serve(stream, peer));
            }
            // The usual cause is a lack of file descriptors, which passes.
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!(%error, "cannot accept a connection");
                }
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Serves the stream that `opening` gives, unless its peer stays silent.
async fn connect<S: AsyncRead + AsyncWrite + Send + 'static>(
    opening: impl Future<Output = Option<S>>,
    peer: SocketAddr,
    service: Arc<Service>,
) {
    // hyper would wait for the preface without a limit.
    let handshake = async {
        let (mut reader, writer) = tokio::io::split(opening.await?);
        let mut preface = [0; PREFACE.len()];
        reader.read_exact(&mut preface).await.ok()?;
        if &preface != PREFACE {
            let cause = match preface {
                [0x16, 0x03, ..] => "it speaks TLS, and the server has no --tls-cert",
                _ => "it does not speak HTTP/2",
            };
            tracing::info!(%peer, cause, "refused a connection");
            return None;
        }
        Some(tokio::io::join(Cursor::new(PREFACE).chain(reader), writer))
    };
    let limit = service.limits.stall_timeout.min(HANDSHAKE_TIMEOUT);
    let opened = tokio::select! {
        opened = timeout(limit, handshake) => opened.ok().flatten(),
        () = service.drained() => None,
    };
    if let Some(stream) = opened {
        serve_calls(stream, service).await;
    }
}

async fn serve_calls(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    service: Arc<Service>,
) {
    let (calls, window) = (Calls::default(), service.stream_window);
    let keepalive = (service.limits.stall_timeout).clamp(SHORTEST_KEEPALIVE, LONGEST_KEEPALIVE);
    let drained = service.drained();
    let handler = service_fn(move |request: Request<Incoming>| {
        let response = layers::handle(service.clone(), request.map(Body::new));
        async { Ok::<_, Infallible>(response.await) }
    });
    let connection = http2::Builder::new(calls.clone())
        .timer(TokioTimer::new())
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .max_pending_accept_reset_streams(MAX_CANCELLED_UNSEEN)
        // This count never falls, so refused uploads would in time end a healthy connection.
        .max_local_error_reset_streams(None)
        .initial_stream_window_size(window)
        // Requests that wait for memory leave their windows unread, and must not hold up the rest.
        .initial_connection_window_size(window * STREAMS_PER_CONNECTION)
        .max_frame_size(window / 2)
        .max_send_buf_size(MAX_SEND_BUFFER)
        .keep_alive_interval(keepalive)
        .keep_alive_timeout(keepalive)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), handler);
    let mut connection = pin!(connection);
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = drained => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        _ = connection => {}
        () = calls.stay_finished() => {}
    }
}

/// Spawns the calls of one connection, and knows whether any is in progress.
#[derive(Clone, Default)]
struct Calls(watch::Sender<()>);

impl Calls {
    async fn stay_finished(&self) {
        loop {
            self.0.closed().await;
            sleep(FAREWELL).await;
            if self.0.is_closed() {
                return;
            }
        }
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Calls {
    fn execute(&self, call: F) {
        let in_progress = self.0.subscribe();
        tokio::spawn(async move {
            call.await;
            drop(in_progress);
        });
    }
}
