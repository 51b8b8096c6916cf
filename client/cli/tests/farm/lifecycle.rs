//! Starting and stopping in good order.

use subtarget_client::v1::{self, cache_info::Tier};
use subtarget_testkit::eventually;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::replica::Home;
use crate::work::{Have, digest, expect_known, merge, text};

#[tokio::test]
async fn a_second_server_on_one_directory_stops_and_harms_nothing() {
    let home = Home::new();
    let first = home.serve("").await;
    merge(&first.client(), 0..3, Have::Contents).await;

    let log = home.refusal("").await;
    assert!(
        log.contains("store is in use by another subtarget server"),
        "{log}"
    );
    merge(&first.client(), 3..6, Have::Contents).await;
    first.stop().await;

    let next = home.serve("").await;
    for files in [0..3, 3..6] {
        assert_eq!(
            merge(&next.client(), files, Have::Digests).await,
            Tier::Disk
        );
    }
}

#[tokio::test]
async fn calls_are_answered_while_health_says_to_go_elsewhere() {
    let replica = Home::new().serve("--drain-delay 1h").await;
    assert!(replica.client().health().await.unwrap());
    replica.terminate();
    eventually("it is not serving", async || {
        !replica.client().health().await.unwrap()
    })
    .await;
    merge(&replica.client(), 0..3, Have::Contents).await;
}

#[tokio::test]
async fn sigterm_lets_an_upload_finish_and_flushes_it() {
    let home = Home::new();
    let mut replica = home.serve("").await;
    let mut head = text(7).into_bytes();
    let tail = head.split_off(40);
    let (chunks, stream) = tokio::sync::mpsc::unbounded_channel();
    let send = |digest, data: Vec<u8>| {
        chunks
            .send(v1::UploadModulesRequest {
                digest,
                data: data.into(),
                ..Default::default()
            })
            .unwrap()
    };

    let mut stub = replica.stub().await;
    let upload = tokio::spawn(async move {
        stub.upload_modules(UnboundedReceiverStream::new(stream))
            .await
    });
    send(Some(digest(7)), head);
    eventually("the upload has begun", async || {
        replica.stats().await.received_bytes > 40
    })
    .await;
    merge(&replica.client(), 0..3, Have::Contents).await;

    replica.terminate();
    replica.until_logged("draining").await;
    send(None, tail);
    drop(chunks);
    upload.await.unwrap().unwrap();
    assert_eq!(replica.exit_status().await, Some(0));

    let next = home.serve("").await;
    assert_eq!(merge(&next.client(), 0..3, Have::Digests).await, Tier::Disk);
    expect_known(&next.client(), [0, 1, 2, 7]).await;
}
