//! Replicas answer for one another through Valkey.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use subtarget_client::Error;
use subtarget_client::v1::{self, cache_info::Tier};
use subtarget_testkit::{Security, Valkey, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tonic::Code;

use crate::replica::Home;
use crate::work::{Have, digest, expect_known, fetch_merge, merge, try_merge, upload};

async fn check_sharing(valkey: Valkey) {
    let mut replicas = Vec::new();
    for _ in 0..3 {
        replicas.push(Home::new().join(&valkey, "--log debug").await);
    }
    let [a, b, c] = [0, 1, 2].map(|at| replicas[at].client());

    // An acknowledged upload needs no waiting for.
    assert!(upload(&a, 0..40).await);
    let computed = try_merge(&b, 0..20, Have::Digests).await.unwrap();
    assert!(!computed.hit);
    expect_known(&c, 0..40).await;
    assert!(valkey.keys_by_node().iter().all(|&keys| keys > 0));

    // A decision is published in the background.
    eventually("the decision is shared", async || {
        match fetch_merge(&c, &computed.key, 0..20).await {
            Err(Error::Refused(status)) if status.code() == Code::NotFound => false,
            fetched => {
                assert_eq!(fetched.unwrap(), Tier::Shared);
                true
            }
        }
    })
    .await;
    assert_eq!(merge(&a, 0..20, Have::Digests).await, Tier::Shared);
    assert_eq!(merge(&a, 0..20, Have::Digests).await, Tier::Memory);

    for (replica, files_read) in replicas.into_iter().zip([40, 0, 0]) {
        let stats = replica.stats().await;
        assert_eq!((stats.files_read, stats.shared_errors), (files_read, 0));
        let log = replica.stop().await;
        assert!(
            valkey
                .password()
                .is_none_or(|password| !log.contains(password))
        );
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn three_replicas_share_through_one_valkey() {
    check_sharing(Valkey::new(1, Security::Open).await).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn three_replicas_share_through_a_cluster_with_tls_and_a_password() {
    check_sharing(Valkey::new(3, Security::TlsAndPassword).await).await;
}

/// Passes on a connection's commands only once its client has fallen silent, as one that waits for
/// replies does, and counts the bursts that look something up.
async fn relay(client: TcpStream, server: TcpStream, round_trips: Arc<AtomicUsize>) {
    const SILENCE: Duration = Duration::from_millis(100);
    let ((mut commands, mut to_client), (mut replies, mut to_server)) =
        (client.into_split(), server.into_split());
    tokio::spawn(async move { tokio::io::copy(&mut replies, &mut to_client).await });
    let mut burst = Vec::new();
    loop {
        match tokio::time::timeout(SILENCE, commands.read_buf(&mut burst)).await {
            Ok(Ok(1..)) => {}
            Ok(_) => return,
            Err(_) => {
                let has = |command| memchr::memmem::find(&burst, command).is_some();
                round_trips.fetch_add((has(b"GET\r\n") || has(b"STRLEN\r\n")).into(), Relaxed);
                to_server
                    .write_all_buf(&mut burst.as_slice())
                    .await
                    .unwrap();
                burst.clear();
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs valkey-server"]
async fn ten_thousand_digests_take_a_few_round_trips() {
    const FILES: u64 = 10_000;
    let valkey = Valkey::new(1, Security::Open).await;
    let uploader = Home::new().join(&valkey, "").await;
    assert!(upload(&uploader.client(), 0..FILES).await);
    drop(uploader);

    let (listener, round_trips) = (
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
        Arc::<AtomicUsize>::default(),
    );
    let options = format!(
        "--shared-cache redis://{} --shared-cache-timeout 1m",
        listener.local_addr().unwrap()
    );
    let (address, counter) = (valkey.address(), round_trips.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(&address).await.unwrap();
            tokio::spawn(relay(client, server, counter.clone()));
        }
    });
    let replica = Home::new().serve(&options).await;
    replica
        .until_shared_cache(v1::get_stats_response::SharedCache::Up)
        .await;

    // A busy machine can split a burst, so the bounds leave room. Asking slot by slot would take 256.
    merge(&replica.client(), 0..FILES, Have::Digests).await;
    let to_merge = round_trips.swap(0, Relaxed);
    let request = v1::FindMissingModulesRequest {
        digests: (0..=FILES).map(digest).collect(),
    };
    assert_eq!(
        replica.client().query(request).await.unwrap().missing,
        [digest(FILES)]
    );
    let to_find = round_trips.load(Relaxed);
    println!("round trips: {to_merge} to merge, {to_find} to find what is missing");
    assert!((1..=10).contains(&to_merge) && (1..=30).contains(&to_find));
}
