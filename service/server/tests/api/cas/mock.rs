//! A CAS on loopback, which can be told to misbehave. Its messages are written apart from the
//! server's, so that a wrong field number in either shows.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, Request, Response};
use bytes::Bytes;
use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use prost::Message;
use prost::encoding::{bytes as field, int64};
use subtarget_proto::v1::Digest;
use subtarget_testkit::Identity;
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};
use tonic::{Code, Status};

use crate::harness::sha256;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Behaviour {
    #[default]
    Honest,
    Slow,
    Silent,
    Unavailable,
    RefusesBatches,
    WrongBytes,
    TooShort,
    TooLong,
}

#[derive(Default)]
pub(super) struct State {
    pub behaviour: Behaviour,
    pub batch_limit: i64,
    pub instance: String,
    /// The headers of the last call.
    pub headers: HeaderMap,
    /// The sizes of the blobs that each batch asked for.
    pub batches: Vec<Vec<i64>>,
    pub streams: usize,
    blobs: HashMap<String, String>,
}

pub(super) struct MockCas {
    pub address: String,
    pub state: Arc<Mutex<State>>,
    _server: JoinSet<Result<(), tonic::transport::Error>>,
}

/// The request of any of the three calls: field 1 is an instance or a resource.
#[derive(Message)]
struct Asked {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    digests: Vec<Digest>,
}

impl MockCas {
    pub(super) fn start(tls: Option<(Identity, String)>) -> Self {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = incoming.local_addr().unwrap().to_string();
        let state = Arc::new(Mutex::default());
        let shared = state.clone();
        let router = axum::Router::new().fallback(move |request| answer(shared.clone(), request));
        let mut server = Server::builder();
        if let Some((Identity { certificate, key }, authority)) = tls {
            let tls = ServerTlsConfig::new()
                .identity(tonic::transport::Identity::from_pem(certificate, key))
                .client_ca_root(tonic::transport::Certificate::from_pem(authority));
            server = server.tls_config(tls).unwrap();
        }
        let mut tasks = JoinSet::new();
        let server = server.add_routes(Routes::from(router));
        tasks.spawn(server.serve_with_incoming(incoming));
        Self {
            address,
            state,
            _server: tasks,
        }
    }

    pub(super) fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        action(&mut self.state.lock().unwrap())
    }

    pub(super) fn put(&self, text: &str) -> Digest {
        let digest = sha256(text);
        self.with(|state| state.blobs.insert(digest.hash.clone(), text.to_owned()));
        digest
    }
}

async fn answer(state: Arc<Mutex<State>>, request: Request<axum::body::Body>) -> Response<Body> {
    let (head, body) = request.into_parts();
    let asked = Asked::decode(body.collect().await.unwrap().to_bytes().slice(5..)).unwrap();
    let behaviour = state.lock().unwrap().behaviour;
    match behaviour {
        Behaviour::Slow => tokio::time::sleep(Duration::from_millis(200)).await,
        Behaviour::Silent => std::future::pending().await,
        _ => {}
    }
    let mut state = state.lock().unwrap();
    state.headers = head.headers;
    let messages = match state.messages(head.uri.path(), asked) {
        Ok(messages) => messages,
        Err(code) => return Status::new(code, "").into_http(),
    };
    let frame = |message: Vec<u8>| {
        let length = (message.len() as u32).to_be_bytes();
        Frame::data(Bytes::from([&[0][..], &length, &message].concat()))
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", 0.into());
    let frames = (messages.into_iter().map(frame)).chain([Frame::trailers(trailers)]);
    let body = StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>)));
    let response = Response::builder().header("content-type", "application/grpc");
    response.body(Body::new(body)).unwrap()
}

impl State {
    fn messages(&mut self, path: &str, asked: Asked) -> Result<Vec<Vec<u8>>, Code> {
        match path.trim_start_matches("/build.bazel.remote.execution.v2.") {
            _ if self.behaviour == Behaviour::Unavailable => Err(Code::Unavailable),
            "/google.bytestream.ByteStream/Read" => {
                self.streams += 1;
                let prefix = format!("{}/blobs/", self.instance);
                let blob = asked.name.strip_prefix(prefix.trim_start_matches('/'));
                let hash = &blob.ok_or(Code::InvalidArgument)?[..64];
                let bytes = self.blob(hash).ok_or(Code::NotFound)?;
                let chunks = bytes.chunks(1 << 20);
                Ok(chunks.map(|chunk| nested(10, chunk.to_vec())).collect())
            }
            _ if asked.name != self.instance => Err(Code::InvalidArgument),
            "Capabilities/GetCapabilities" => {
                let mut cache = Vec::new();
                int64::encode(4, &self.batch_limit, &mut cache);
                Ok(vec![nested(1, cache)])
            }
            "ContentAddressableStorage/BatchReadBlobs" => {
                let sizes = asked.digests.iter().map(|digest| digest.size_bytes);
                self.batches.push(sizes.collect());
                if self.behaviour == Behaviour::RefusesBatches {
                    return Err(Code::InvalidArgument);
                }
                let items = asked.digests.iter().rev().flat_map(|it| self.item(it));
                Ok(vec![items.collect()])
            }
            _ => Err(Code::Unimplemented),
        }
    }

    fn item(&self, digest: &Digest) -> Vec<u8> {
        let outcome = self.blob(&digest.hash).map(|bytes| nested(2, bytes));
        let not_found = || nested(3, vec![8, Code::NotFound as u8]);
        let digest = nested(1, digest.encode_to_vec());
        nested(1, [digest, outcome.unwrap_or_else(not_found)].concat())
    }

    fn blob(&self, hash: &str) -> Option<Vec<u8>> {
        let text = self.blobs.get(hash)?;
        let text = match self.behaviour {
            Behaviour::WrongBytes => text.replace("zba", "zbb"),
            Behaviour::TooShort => text[1..].to_owned(),
            Behaviour::TooLong => text.repeat(2),
            _ => text.clone(),
        };
        Some(text.into())
    }
}

fn nested(number: u32, bytes: Vec<u8>) -> Vec<u8> {
    let mut message = Vec::new();
    field::encode(number, &bytes, &mut message);
    message
}
