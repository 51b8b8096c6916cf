//! gRPC and HTTP/2 as their specifications have them, seen from below any client library.

use std::io::Write;
use std::time::Duration;

use axum::http::{HeaderMap, Request, StatusCode};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use prost::Message;
use subtarget_proto::v1;
use subtarget_testkit::{PATIENCE, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::codegen::Service;
use tonic::transport::Channel;
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1 as reflection;

use crate::harness::*;

const ABI: &str = "/subtarget.v1.SubtargetService/ComputeTargetAbi";
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

pub(crate) struct Exchange {
    http: StatusCode,
    /// The headers, and the trailers too.
    headers: HeaderMap,
    body: Bytes,
}

impl Exchange {
    pub(crate) fn status(&self) -> Status {
        Status::from_header_map(&self.headers).unwrap()
    }
}

/// Sends `body` as it is. Later `headers` replace earlier ones, and gRPC's content type.
pub(crate) async fn post(
    mut channel: Channel,
    path: &str,
    headers: &[(&'static str, &str)],
    body: impl Stream<Item = Vec<u8>> + Send + 'static,
) -> Exchange {
    let frames = body.map(|bytes| Ok::<_, Status>(http_body::Frame::data(Bytes::from(bytes))));
    let body = tonic::body::Body::new(StreamBody::new(frames));
    let mut request = Request::post(path).body(body).unwrap();
    for (name, value) in [("content-type", "application/grpc")].iter().chain(headers) {
        request.headers_mut().insert(*name, value.parse().unwrap());
    }
    let ready = std::future::poll_fn(|context| channel.poll_ready(context));
    ready.await.unwrap();
    let (mut head, body) = channel.call(request).await.unwrap().into_parts();
    let body = body.collect().await.unwrap_or_default();
    (head.headers).extend(body.trailers().cloned().unwrap_or_default());
    Exchange {
        http: head.status,
        headers: head.headers,
        body: body.to_bytes(),
    }
}

fn framed(flag: u8, message: &[u8]) -> Vec<u8> {
    [&[flag], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn what_is_not_grpc_gets_an_http_error() {
    let server = TestServer::start().await;
    for (content_type, expected) in [
        ("text/plain", 415),
        ("application/grpc-web", 415),
        ("application/grpc+json", 415),
        ("application/grpc+proto", 200),
        ("application/grpc; charset=utf-8", 200),
    ] {
        let headers = [("content-type", content_type)];
        let exchange = post(server.channel(), ABI, &headers, stream::empty()).await;
        assert_eq!(exchange.http, expected, "{content_type}");
    }
}

#[tokio::test]
async fn a_bad_message_gets_the_status_that_grpc_prescribes() {
    use Code::{Internal, ResourceExhausted, Unimplemented};
    let server = TestServer::with(|config| config.limits.max_message = 1 << 20).await;
    let good = abi("rv64gc").encode_to_vec();
    let mut understated = gzip(&vec![0; 2 << 20]);
    understated.splice(understated.len() - 4.., 9_u32.to_le_bytes());
    for (path, encoding, body, expected) in [
        (
            "/subtarget.v1.Nothing/Here",
            "identity",
            framed(0, &good),
            Unimplemented,
        ),
        (ABI, "identity", Vec::new(), Unimplemented),
        (ABI, "identity", framed(0, &good).repeat(2), Unimplemented),
        (ABI, "identity", framed(0, b"\xff\xff"), Internal),
        (ABI, "identity", framed(0, &good)[..8].to_vec(), Internal),
        (ABI, "identity", framed(1, &gzip(&good)), Internal),
        (ABI, "gzip", framed(1, &gzip(&good)[1..]), Internal),
        (ABI, "gzip", framed(1, &understated), Internal),
        (
            ABI,
            "gzip",
            framed(1, &gzip(&vec![0; 2 << 20])),
            ResourceExhausted,
        ),
        (ABI, "snappy", framed(1, &good), Unimplemented),
        (ABI, "snappy", framed(0, &good), Code::Ok),
    ] {
        let headers = [("grpc-encoding", encoding)];
        let exchange = post(server.channel(), path, &headers, stream::iter([body])).await;
        assert_eq!(exchange.status().code(), expected, "{}", exchange.status());
        assert_eq!(exchange.headers["grpc-accept-encoding"], "gzip,identity");
    }
}

#[tokio::test]
async fn a_request_may_be_compressed_with_gzip() {
    let server = TestServer::start().await;
    let request = merge([text("a.ll", &padded(&riscv("lp64d"), 300_000))]);
    let body = stream::iter([framed(1, &gzip(&request.encode_to_vec()))]);
    let path = "/subtarget.v1.SubtargetService/MergeTargetFeatures";
    let exchange = post(server.channel(), path, &[("grpc-encoding", "gzip")], body).await;
    let response = v1::MergeTargetFeaturesResponse::decode(&exchange.body[5..]).unwrap();
    assert_eq!(response.abi, "lp64d");
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = &(payload.len() as u32).to_be_bytes()[1..];
    [length, &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// The HEADERS frame of a call, without any compression.
fn opening(stream: u32, path: &str, timeout: &str) -> Vec<u8> {
    let fields = [
        [":method", "POST"],
        [":scheme", "http"],
        [":path", path],
        ["content-type", "application/grpc"],
        ["grpc-timeout", timeout],
    ];
    let string = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let block = fields.map(|[name, value]| [vec![0], string(name), string(value)].concat());
    frame(1, 4, stream, &block.concat())
}

async fn connect(server: &TestServer, first: &[u8]) -> TcpStream {
    let mut peer = TcpStream::connect(server.address()).await.unwrap();
    peer.write_all(first).await.unwrap();
    peer
}

#[tokio::test]
async fn a_burst_of_cancelled_calls_leaves_the_connection_open() {
    let server = TestServer::start().await;
    let call = |id| [opening(id, ABI, "1H"), frame(0, 1, id, &[0; 5])].concat();
    let cancelled = |id| [call(id), frame(3, 0, id, &8_u32.to_be_bytes())].concat();
    let burst = Vec::from_iter((1..401).step_by(2).flat_map(cancelled));
    let mut peer = connect(&server, &[PREFACE, &burst, &call(401)].concat()).await;
    loop {
        let mut head = [0; 9];
        peer.read_exact(&mut head).await.unwrap();
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        peer.read_exact(&mut payload).await.unwrap();
        assert_ne!(head[3], 7, "GOAWAY");
        if head[3] == 1 && head[5..] == 401_u32.to_be_bytes() {
            break;
        }
    }
}

#[tokio::test]
async fn a_call_past_its_callers_deadline_counts_as_deadline_exceeded() {
    let metrics = Some(([127, 0, 0, 1], 0).into());
    let server = TestServer::with(|config| config.metrics_listen = metrics).await;
    let upload = opening(1, "/subtarget.v1.SubtargetService/UploadModules", "50m");
    let _peer = connect(&server, &[PREFACE, &upload].concat()).await;
    eventually("the call is counted", async || {
        let address = server.server.metrics_address().unwrap();
        let (mut scraper, mut page) = (TcpStream::connect(address).await.unwrap(), String::new());
        let request = b"GET /metrics HTTP/1.1\r\nhost: test\r\n\r\n";
        scraper.write_all(request).await.unwrap();
        scraper.read_to_string(&mut page).await.unwrap();
        page.contains(r#"rpc="UploadModules",code="DEADLINE_EXCEEDED"} 1"#)
    })
    .await;
}

#[tokio::test]
async fn a_connection_that_never_finishes_its_preface_is_closed() {
    let limit = Duration::from_millis(100);
    let server = TestServer::with(|config| config.limits.stall_timeout = limit).await;
    for sent in [&[][..], &PREFACE[..10]] {
        let mut peer = connect(&server, sent).await;
        let closed = tokio::time::timeout(PATIENCE, peer.read(&mut [0])).await;
        assert_eq!(closed.unwrap().unwrap(), 0);
    }
}

#[tokio::test]
async fn silent_connections_do_not_hold_up_a_stop() {
    let server = TestServer::start().await;
    let _peers = (connect(&server, &[]).await, connect(&server, PREFACE).await);
    server.client().health().await.unwrap();
    // Connections that stayed would be waited for until the drain's limit of 20 s.
    let stopped = tokio::time::timeout(Duration::from_secs(19), server.server.stop());
    stopped.await.unwrap();
}

#[tokio::test]
async fn health_is_watched_for_known_and_unknown_services_until_the_stop() {
    let server = TestServer::start().await;
    let mut health = HealthClient::new(server.channel());
    let named = |service: &str| HealthCheckRequest {
        service: service.into(),
    };
    let refused = health.check(named("later")).await.unwrap_err();
    assert_eq!(refused.code(), Code::NotFound);
    let mut watches = Vec::new();
    for service in ["subtarget.v1.AdminService", "later"] {
        let mut watch = health.watch(named(service)).await.unwrap().into_inner();
        watches.push((watch.next().await, watch));
    }
    server.server.stop().await;
    let mut seen = Vec::new();
    for (first, rest) in watches {
        let all = stream::iter(first).chain(rest);
        let all = all.map(|it| it.map(|it| it.status()).map_err(|it| it.code()));
        seen.push(all.collect::<Vec<_>>().await);
    }
    use ServingStatus::*;
    let end = Err(Code::Unavailable);
    assert_eq!(seen[0], [Ok(Serving), Ok(NotServing), end]);
    assert_eq!(seen[1], [Ok(ServiceUnknown), end]);
}

#[tokio::test]
async fn reflection_goes_on_after_an_unknown_symbol() {
    use reflection::server_reflection_client::ServerReflectionClient;
    use reflection::server_reflection_request::MessageRequest;
    use reflection::server_reflection_response::MessageResponse;
    let server = TestServer::start().await;
    let symbols = ["no.Such", "subtarget.v1.SubtargetService.CheckLink"];
    let requests = symbols.map(|symbol| reflection::ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::FileContainingSymbol(symbol.into())),
    });
    let mut client = ServerReflectionClient::new(server.channel());
    let responses = client.server_reflection_info(stream::iter(requests)).await;
    let responses = responses.unwrap().into_inner();
    let responses = responses.map(|it| it.unwrap().message_response.unwrap());
    let responses: Vec<_> = responses.collect().await;
    let [
        MessageResponse::ErrorResponse(error),
        MessageResponse::FileDescriptorResponse(files),
    ] = &responses[..]
    else {
        panic!("{responses:?}")
    };
    assert_eq!(error.error_code, Code::NotFound as i32);
    let file = prost_types::FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap();
    assert_eq!(file.name(), "subtarget/v1/service.proto");
    assert!(file.source_code_info.is_some());
}
