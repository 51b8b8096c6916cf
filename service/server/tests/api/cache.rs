//! What shares a cache entry, and what must not.

use futures_util::future::join_all;
use subtarget_proto::v1::cache_info::Tier;
use subtarget_proto::v1::get_decision_response::Decision;
use subtarget_proto::v1::{self, MergeTargetFeaturesResponse};
use subtarget_server::answer_locally;
use tonic::Code;
use tonic_types::StatusExt;

use crate::harness::*;

async fn call(
    stub: &mut Stub,
    request: v1::MergeTargetFeaturesRequest,
) -> (MergeTargetFeaturesResponse, v1::CacheInfo) {
    let mut response = stub
        .merge_target_features(request)
        .await
        .unwrap()
        .into_inner();
    let cache = response.cache.take().unwrap();
    (response, cache)
}

#[tokio::test]
async fn two_clients_share_one_entry_under_their_own_names() {
    let server = TestServer::start().await;
    let (hard, soft) = (riscv("lp64d"), riscv("lp64"));
    let (_, first) = call(
        &mut server.stub(),
        merge([text("/w1/a.ll", &hard), text("/w1/b.ll", &soft)]),
    )
    .await;
    assert!(!first.hit);

    let renamed = merge([
        by_digest("x.ll", sha256(&hard)),
        by_digest("y.ll", blake3(&soft)),
    ]);
    let (response, second) = call(&mut server.stub(), renamed).await;
    assert_eq!(
        (&second.key, second.hit, second.tier()),
        (&first.key, true, Tier::Memory)
    );
    assert_eq!(
        response,
        answer_locally(merge([text("x.ll", &hard), text("y.ll", &soft)]), &[]).unwrap()
    );
    assert_eq!(response.diagnostics[0].code, "abi-mismatch");
    assert!(response.diagnostics[0].modules.contains(&"y.ll".into()));
}

#[tokio::test]
async fn everything_that_can_change_an_answer_changes_its_key() {
    let server = TestServer::start().await;
    let (a, b) = (text("a", &riscv("lp64d")), text("b", &riscv("lp64")));
    let plain = merge([a.clone(), b.clone()]);
    let requests = [
        plain.clone(),
        merge([b, a.clone()]),
        merge([a.clone(), a.clone()]),
        merge([a]),
        v1::MergeTargetFeaturesRequest {
            baseline: "rv64gc".into(),
            ..plain.clone()
        },
        v1::MergeTargetFeaturesRequest {
            toolchain: "llvm-19".into(),
            ..plain.clone()
        },
    ];
    for request in requests {
        assert!(!call(&mut server.stub(), request).await.1.hit);
    }
    let sections = v1::ResolveAttributeSectionsRequest {
        modules: plain.modules.clone(),
        ..Default::default()
    };
    assert!(
        !server
            .client()
            .query(sections)
            .await
            .unwrap()
            .cache
            .unwrap()
            .hit
    );

    let spelled_out = v1::MergeTargetFeaturesRequest {
        toolchain: "llvm-22".into(),
        ..plain
    };
    assert!(call(&mut server.stub(), spelled_out).await.1.hit);
}

#[tokio::test]
async fn decisions_and_summaries_survive_a_restart() {
    let server = TestServer::start().await;
    let module = riscv("lp64d");
    let (before, _) = call(&mut server.stub(), merge([text("a.ll", &module)])).await;

    let server = server.restart().await;
    let known = by_digest("a.ll", sha256(&module));
    let (after, cache) = call(&mut server.stub(), merge([known.clone()])).await;
    assert_eq!((after, cache.tier()), (before, Tier::Disk));

    let (new_question, cache) = call(&mut server.stub(), merge([known.clone(), known])).await;
    assert!(!cache.hit);
    assert_eq!(new_question.function_overrides[1].functions, ["tuned"]);
    assert_eq!(server.stats().await.files_read, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_identical_requests_are_computed_once() {
    let server = TestServer::start().await;
    let request = merge([text("a.ll", &padded(&riscv("lp64d"), 300_000))]);
    let calls = (0..16).map(|_| async { call(&mut server.stub(), request.clone()).await.1.hit });
    let misses = join_all(calls).await.into_iter().filter(|hit| !hit).count();
    assert_eq!((misses, server.stats().await.files_read), (1, 1));
}

#[tokio::test]
async fn unknown_digests_are_listed_as_the_caller_spelled_them() {
    let server = TestServer::start().await;
    for (digest, prefix) in [
        (sha256("unknown"), "blobs"),
        (blake3("unknown"), "blobs/blake3"),
    ] {
        let subject = format!("{prefix}/{}/7", digest.hash);
        let request = merge(vec![by_digest("lost.o", digest); 5000]);
        let status = server
            .stub()
            .merge_target_features(request)
            .await
            .unwrap_err();
        assert_status(&status, Code::FailedPrecondition, "lost.o and 4999 more");
        let violation = &status
            .get_details_precondition_failure()
            .unwrap()
            .violations[0];
        assert_eq!(
            (&*violation.r#type, &violation.subject),
            ("MISSING", &subject)
        );
    }
}

#[tokio::test]
async fn a_digest_with_the_wrong_size_is_unknown() {
    let server = TestServer::start().await;
    let module = riscv("lp64d");
    call(&mut server.stub(), merge([text("a.ll", &module)])).await;
    let right = [sha256(&module), blake3(&module)];
    let wrong = right.clone().map(|digest| v1::Digest {
        size_bytes: 1,
        ..digest
    });
    assert_eq!(server.missing(&right).await, []);
    assert_eq!(server.missing(&wrong).await, wrong);
}

#[tokio::test]
async fn content_makes_a_file_known_even_when_its_decision_hits() {
    let server = TestServer::start().await;
    let module = riscv("lp64d");
    call(&mut server.stub(), merge([text("a.ll", &module)])).await;
    let purge = v1::PurgeRequest {
        digests: vec![sha256(&module)],
        ..Default::default()
    };
    server.client().purge(purge).await.unwrap();
    assert_eq!(server.missing(&[blake3(&module)]).await.len(), 1);

    assert!(
        call(&mut server.stub(), merge([text("a.ll", &module)]))
            .await
            .1
            .hit
    );
    assert_eq!(
        server.missing(&[blake3(&module), sha256(&module)]).await,
        []
    );
}

#[tokio::test]
async fn a_decision_is_handed_on_by_its_key_until_it_is_purged() {
    let server = TestServer::start().await;
    let modules = |a, b| merge([text(a, &riscv("lp64d")), text(b, &riscv("lp64"))]);
    let key = call(&mut server.stub(), modules("a", "b")).await.1.key;
    let request = v1::GetDecisionRequest {
        key: key.clone(),
        names: vec!["first.o".into()],
    };

    let found = server
        .client()
        .query(request.clone())
        .await
        .unwrap()
        .decision;
    let Some(Decision::MergeTargetFeatures(mut response)) = found else {
        panic!("{found:?}")
    };
    assert_eq!(response.cache.take().unwrap().key, key);
    assert_eq!(
        response,
        answer_locally(modules("first.o", "#1"), &[]).unwrap()
    );

    server
        .client()
        .purge(v1::PurgeRequest {
            keys: vec![key],
            ..Default::default()
        })
        .await
        .unwrap();
    assert_status(
        &server.stub().get_decision(request).await.unwrap_err(),
        Code::NotFound,
        "no decision",
    );
}

#[tokio::test]
async fn text_that_spells_a_name_marker_comes_back_as_written() {
    let server = TestServer::start().await;
    let cpu = "odd\u{0}0\u{0}cpu";
    let request = v1::ComputeTargetAbiRequest {
        cpu: cpu.into(),
        ..abi("")
    };
    let local = answer_locally(request.clone(), &[]).unwrap().diagnostics;
    assert!(local[0].message.contains(cpu));
    for _ in ["miss", "hit"] {
        assert_eq!(
            server
                .client()
                .query(request.clone())
                .await
                .unwrap()
                .diagnostics,
            local
        );
    }
}

#[tokio::test]
async fn a_bad_file_is_named_and_the_server_goes_on() {
    let server = TestServer::start().await;
    let good = riscv("lp64d");
    let request = merge([text("good.ll", &good), text("cut.a", "!<arch>\nx.o/")]);
    let status = server
        .stub()
        .merge_target_features(request)
        .await
        .unwrap_err();
    assert_status(&status, Code::InvalidArgument, "cut.a");
    assert!(
        call(
            &mut server.stub(),
            merge([by_digest("good.ll", sha256(&good))])
        )
        .await
        .0
        .ok
    );
}

#[tokio::test]
async fn an_empty_archive_gets_a_warning_and_no_file_a_refusal() {
    let server = TestServer::start().await;
    let (response, _) = call(&mut server.stub(), merge([text("libdl.a", "!<arch>\n")])).await;
    let warning = &response.diagnostics[0];
    assert_eq!(
        (response.ok, &*warning.code, &*warning.modules[0]),
        (true, "no-modules", "libdl.a")
    );
    let status = server
        .stub()
        .merge_target_features(merge([]))
        .await
        .unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
}

/// So many are looked up in shares, and those that say the same have one summary between them.
#[tokio::test]
async fn thousands_of_digests_keep_their_order_and_their_own_functions() {
    let server = TestServer::start().await;
    let file = |number: usize| {
        let plain = "target triple = \"x86_64-linux-gnu\" define void @plain() { ret void }";
        let feature = ["avx", "fma", "bmi"][number % 3];
        format!(
            "{plain} define void @f{number}() \"target-features\"=\"+{feature}\" {{ ret void }}"
        )
    };
    let files = Vec::from_iter((0..2500).map(|number| (format!("{number}.ll"), file(number))));
    let sent = merge(files.iter().map(|(name, file)| text(name, file)));
    call(&mut server.stub(), sent).await;

    let backwards = || files.iter().rev();
    let known = merge(backwards().map(|(name, file)| by_digest(name, sha256(file))));
    let (response, cache) = call(&mut server.stub(), known).await;
    let local = merge(backwards().map(|(name, file)| text(name, file)));
    assert!(!cache.hit);
    assert_eq!(response.function_overrides.len(), files.len());
    assert!(response == answer_locally(local, &[]).unwrap());
}

/// In process, so many files share the storage of their symbols' names. A server's do not.
#[tokio::test]
async fn a_link_of_thousands_of_files_has_the_same_verdict_in_process() {
    const FILES: usize = 2500;
    let server = TestServer::start().await;
    let file = |number: usize| {
        let (own, next) = (if number == 2400 { 7 } else { number }, number + 1);
        format!(
            "target triple = \"x86_64-linux-gnu\" declare void @f{next}()
            define void @f{own}() {{ call void @f{next}() ret void }}"
        )
    };
    let files = (0..FILES).map(|number| text(&format!("{number}.ll"), &file(number)));
    let request = v1::CheckLinkRequest {
        linker: v1::Linker::Lld.into(),
        ..link(files)
    };
    let local = answer_locally(request.clone(), &[]).unwrap();
    let mut served = server.client().query(request).await.unwrap();
    served.cache = None;
    assert_eq!(local, served);
    assert_eq!(local.diagnostics[0].code, "duplicate-symbol");
    assert_eq!(local.diagnostics[0].modules, ["7.ll", "2400.ll"]);
}
