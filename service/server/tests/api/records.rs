//! Each kind of record stands alone in the store, and a refused file is refused with its kind.

use subtarget_cache::{Cache, Key};
use subtarget_proto::v1::{self, module::Source};
use subtarget_proto::{Fault, FaultKind};
use subtarget_readers::Kind;
use subtarget_server::{Server, answer_locally};
use tonic::Code;

use crate::harness::*;

/// The key of a record, as release 0.1.0 made it.
fn record_key(kind: Kind, file: &str) -> Key {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&[kind.tag()]);
    hasher.update(&kind.version().to_le_bytes());
    hasher.update(blake3::hash(file.as_bytes()).as_bytes());
    hasher.update(&(file.len() as u64).to_le_bytes());
    let mut key = *hasher.finalize().as_bytes();
    key[31] = kind.tag();
    Key(key)
}

/// A server that knows `file` as a release without `kind` would have stored it.
async fn knowing_all_but(kind: Kind, file: &str) -> TestServer {
    let mut server = TestServer::start().await;
    let request = merge([text("a.ll", file)]);
    server.client().query(request).await.unwrap();
    server.server.stop().await;
    let cache = Cache::open(subtarget_cache::Config {
        data_dir: server.config.data_dir.clone(),
        max_disk: server.config.max_disk,
        max_memory: server.config.max_memory,
        shared: None,
    });
    let cache = cache.await.unwrap();
    cache.purge(Some(&[record_key(kind, file)])).await.unwrap();
    cache.close().await;
    server.server = Server::start(server.config.clone()).await.unwrap();
    server
}

#[tokio::test]
async fn only_the_questions_that_need_an_absent_record_miss_until_an_upload() {
    let file = riscv("lp64d");
    let server = knowing_all_but(Kind::LinkSymbols, &file).await;
    let known = by_digest("a.ll", sha256(&file));

    let twice = merge([known.clone(), known.clone()]);
    assert!(server.client().query(twice).await.unwrap().ok);
    let status = server.stub().check_link(link([known.clone()])).await;
    assert_status(&status.unwrap_err(), Code::FailedPrecondition, "a.ll");
    assert_eq!(server.missing(&[sha256(&file)]).await, [sha256(&file)]);
    assert_eq!(server.stats().await.files_read, 0);

    let with_bytes = link([text("a.ll", &file)]);
    server.client().query(with_bytes).await.unwrap();
    assert_eq!(server.missing(&[sha256(&file)]).await, []);
    let twice = link([known.clone(), known]);
    assert!(server.stub().check_link(twice).await.is_ok());
    assert_eq!(server.stats().await.files_read, 1);
}

#[tokio::test]
async fn to_find_that_a_file_is_known_loads_only_its_summary() {
    let (server, file) = (TestServer::start().await, riscv("lp64d"));
    let path = server.write("a.ll", &file);
    server.client().upload(&[path]).await.unwrap();
    let server = server.restart().await;
    assert_eq!(server.missing(&[blake3(&file)]).await, []);
    assert_eq!(server.stats().await.memory_entries, 1);
}

#[tokio::test]
async fn a_refusal_has_the_same_kind_and_position_by_every_route() {
    let server = TestServer::start().await;
    let good = riscv("lp64d");
    for (bytes, kind) in [
        (&b"\xcf\xfa\xed\xfe"[..], FaultKind::UnsupportedFormat),
        (b"!<thin>\n", FaultKind::ThinArchive),
        (b"\x7fELF\x02", FaultKind::Damaged),
    ] {
        let bad = v1::Module {
            name: "cafe\u{301}.o".into(),
            source: Some(Source::Content(bytes.into())),
        };
        let request = merge([text("a.ll", &good), text("b.ll", &good), bad]);
        let input = Some(2);
        let expected = Some(Fault { kind, input });

        let in_process = answer_locally(request.clone(), &[]).unwrap_err();
        assert_eq!(Fault::of(&in_process), expected);
        for _ in ["unknown", "seen before"] {
            let uploaded = server.client().query(request.clone()).await.unwrap_err();
            assert_eq!(uploaded.fault(), expected);
            assert_eq!(uploaded.to_string(), in_process.message());
        }
        let inline = server.stub().merge_target_features(request).await;
        assert_eq!(Fault::of(&inline.unwrap_err()), expected);
    }
}

#[test]
fn a_malformed_request_is_no_fault_of_a_file() {
    let request = v1::MergeTargetFeaturesRequest {
        baseline: "rv65".into(),
        ..merge([text("a.ll", &riscv("lp64"))])
    };
    assert_eq!(Fault::of(&answer_locally(request, &[]).unwrap_err()), None);

    let foreign = merge([text("a.ll", "target triple = \"sparc-sun-solaris\"")]);
    let fault = Fault::of(&answer_locally(foreign, &[]).unwrap_err()).unwrap();
    assert_eq!(
        (fault.kind, fault.input),
        (FaultKind::UnsupportedTarget, Some(0))
    );
}
