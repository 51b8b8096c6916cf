//! A Valkey that is busy, that forgets, or that loses a node.

use std::{fs, time::Duration};

use subtarget_cache::{IdentityFiles, SharedConfig, SharedState, Tier};
use subtarget_testkit::{Authority, Security, Valkey, eventually};

use crate::{
    support::{Scratch, Set},
    valkey::{replica, settings, until_state},
};

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn sharing_restores_what_valkey_lost_from_memory_and_from_disk() {
    let valkey = Valkey::new(1, Security::Open).await;
    let (on_disk, in_memory, both) = (Set(0..300, 5000), Set(300..600, 5000), Set(0..600, 5000));
    let (a, scratch) = replica(&settings(&valkey)).await;
    assert!(on_disk.put(&a).await);
    let a = scratch.reopen(a).await;
    until_state(&a, SharedState::Up).await;
    assert!(in_memory.put(&a).await);

    assert_eq!(valkey.run("FLUSHALL"), "OK");
    assert!(a.share(&both.keys()).await);
    assert_eq!(a.stats().memory_entries, 300);
    let (b, _b) = replica(&settings(&valkey)).await;
    both.expect(&b, Some(Tier::Shared)).await;
    assert!(!a.share(&Set(599..601, 5000).keys()).await);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_call_may_outlast_the_timeout_while_pings_are_answered() {
    let valkey = Valkey::new(1, Security::Open).await;
    let config = SharedConfig {
        timeout: Duration::from_secs(1),
        ..settings(&valkey)
    };
    let (cache, _scratch) = replica(&config).await;
    // As in a burst, everything on the connection waits behind the first write.
    assert_eq!(valkey.run("CLIENT PAUSE 2500 WRITE"), "OK");
    assert!(Set(0..10, 100).put(&cache).await);
    let stats = cache.stats();
    assert_eq!((stats.shared, stats.shared_errors), (SharedState::Up, 0));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_node_in_the_url_may_be_lost() {
    let valkey = Valkey::new(3, Security::Open).await;
    let config = SharedConfig {
        timeout: Duration::from_secs(1),
        ..settings(&valkey)
    };
    let (cache, _scratch) = replica(&config).await;
    assert!(Set(0..100, 100).put(&cache).await);
    valkey.lose_first_node();
    eventually("writes are shared again", async || {
        Set(100..200, 100).put(&cache).await
    })
    .await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_certificate_that_is_renewed_in_place_is_used() {
    let valkey = Valkey::new(1, Security::MutualTls).await;
    let dir = tempfile::tempdir().unwrap();
    let [certificate, key] = ["cert.pem", "key.pem"].map(|name| dir.path().join(name));
    let stranger = Authority::generate().issue();
    fs::write(&certificate, stranger.certificate).unwrap();
    fs::write(&key, stranger.key).unwrap();
    let scratch = Scratch::sharing(&SharedConfig {
        identity: Some(IdentityFiles {
            certificate: certificate.clone(),
            key: key.clone(),
        }),
        ..settings(&valkey)
    });
    let cache = scratch.open().await;
    eventually("an attempt fails", async || cache.stats().shared_errors > 0).await;
    assert_eq!(cache.stats().shared, SharedState::Down);

    for (trusted, own) in valkey
        .identity_files()
        .unwrap()
        .iter()
        .zip([certificate, key])
    {
        fs::copy(trusted, own).unwrap();
    }
    until_state(&cache, SharedState::Up).await;
}
