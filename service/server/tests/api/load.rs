//! Load makes callers wait: it fails none, and no work is done twice.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use subtarget_proto::{Fault, FaultKind, v1};
use subtarget_server::answer_locally;
use subtarget_testkit::eventually;
use tonic::Code;

use crate::harness::*;
use crate::upload::{messages, statuses};

/// A module that makes `InspectModules` answer with about `bytes`.
fn wordy(bytes: usize) -> String {
    let name = "n".repeat(1000);
    let define = |number| format!("define void @{name}{number}() {{ ret void }}\n");
    String::from_iter((0..bytes / 1000).map(define))
}

#[tokio::test(flavor = "multi_thread")]
async fn uploads_that_outgrow_the_spool_take_turns_and_are_sent_once() {
    const SIZE: usize = 5 << 20;
    let server = TestServer::with(|config| {
        (config.max_memory, config.limits.max_file) = (64 << 20, SIZE as u64)
    })
    .await;
    let uploads = (0..6).map(async |number| {
        let file = padded(&format!("{};{number}", riscv("lp64")), SIZE);
        statuses(&server, messages("a.ll", blake3(&file), &file, 1 << 20)).await
    });
    let statuses = join_all(uploads).await.concat();
    assert!(
        statuses.iter().all(|it| it.code() == Code::Ok),
        "{statuses:?}"
    );
    let stats = server.stats().await;
    assert_eq!((stats.files_read, stats.shed_calls), (6, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_with_the_same_new_files_have_each_parsed_once() {
    let server = TestServer::start().await;
    let file = |number| format!("{};{number}", wordy(20_000));
    let upload = |number| messages("a.ll", blake3(&file(number)), &file(number), 1 << 20);
    let all = Vec::from_iter((0..40).flat_map(upload));
    let statuses = join_all((0..16).map(|_| statuses(&server, all.clone()))).await;
    assert!(statuses.concat().iter().all(|it| it.code() == Code::Ok));
    assert_eq!(server.stats().await.files_read, 40);
}

#[tokio::test]
async fn a_large_file_over_the_limit_ends_its_upload_at_its_first_message() {
    let server = TestServer::with(|config| config.limits.max_file = 1 << 20).await;
    let small = riscv("lp64");
    let huge = v1::Digest {
        size_bytes: 1 << 30,
        ..sha256("")
    };
    let sent = [
        messages("small.ll", sha256(&small), &small, 1000),
        messages("huge.ll", huge, "; start", 1000),
    ];
    let never_ending = stream::iter(sent.concat()).chain(stream::pending());
    let status = server
        .stub()
        .upload_modules(never_ending)
        .await
        .unwrap_err();
    assert_status(&status, Code::ResourceExhausted, "huge.ll: its 1073741824");
    let (kind, input) = (FaultKind::TooLarge, Some(1));
    assert_eq!(Fault::of(&status), Some(Fault { kind, input }));
    assert_eq!(server.missing(&[sha256(&small)]).await, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn callers_who_do_not_read_shut_nobody_out() {
    let server = TestServer::with(|config| config.max_memory = 64 << 20).await;
    let file = wordy(3 << 20);
    let inspect = |module| v1::InspectModulesRequest {
        modules: vec![module],
    };
    let expected = answer_locally(inspect(text("a.ll", &file)), &[]).unwrap();
    statuses(&server, messages("a.ll", blake3(&file), &file, 1 << 20)).await;
    let request = inspect(by_digest("a.ll", blake3(&file)));

    // Together these are several times the memory that waiting responses may take.
    let mut unread = Vec::new();
    for _ in 0..4 {
        let item = v1::ResolveRequest {
            id: 1,
            request: Some(request.clone().into()),
        };
        unread.push(server.stub().resolve(stream::iter([item])).await.unwrap());
    }
    eventually("they are all answered", async || {
        server.stats().await.sent_bytes > 4 * (3 << 20)
    })
    .await;
    let response = server.client().query(request).await.unwrap();
    assert!(response.modules == expected.modules);

    let late = unread.pop().unwrap().into_inner().message().await;
    let late: v1::InspectModulesResponse =
        (late.unwrap().unwrap().response.unwrap().try_into()).unwrap();
    assert!(late.modules == expected.modules);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_response_that_is_not_read_in_time_is_given_up() {
    let limit = Duration::from_secs(3);
    let server = TestServer::with(|config| config.limits.call_timeout = limit).await;
    let file = wordy(4 << 20);
    statuses(&server, messages("a.ll", blake3(&file), &file, 1 << 16)).await;
    let request = v1::InspectModulesRequest {
        modules: vec![by_digest("a.ll", blake3(&file))],
    };
    let item = v1::ResolveRequest {
        id: 1,
        request: Some(request.into()),
    };
    let responses = server.stub().resolve(stream::iter([item])).await.unwrap();
    eventually("it is answered", async || {
        server.stats().await.sent_bytes > 4 << 20
    })
    .await;
    tokio::time::sleep(limit + Duration::from_millis(500)).await;
    // tonic reports the message that is cut short, and not the status after it.
    assert!(responses.into_inner().message().await.is_err());
}

#[tokio::test]
async fn a_response_too_large_to_store_is_still_given() {
    let server = TestServer::with(|config| config.max_memory = 32 << 20).await;
    let request = v1::InspectModulesRequest {
        modules: vec![text("a.ll", &wordy(3 << 20))],
    };
    let expected = answer_locally(request.clone(), &[]).unwrap().modules;
    for _ in 0..2 {
        let response = server.client().query(request.clone()).await.unwrap();
        assert!(!response.cache.unwrap().hit && response.modules == expected);
    }
}
