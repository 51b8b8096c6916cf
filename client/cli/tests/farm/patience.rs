//! A client waits for a server that is slow or busy, and not for one that is silent.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use subtarget_client::{Builder, Client, Error, v1};
use subtarget_testkit::{PATIENCE, eventually};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;

use crate::replica::Home;
use crate::work::{Have, digest, merge, text, try_merge};

/// Its timeout and retries outlast any test.
fn patient(endpoints: impl IntoIterator<Item = String>) -> Builder {
    Client::builder(endpoints)
        .timeout(100 * PATIENCE)
        .retries(1000)
}

#[tokio::test]
async fn a_frozen_replica_is_left_for_the_next_or_for_the_fallback() {
    let (frozen, healthy) = (Home::new().serve("").await, Home::new().serve("").await);
    let both = || {
        patient([frozen.address(), healthy.address()])
            .build()
            .unwrap()
    };
    let (connected, new) = (both(), both());
    merge(&connected, 0..2, Have::Contents).await;
    frozen.signal("STOP");

    let alone = patient([frozen.address()])
        .has_fallback(true)
        .build()
        .unwrap();
    let calls = async {
        tokio::join!(
            merge(&connected, 2..4, Have::Contents),
            merge(&new, 4..6, Have::Contents),
            try_merge(&alone, 0..2, Have::Contents),
        )
    };
    let (.., alone) = timeout(PATIENCE, calls).await.unwrap();
    assert!(matches!(alone, Err(Error::Unreachable { .. })), "{alone:?}");
}

#[tokio::test]
async fn a_busy_server_is_waited_for_and_is_not_called_unreachable() {
    let replica = Home::new().serve("--max-calls 1 --stall-timeout 1h").await;
    // An upload that does not end takes the only place.
    let (sender, receiver) = mpsc::channel(1);
    let mut stub = replica.stub().await;
    tokio::spawn(async move { stub.upload_modules(ReceiverStream::new(receiver)).await });
    let first = v1::UploadModulesRequest {
        digest: Some(digest(0)),
        ..Default::default()
    };
    sender.send(first).await.unwrap();
    eventually("it arrives", async || {
        replica.stats().await.received_bytes > 0
    })
    .await;

    let hasty = replica.client_with(|client| client.timeout(Duration::from_secs(3)));
    let gave_up = try_merge(&hasty, 1..2, Have::Contents).await.unwrap_err();
    assert!(matches!(gave_up, Error::Busy { .. }), "{gave_up}");

    let (client, shed) = (replica.client(), replica.stats().await.shed_calls);
    let make_room = async {
        eventually("it is turned away twice", async || {
            replica.stats().await.shed_calls >= shed + 2
        })
        .await;
        drop(sender);
    };
    tokio::join!(merge(&client, 1..2, Have::Contents), make_room);
}

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const ENHANCE_YOUR_CALM: u32 = 11;

/// The type of each frame that a peer got.
type Frames = Arc<Mutex<Vec<u8>>>;

/// An HTTP/2 peer that resets each call with ENHANCE_YOUR_CALM, from the `first`th on.
fn calming_peer(first: usize) -> (String, Frames) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, frames) = (listener.local_addr().unwrap(), Frames::default());
    let seen = frames.clone();
    let serve = move |mut peer: TcpStream| -> io::Result<()> {
        peer.read_exact(&mut [0; 24])?;
        peer.write_all(&[0, 0, 0, SETTINGS, 0, 0, 0, 0, 0])?;
        let mut calls = 0;
        loop {
            let mut head = [0; 9];
            peer.read_exact(&mut head)?;
            let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
            peer.read_exact(&mut payload)?;
            seen.lock().unwrap().push(head[3]);
            calls += usize::from(head[3] == HEADERS);
            if head[3] == HEADERS && calls > first {
                let code = ENHANCE_YOUR_CALM.to_be_bytes();
                peer.write_all(&[&[0, 0, 4, RST_STREAM, 0], &head[5..], &code].concat())?;
            }
        }
    };
    thread::spawn(move || listener.incoming().flatten().map(serve).count());
    (address.to_string(), frames)
}

#[tokio::test]
async fn enhance_your_calm_means_busy() {
    let ((calming, _), healthy) = (calming_peer(0), Home::new().serve("").await);
    let both = patient([calming, healthy.address()]).build().unwrap();
    merge(&both, 0..2, Have::Contents).await;

    let alone = patient([calming_peer(0).0]).timeout(Duration::from_secs(2));
    let outcome = alone.build().unwrap().health().await;
    assert!(matches!(outcome, Err(Error::Busy { .. })), "{outcome:?}");
}

#[tokio::test]
async fn a_slow_call_goes_on_while_health_checks_get_a_reply_and_no_ping_is_sent() {
    let (slow, frames) = calming_peer(1);
    let client = patient([slow]).has_fallback(true).build().unwrap();
    let count = |kind| {
        frames
            .lock()
            .unwrap()
            .iter()
            .filter(|it| **it == kind)
            .count()
    };
    tokio::select! {
        outcome = client.stats() => panic!("{outcome:?}"),
        // These take longer than any silence that such a client allows.
        () = eventually("it has asked five times", async || count(HEADERS) > 5) => {}
    }
    assert_eq!(count(PING), 0);
}

#[tokio::test]
async fn the_files_around_one_that_is_too_large_are_uploaded() {
    let replica = Home::new().serve("--max-file 1MiB").await;
    let large = text(1) + &"\n".repeat(64 << 20);
    let files = [("a", text(0)), ("large", large), ("b", text(2))];
    let paths = files.map(|(name, contents)| replica.home.write(name, contents));
    let upload = replica.client().upload(&paths).await.unwrap();
    let is_stored = |file: &v1::UploadedFile| file.status.as_ref().unwrap().code == 0;
    let stored = Vec::from_iter(upload.response.files.iter().map(is_stored));
    assert_eq!(stored, [true, false, true]);
    let stats = replica.stats().await;
    assert!(
        stats.files_read == 2 && stats.received_bytes < 32 << 20,
        "{stats:?}"
    );
}

#[tokio::test]
async fn a_file_that_shrinks_while_it_is_sent_is_named() {
    let replica = Home::new().serve("").await;
    let path = replica.home.write("shrinks", vec![b'\n'; 32 << 20]);
    let file = File::options().write(true).open(&path).unwrap();
    let shrink = move |_| file.set_len(0).unwrap();
    let client = replica.client_with(|client| client.on_upload_progress(shrink));
    let error = client.upload(&[path]).await.unwrap_err().to_string();
    assert!(
        error.ends_with("shrinks: it shrank while it was read"),
        "{error}"
    );
}
