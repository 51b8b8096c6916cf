//! Health, reflection and draining.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use subtarget_proto::v1;
use subtarget_testkit::eventually;
use tokio::sync::oneshot;
use tonic::Code;

use crate::harness::*;
use crate::upload::messages;

#[tokio::test]
async fn health_turns_before_calls_are_refused() {
    let server = TestServer::with(|config| config.drain_delay = Duration::from_secs(600)).await;
    let client = server.client();
    assert!(client.health().await.unwrap());

    let stopping = tokio::spawn(server.server.stop());
    eventually("it is not serving", async || {
        !client.health().await.unwrap()
    })
    .await;
    assert!(client.query(abi("rv64gc")).await.unwrap().ok);
    stopping.abort();
}

#[tokio::test]
async fn stopping_finishes_an_upload_in_progress_and_stores_it() {
    let server = TestServer::start().await;
    let module = riscv("lp64d");
    let [start, end] = messages("a.ll", sha256(&module), &module, module.len() - 1)
        .try_into()
        .unwrap();
    let (resume, resumed) = oneshot::channel();
    let (mut stub, client) = (server.stub(), server.client());
    let chunks =
        stream::iter([start]).chain(stream::once(async { resumed.await.map(|()| end).unwrap() }));
    let upload = tokio::spawn(async move { stub.upload_modules(chunks).await });
    eventually("the request arrives", async || {
        server.stats().await.received_bytes > 0
    })
    .await;

    let resume_once_draining = async {
        eventually("it stops listening", async || {
            client.health().await.is_err()
        })
        .await;
        resume.send(()).unwrap();
    };
    let (server, ()) = tokio::join!(server.restart(), resume_once_draining);
    assert_eq!(
        upload.await.unwrap().unwrap().into_inner().files[0].status,
        Some(v1::ItemStatus::default())
    );
    assert_eq!(server.missing(&[sha256(&module)]).await, []);
}

#[tokio::test]
async fn stopping_ends_an_idle_stream_as_unavailable() {
    let server = TestServer::start().await;
    let mut responses = server
        .stub()
        .resolve(stream::pending())
        .await
        .unwrap()
        .into_inner();
    server.server.stop().await;
    assert_status(
        &responses.message().await.unwrap_err(),
        Code::Unavailable,
        "shutting down",
    );
}

#[tokio::test]
async fn both_versions_of_reflection_list_the_service() {
    let server = TestServer::start().await;
    macro_rules! services {
        ($version:ident) => {{
            use tonic_reflection::pb::$version::{
                self as pb, server_reflection_client::ServerReflectionClient,
            };
            let list = pb::server_reflection_request::MessageRequest::ListServices(String::new());
            let request = pb::ServerReflectionRequest {
                host: String::new(),
                message_request: Some(list),
            };
            let responses = ServerReflectionClient::new(server.channel())
                .server_reflection_info(stream::iter([request]))
                .await;
            format!(
                "{:?}",
                responses.unwrap().into_inner().message().await.unwrap()
            )
        }};
    }
    for listed in [services!(v1), services!(v1alpha)] {
        assert!(
            listed.contains("subtarget.v1.SubtargetService")
                && listed.contains("grpc.health.v1.Health")
        );
    }
}
