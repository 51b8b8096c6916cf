//! Each limit gets a refusal that names it, and large or stalled calls leave room for small ones.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use subtarget_proto::v1::{self, module::Source};
use subtarget_testkit::eventually;
use tokio::task::JoinHandle;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::harness::*;
use crate::protocol::post;
use crate::upload::{messages, statuses};

#[track_caller]
fn assert_over_limit(status: &Status, flag: &str) {
    assert_status(status, Code::ResourceExhausted, flag);
    assert!(status.get_details_retry_info().is_none());
}

#[track_caller]
fn assert_shed(status: &Status, flag: &str) {
    assert_status(status, Code::ResourceExhausted, flag);
    assert!(status.get_details_retry_info().is_some());
}

fn archive(members: usize, member: &[u8]) -> v1::Module {
    let header = format!("{:<48}{:<10}`\n", "m.o/", member.len());
    let bytes = [
        b"!<arch>\n".to_vec(),
        [header.as_bytes(), member].concat().repeat(members),
    ]
    .concat();
    v1::Module {
        name: "lib.a".into(),
        source: Some(Source::Content(bytes.into())),
    }
}

/// A relocatable riscv64 ELF file without sections.
fn bare_object() -> Vec<u8> {
    let mut header = vec![0; 64];
    header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    (header[16], header[18], header[20], header[52]) = (1, 243, 1, 64);
    header
}

#[tokio::test]
async fn a_request_over_max_message_is_refused() {
    let server = TestServer::with(|config| config.limits.max_message = 1 << 20).await;
    let sized = |size| merge([text("a.ll", &padded(&riscv("lp64"), size))]);
    assert!(
        server
            .stub()
            .merge_target_features(sized(1_000_000))
            .await
            .is_ok()
    );
    assert_over_limit(
        &server
            .stub()
            .merge_target_features(sized(8 << 20))
            .await
            .unwrap_err(),
        "--max-message",
    );
}

#[tokio::test]
async fn a_response_that_names_would_blow_up_is_refused() {
    let server = TestServer::with(|config| config.limits.max_message = 1 << 20).await;
    let inspect = |name: String| v1::InspectModulesRequest {
        modules: vec![v1::Module {
            name,
            ..archive(1000, &bare_object())
        }],
    };
    let response = server
        .stub()
        .inspect_modules(inspect("lib.a".into()))
        .await
        .unwrap();
    assert_eq!(response.into_inner().modules[999].name, "lib.a(m.o)");
    assert_over_limit(
        &server
            .stub()
            .inspect_modules(inspect("n".repeat(4000)))
            .await
            .unwrap_err(),
        "--max-message",
    );
    assert_over_limit(
        &server
            .stub()
            .inspect_modules(inspect("n".repeat(70_000)))
            .await
            .unwrap_err(),
        "a file name",
    );
}

#[tokio::test]
async fn max_entries_counts_modules_members_digests_names_and_uploads() {
    let server = TestServer::with(|config| config.limits.max_entries = 20).await;
    let mut stub = server.stub();
    let module = riscv("lp64");
    assert!(
        stub.merge_target_features(merge(vec![text("a", &module); 20]))
            .await
            .is_ok()
    );

    let digests = v1::FindMissingModulesRequest {
        digests: vec![sha256(""); 21],
    };
    let names = v1::DemangleVectorNamesRequest {
        names: vec![v1::VectorName::default(); 21],
        ..Default::default()
    };
    let uploads = stream::iter(vec![messages("a", sha256(&module), &module, 1000); 21].concat());
    for refused in [
        stub.merge_target_features(merge(vec![text("a", &module); 21]))
            .await
            .map(drop),
        stub.merge_target_features(merge(vec![archive(7, &bare_object()); 3]))
            .await
            .map(drop),
        stub.find_missing_modules(digests).await.map(drop),
        stub.demangle_vector_names(names).await.map(drop),
        stub.upload_modules(uploads).await.map(drop),
    ] {
        assert_over_limit(&refused.unwrap_err(), "--max-entries");
    }
}

#[tokio::test]
async fn a_file_over_max_file_is_refused_alone() {
    let server = TestServer::with(|config| config.limits.max_file = 1000).await;
    let files = [1001, 1000].map(|size| padded(&riscv("lp64"), size));
    let statuses = statuses(
        &server,
        files
            .iter()
            .flat_map(|file| messages("a", sha256(file), file, 300))
            .collect(),
    )
    .await;
    assert_over_limit(&statuses[0], "--max-file");
    assert_eq!(statuses[1].code(), Code::Ok);
}

#[tokio::test]
async fn nesting_beyond_max_nesting_is_refused() {
    let server = TestServer::with(|config| config.limits.max_nesting = 16).await;
    let nested = |depth| {
        let argument = format!("{}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
        let module = format!(
            "target triple = \"amdgcn--\" define amdgpu_kernel void @k({argument} %a) {{ ret void }}"
        );
        v1::InspectModulesRequest {
            modules: vec![text("k.ll", &module)],
        }
    };
    assert!(server.stub().inspect_modules(nested(8)).await.is_ok());
    assert_status(
        &server.stub().inspect_modules(nested(17)).await.unwrap_err(),
        Code::InvalidArgument,
        "16",
    );
}

#[tokio::test]
async fn one_large_summary_cannot_be_named_without_end() {
    let server = TestServer::with(|config| config.max_memory = 32 << 20).await;
    let module = format!(
        "target triple = \"riscv64\" define void @f() \"k\"=\"{}\" {{ ret void }}",
        "v".repeat(100_000)
    );
    server
        .stub()
        .merge_target_features(merge([text("a", &module)]))
        .await
        .unwrap();
    let request = merge(vec![by_digest("a", blake3(&module)); 1000]);
    assert_over_limit(
        &server
            .stub()
            .merge_target_features(request)
            .await
            .unwrap_err(),
        "--max-memory",
    );
}

/// Sends the start of a file of `size` bytes, and then nothing.
fn stalled_upload(server: &TestServer, size: i64) -> JoinHandle<Status> {
    let start = messages(
        "slow.ll",
        v1::Digest {
            size_bytes: size,
            ..sha256("")
        },
        "; start",
        100,
    );
    let mut stub = server.stub();
    tokio::spawn(async move {
        stub.upload_modules(stream::iter(start).chain(stream::pending()))
            .await
            .unwrap_err()
    })
}

#[tokio::test]
async fn a_stalled_upload_is_ended() {
    let server =
        TestServer::with(|config| config.limits.stall_timeout = Duration::from_millis(200)).await;
    assert_status(
        &stalled_upload(&server, 1000).await.unwrap(),
        Code::DeadlineExceeded,
        "--stall-timeout",
    );
}

#[tokio::test]
async fn stalled_uploads_fill_the_streams_but_leave_calls_alone() {
    let server =
        TestServer::with(|config| (config.limits.max_calls, config.max_memory) = (4, 64 << 20))
            .await;
    let stalled: Vec<_> = (0..4).map(|_| stalled_upload(&server, 5 << 20)).collect();
    eventually("the requests arrive", async || {
        server.stats().await.received_bytes > 4 * 80
    })
    .await;

    assert_shed(&stalled_upload(&server, 1000).await.unwrap(), "--max-calls");
    assert!(server.client().query(abi("rv64gc")).await.unwrap().ok);
    let large = merge([text("a.ll", &padded(&riscv("lp64"), 1 << 20))]);
    assert!(server.stub().merge_target_features(large).await.is_ok());
    assert!(stalled.iter().all(|upload| !upload.is_finished()));
}

/// Announces a message of `size` bytes, and sends none of them.
fn stalled_request(server: &TestServer, size: u32) -> JoinHandle<Status> {
    let prefix = [&[0], &size.to_be_bytes()[..]].concat();
    let body = stream::iter([prefix]).chain(stream::pending());
    let (channel, path) = (
        server.channel(),
        "/subtarget.v1.SubtargetService/InspectModules",
    );
    tokio::spawn(async move { post(channel, path, &[], body).await.status() })
}

#[tokio::test]
async fn a_flood_of_large_requests_is_shed_while_small_calls_pass() {
    let server = TestServer::with(|config| config.max_memory = 64 << 20).await;
    let flood: Vec<_> = (0..100)
        .map(|_| stalled_request(&server, 8 << 20))
        .collect();
    let (first_refusal, ..) = futures_util::future::select_all(flood).await;
    assert_shed(&first_refusal.unwrap(), "--max-memory");

    assert!(server.client().query(abi("rv64gc")).await.unwrap().ok);
    assert!(
        server
            .stub()
            .merge_target_features(merge([text("a.ll", &riscv("lp64"))]))
            .await
            .is_ok()
    );
    assert!(server.stats().await.shed_calls > 0);
}

#[tokio::test]
async fn a_call_has_a_deadline() {
    let server =
        TestServer::with(|config| config.limits.call_timeout = Duration::from_millis(200)).await;
    assert_status(
        &stalled_request(&server, 100).await.unwrap(),
        Code::DeadlineExceeded,
        "--call-timeout",
    );
}

#[tokio::test]
async fn stalled_large_requests_leave_room_for_uploads() {
    let server = TestServer::with(|config| config.max_memory = 64 << 20).await;
    let flood: Vec<_> = (0..70)
        .map(|_| stalled_request(&server, 16 << 20))
        .collect();
    let (first_refusal, ..) = futures_util::future::select_all(flood).await;
    assert_shed(&first_refusal.unwrap(), "--max-memory");
    let module = padded(&riscv("lp64"), 1_500_000);
    assert!(
        server
            .client()
            .query(merge([text("a.ll", &module)]))
            .await
            .unwrap()
            .ok
    );
}

#[tokio::test]
async fn health_takes_no_large_request() {
    let server = TestServer::start().await;
    let request = tonic_health::pb::HealthCheckRequest {
        service: "s".repeat(2000),
    };
    let mut health = tonic_health::pb::health_client::HealthClient::new(server.channel());
    assert_eq!(
        health.check(request).await.unwrap_err().code(),
        Code::ResourceExhausted
    );
}
