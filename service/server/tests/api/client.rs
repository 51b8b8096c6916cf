//! The client library against real servers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use subtarget_client::{Client, Error};
use subtarget_proto::v1;
use subtarget_testkit::eventually;
use tonic::Code;

use crate::harness::*;

fn unsourced(name: &str) -> v1::Module {
    v1::Module {
        name: name.into(),
        source: None,
    }
}

#[tokio::test]
async fn only_missing_files_are_sent_and_each_once() {
    let server = TestServer::start().await;
    let (known, new) = (riscv("lp64"), padded(&riscv("lp64"), 2_000_000));
    let paths = [
        server.write("known.ll", &known),
        server.write("new.ll", &new),
        server.write("copy.ll", &new),
    ];
    server.client().upload(&paths[..1]).await.unwrap();

    let reported = Arc::new(AtomicU64::new(0));
    let sink = reported.clone();
    let client = Client::builder([server.address()])
        .on_upload_progress(move |progress| sink.store(progress.sent_bytes, Ordering::Relaxed));
    let upload = client.build().unwrap().upload(&paths).await.unwrap();
    assert_eq!((upload.sent_files, upload.sent_bytes), (1, 2_000_000));
    assert_eq!(reported.load(Ordering::Relaxed), 2_000_000);
    let digests = upload
        .response
        .files
        .into_iter()
        .map(|file| file.digest.unwrap());
    assert!(digests.eq([&known, &new, &new].map(|text| blake3(text))));
}

#[tokio::test]
async fn a_query_mixes_paths_contents_and_digests() {
    let server = TestServer::start().await;
    let paths = [
        server.write("a.ll", riscv("lp64")),
        server.write("c.ll", riscv("lp64d")),
    ];
    let modules = vec![
        unsourced("a"),
        text("b", &riscv("lp64f")),
        unsourced("c"),
        by_digest("d", sha256(&riscv("lp64"))),
    ];
    let response = server
        .client()
        .query_files(v1::InspectModulesRequest { modules }, &paths)
        .await
        .unwrap();
    let seen: Vec<_> = response
        .modules
        .iter()
        .map(|module| (&*module.name, &*module.abi))
        .collect();
    assert_eq!(
        seen,
        [("a", "lp64"), ("b", "lp64f"), ("c", "lp64d"), ("d", "lp64")]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_goes_between_upload_and_call_is_sent_again() {
    let server = TestServer::start().await;
    let (evicted, slow) = (riscv("lp64"), riscv("lp64f"));
    server
        .client()
        .query(merge([text("a", &evicted)]))
        .await
        .unwrap();

    // The first file is purged while the second is on its way, after the client asked what is missing.
    let (admin, runtime, is_purged) = (
        server.client(),
        tokio::runtime::Handle::current(),
        AtomicBool::new(false),
    );
    let purge = v1::PurgeRequest {
        digests: vec![blake3(&evicted)],
        ..Default::default()
    };
    let client = Client::builder([server.address()]).on_upload_progress(move |_| {
        if !is_purged.swap(true, Ordering::Relaxed) {
            tokio::task::block_in_place(|| runtime.block_on(admin.purge(purge.clone()))).unwrap();
        }
    });
    let response = client
        .build()
        .unwrap()
        .query(merge([text("a", &evicted), text("b", &slow)]))
        .await;
    assert_eq!(response.unwrap().diagnostics[0].code, "abi-mismatch");
    assert_eq!(server.stats().await.files_read, 3);
}

#[tokio::test]
async fn a_stream_of_queries_uploads_what_it_must_and_reports_each_refusal() {
    let server = TestServer::start().await;
    let requests = vec![
        merge([text("a.ll", &riscv("lp64f"))]),
        merge([text("empty.o", "")]),
    ];
    let [good, bad] = server
        .client()
        .query_many(requests)
        .await
        .unwrap()
        .try_into()
        .unwrap();
    assert_eq!(good.unwrap().abi, "lp64f");
    let Err(Error::Refused(status)) = bad else {
        panic!("{bad:?}")
    };
    assert_status(&status, Code::InvalidArgument, "empty.o");
}

#[tokio::test]
async fn a_client_moves_on_when_its_server_goes() {
    let (first, second) = (TestServer::start().await, TestServer::start().await);
    let client = Client::builder([first.address(), second.address()])
        .retries(1)
        .build()
        .unwrap();
    let request = merge([text("a.ll", &riscv("lp64d"))]);
    assert!(client.query(request.clone()).await.unwrap().ok);
    assert_eq!(second.stats().await.files_read, 0);

    first.server.stop().await;
    assert!(client.query(request.clone()).await.unwrap().ok);
    assert_eq!(second.stats().await.files_read, 1);

    second.server.stop().await;
    assert!(matches!(
        client.query(request).await,
        Err(Error::Unreachable { .. })
    ));
}

#[tokio::test]
async fn a_digest_is_found_on_whichever_server_knows_it() {
    let (first, second) = (TestServer::start().await, TestServer::start().await);
    let module = riscv("lp64d");
    second
        .client()
        .query(merge([text("a.ll", &module)]))
        .await
        .unwrap();
    let client = Client::builder([first.address(), second.address()])
        .build()
        .unwrap();
    assert!(
        client
            .query(merge([by_digest("a.ll", sha256(&module))]))
            .await
            .unwrap()
            .ok
    );
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_named() {
    let server = TestServer::start().await;
    let absent = server.write("here.ll", "").with_file_name("absent.ll");
    let outcome = server
        .client()
        .query_files(merge([unsourced("a")]), std::slice::from_ref(&absent))
        .await;
    assert!(matches!(outcome, Err(Error::File { path, .. }) if path == absent));
}

#[tokio::test]
async fn calls_can_be_spawned() {
    let server = TestServer::start().await;
    let (client, paths) = (server.client(), [server.write("a.ll", riscv("lp64"))]);
    let task = tokio::spawn(async move {
        client.upload(&paths).await?;
        client.query_many(vec![abi("")]).await?;
        client.query_files(merge([unsourced("a")]), &paths).await
    });
    assert_eq!(task.await.unwrap().unwrap().abi, "lp64");
}

#[tokio::test]
async fn a_client_waits_for_the_one_server_that_knows_a_digest() {
    let (knowing, other) = (TestServer::start().await, TestServer::start().await);
    let module = riscv("lp64d");
    knowing
        .client()
        .query(merge([text("a.ll", &module)]))
        .await
        .unwrap();
    let client = Client::builder([knowing.address(), other.address()])
        .retries(20)
        .build()
        .unwrap();
    let mut config = knowing.config.clone();
    config.listen = knowing.server.address();
    knowing.server.stop().await;

    let restart = async {
        eventually("a call fails", async || {
            other.stats().await.failed_calls > 0
        })
        .await;
        subtarget_server::Server::start(config).await.unwrap()
    };
    let (response, _restarted) = tokio::join!(
        client.query(merge([by_digest("a.ll", sha256(&module))])),
        restart
    );
    assert!(response.unwrap().ok);
}
