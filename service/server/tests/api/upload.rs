//! UploadModules.

use subtarget_proto::v1::{self, UploadModulesRequest};
use tonic::{Code, Status};

use crate::harness::*;

/// `contents`, announced as `digest`, in chunks of `chunk` bytes.
pub(crate) fn messages(
    name: &str,
    digest: v1::Digest,
    contents: &str,
    chunk: usize,
) -> Vec<UploadModulesRequest> {
    let chunks = contents.as_bytes().chunks(chunk);
    let mut messages: Vec<_> = chunks
        .map(|data| UploadModulesRequest {
            data: data.to_vec().into(),
            ..Default::default()
        })
        .collect();
    messages.resize(messages.len().max(1), UploadModulesRequest::default());
    (messages[0].name, messages[0].digest) = (name.into(), Some(digest));
    messages
}

pub(crate) async fn statuses(
    server: &TestServer,
    messages: Vec<UploadModulesRequest>,
) -> Vec<Status> {
    let response = server
        .stub()
        .upload_modules(futures_util::stream::iter(messages))
        .await
        .unwrap()
        .into_inner();
    assert!(!response.shared);
    response
        .files
        .into_iter()
        .map(|file| file.status.unwrap().into())
        .collect()
}

#[tokio::test]
async fn each_file_gets_its_own_status() {
    let server = TestServer::start().await;
    let (first, last) = (riscv("lp64"), riscv("lp64d"));
    let same_size = first.replace("tuned", "TUNED");
    let malformed = v1::Digest {
        hash: "ABC".into(),
        ..sha256(&first)
    };
    let cases = [
        (sha256(&first), &*first, 7, None),
        (sha256(&same_size), &first, 1000, Some("do not match")),
        (blake3(&same_size), &first, 50, Some("do not match")),
        (sha256(&last), &first, 1000, Some("shorter")),
        (sha256(&first), &last, 1000, Some("longer")),
        (
            sha256(&first),
            &format!("{first}x"),
            first.len(),
            Some("longer"),
        ),
        (malformed, &first, 50, Some("64 lower-case hex digits")),
        (sha256(""), "", 1, Some("empty")),
        (blake3(&last), &last, 1000, None),
    ];
    let named = cases.iter().enumerate();
    let all = named.flat_map(|(at, (digest, contents, chunk, _))| {
        messages(&format!("f{at}"), digest.clone(), contents, *chunk)
    });
    let statuses = statuses(&server, all.collect()).await;

    assert_eq!(statuses.len(), cases.len());
    for (at, (status, (.., cause))) in statuses.iter().zip(&cases).enumerate() {
        match cause {
            None => assert_eq!(status.code(), Code::Ok),
            Some(cause) => {
                assert_status(status, Code::InvalidArgument, cause);
                assert!(status.message().starts_with(&format!("f{at}: ")));
            }
        }
    }
    assert_eq!(server.missing(&[blake3(&first), sha256(&last)]).await, []);
    assert_eq!(
        server
            .missing(&[blake3(&same_size), sha256(&same_size)])
            .await
            .len(),
        2
    );
}

#[tokio::test]
async fn a_file_too_large_for_memory_is_spooled_and_leaves_nothing_behind() {
    let server = TestServer::with(|config| config.max_memory = 24 << 20).await;
    let module = padded(&riscv("lp64d"), 3 << 20);
    let statuses = statuses(
        &server,
        messages("big.ll", sha256(&module), &module, 500_000),
    )
    .await;
    assert_eq!(statuses[0].code(), Code::Ok);
    let files = subtarget_testkit::files(&server.config.data_dir);
    let is_copy = |path: &_| std::fs::read(path).is_ok_and(|it| it.starts_with(b"target triple"));
    assert!(!files.iter().any(is_copy));
    let response = server
        .client()
        .query(merge([by_digest("big.ll", blake3(&module))]))
        .await;
    assert_eq!(response.unwrap().abi, "lp64d");
}

#[tokio::test]
async fn many_small_files_keep_their_order() {
    let server = TestServer::start().await;
    let is_bad = |at: usize| at % 97 == 5;
    let file = |at: usize| {
        if is_bad(at) {
            format!("\u{7f}ELF{at}")
        } else {
            format!("{};{at}", riscv("lp64"))
        }
    };
    let all = (0..1000).flat_map(|at| messages("", blake3(&file(at)), &file(at), 1 << 20));
    for (at, status) in statuses(&server, all.collect()).await.iter().enumerate() {
        match is_bad(at) {
            true => assert_status(status, Code::InvalidArgument, &format!("#{at}: ")),
            false => assert_eq!(status.code(), Code::Ok),
        }
    }
}

#[tokio::test]
async fn data_before_any_digest_fails_the_call() {
    let server = TestServer::start().await;
    let stray = UploadModulesRequest {
        data: "x".into(),
        ..Default::default()
    };
    let status = server
        .stub()
        .upload_modules(futures_util::stream::iter([stray]))
        .await
        .unwrap_err();
    assert_status(&status, Code::InvalidArgument, "needs a digest");
}
