//! Replicas sharing through real Valkey servers.

use std::time::Duration;

use subtarget_cache::{Cache, IdentityFiles, Reach, SharedConfig, SharedState, Size, Tier};
use subtarget_testkit::{Security, Valkey, eventually};

use crate::support::{Blob, Scratch, Set, key, shared_config};

pub(crate) fn settings(valkey: &Valkey) -> SharedConfig {
    SharedConfig {
        ca_file: valkey.ca_file(),
        identity: (valkey.identity_files())
            .map(|[certificate, key]| IdentityFiles { certificate, key }),
        password: valkey.password().map(Into::into),
        ..shared_config(valkey.url())
    }
}

pub(crate) async fn replica(config: &SharedConfig) -> (Cache, Scratch) {
    let scratch = Scratch::sharing(config);
    let cache = scratch.open().await;
    until_state(&cache, SharedState::Up).await;
    (cache, scratch)
}

pub(crate) async fn until_state(cache: &Cache, state: SharedState) {
    eventually(&format!("Valkey is {state:?}"), async || {
        cache.stats().shared == state
    })
    .await;
}

async fn until_keys(valkey: &Valkey, count: usize) {
    eventually(&format!("Valkey has {count} keys"), async || {
        valkey.keys_by_node().iter().sum::<usize>() == count
    })
    .await;
}

async fn check_sharing(valkey: Valkey) {
    check_sharing_as(&valkey, &settings(&valkey)).await;
}

async fn check_sharing_as(valkey: &Valkey, config: &SharedConfig) {
    let (a, _a) = replica(config).await;
    let (b, b_scratch) = replica(config).await;
    let (uploads, large) = (Set(0..10_000, 100), Set(10_000..10_001, 3_000_000));
    assert!(uploads.put(&a).await && large.put(&a).await);
    assert!(valkey.keys_by_node().iter().all(|&keys| keys > 2500));
    assert_eq!(large.tiers(&b, Reach::Local).await, [None]);
    let sizes = b.sizes(&Set(9999..10_002, 0).keys(), Reach::Shared).await;
    assert_eq!(
        sizes,
        [Some(116), Some(3_000_016), None].map(|it| it.map(Size::Stored))
    );
    uploads.expect(&b, Some(Tier::Shared)).await;
    large.expect(&b, Some(Tier::Shared)).await;
    let b = b_scratch.reopen(b).await;
    large.expect(&b, Some(Tier::Disk)).await;
    b.close().await;

    let decision = Set(20_000..20_001, 100);
    let compute = async { Ok::<Blob, ()>(decision.blob(&key(20_000))) };
    a.get_or_compute(key(20_000), Reach::Local, compute)
        .await
        .unwrap();
    a.close().await;
    let (c, _c) = replica(config).await;
    decision.expect(&c, Some(Tier::Shared)).await;

    c.purge(Some(&Set(0..5000, 100).keys())).await.unwrap();
    assert_eq!(uploads.found(&c).await, 5000);
    for foreign in ["other", "subtarget:99:{00}00"] {
        assert_eq!(valkey.run(&format!("SET {foreign} kept")), "OK");
    }
    c.purge(None).await.unwrap();
    uploads.expect(&c, None).await;
    until_keys(valkey, 2).await;
    assert_eq!(a.stats().shared_errors + c.stats().shared_errors, 0);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn replicas_share_through_one_server() {
    check_sharing(Valkey::new(1, Security::Open).await).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn replicas_share_over_tls_with_a_password() {
    check_sharing(Valkey::new(1, Security::TlsAndPassword).await).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn replicas_share_over_mutual_tls() {
    check_sharing(Valkey::new(1, Security::MutualTls).await).await;
    check_sharing(Valkey::new(3, Security::MutualTls).await).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_documented_acl_is_enough() {
    let docs = include_str!("../../../../docs/operations.md");
    let acl = docs
        .lines()
        .map(str::trim)
        .find(|line| line.starts_with("ACL SETUSER"));
    for nodes in [1, 3] {
        let valkey = Valkey::new(nodes, Security::Open).await;
        valkey.run_everywhere(acl.unwrap());
        let config = SharedConfig {
            password: Some("PASSWORD".into()),
            ..shared_config(format!("redis://subtarget@{}", valkey.address()))
        };
        check_sharing_as(&valkey, &config).await;
        assert_eq!(valkey.run_everywhere("ACL LOG").trim(), "");
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn replicas_share_through_a_cluster() {
    check_sharing(Valkey::new(3, Security::Open).await).await;
    check_sharing(Valkey::new(3, Security::TlsAndPassword).await).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_wrong_password_or_an_untrusted_certificate_leaves_valkey_down() {
    let valkey = Valkey::new(1, Security::TlsAndPassword).await;
    for config in [
        SharedConfig {
            password: None,
            ..settings(&valkey)
        },
        SharedConfig {
            password: Some("wrong".into()),
            ..settings(&valkey)
        },
        SharedConfig {
            ca_file: None,
            ..settings(&valkey)
        },
    ] {
        let scratch = Scratch::sharing(&config);
        let cache = scratch.open().await;
        eventually("an attempt fails", async || cache.stats().shared_errors > 0).await;
        assert_eq!(cache.stats().shared, SharedState::Down);
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn replicas_rejoin_and_publish_what_they_use() {
    for nodes in [1, 3] {
        let mut valkey = Valkey::new(nodes, Security::Open).await;
        let (cache, _scratch) = replica(&settings(&valkey)).await;
        assert!(Set(0..100, 100).put(&cache).await);

        valkey.stop();
        assert!(!Set(100..200, 100).put(&cache).await);
        assert_eq!(cache.stats().shared, SharedState::Down);
        assert_eq!(Set(0..300, 100).found(&cache).await, 200);

        valkey.restart().await;
        until_state(&cache, SharedState::Up).await;
        let used = Set(50..150, 100);
        used.expect(&cache, Some(Tier::Memory)).await;
        until_keys(&valkey, 100).await;
        used.expect(&replica(&settings(&valkey)).await.0, Some(Tier::Shared))
            .await;
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_stalled_server_costs_one_timeout() {
    let valkey = Valkey::new(1, Security::Open).await;
    let config = SharedConfig {
        timeout: Duration::from_millis(300),
        ..settings(&valkey)
    };
    let (cache, _scratch) = replica(&config).await;
    assert_eq!(valkey.run("CLIENT PAUSE 3000 ALL"), "OK");
    for _ in 0..20 {
        Set(0..10, 100).expect(&cache, None).await;
    }
    assert_eq!(
        (cache.stats().shared, cache.stats().shared_errors),
        (SharedState::Down, 1)
    );
    until_state(&cache, SharedState::Up).await;
    assert!(Set(0..10, 100).put(&cache).await);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_server_out_of_memory_is_still_read() {
    let valkey = Valkey::new(1, Security::Open).await;
    let ((a, _a), (b, _b)) = (
        replica(&settings(&valkey)).await,
        replica(&settings(&valkey)).await,
    );
    assert!(Set(0..10, 100).put(&a).await);
    assert_eq!(valkey.run("CONFIG SET maxmemory 1"), "OK");
    assert!(!Set(10..20, 100).put(&b).await);
    Set(0..10, 100).expect(&b, Some(Tier::Shared)).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn only_entries_in_use_outlive_their_expiry() {
    let valkey = Valkey::new(1, Security::Open).await;
    let config = SharedConfig {
        expiry: Duration::from_secs(2),
        ..settings(&valkey)
    };
    let (cache, _scratch) = replica(&config).await;
    assert!(Set(0..30, 100).put(&cache).await);
    eventually("the unused ones expire", async || {
        Set(0..10, 100).expect(&cache, Some(Tier::Memory)).await;
        valkey.keys_by_node() == [10]
    })
    .await;
    assert!(valkey.run("INFO stats").contains("expired_keys:20\r"));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_value_under_another_key_is_a_miss() {
    let valkey = Valkey::new(1, Security::Open).await;
    let ((a, _a), (b, _b)) = (
        replica(&settings(&valkey)).await,
        replica(&settings(&valkey)).await,
    );
    assert!(Set(0..2, 100).put(&a).await);
    let both = valkey.run("KEYS *").replace('\n', " ");
    assert_eq!(valkey.run(&format!("COPY {both} REPLACE")), "1");
    assert_eq!(Set(0..2, 100).found(&b).await, 1);
    assert_eq!(b.stats().damaged_values, 1);
    assert_eq!(Set(0..2, 100).known(&b).await, 1);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_batch_is_sent_whole_before_any_reply() {
    for nodes in [1, 3] {
        let valkey = Valkey::new(nodes, Security::Open).await;
        let (cache, _scratch) = replica(&settings(&valkey)).await;
        valkey.run_everywhere("CLIENT PAUSE 60000 WRITE");
        let put = tokio::spawn(async move { Set(0..2000, 1000).put(&cache).await });
        eventually("the servers hold it all", async || {
            let clients = valkey.run_everywhere("CLIENT LIST");
            let buffered = clients
                .split(' ')
                .filter_map(|field| field.strip_prefix("qbuf=")?.parse::<usize>().ok());
            buffered.sum::<usize>() > 2_000_000
        })
        .await;
        valkey.run_everywhere("CLIENT UNPAUSE");
        assert!(put.await.unwrap());
    }
}

/// One call of 200,000 keys would keep Valkey from answering pings.
#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_very_large_batch_is_split_into_calls() {
    let valkey = Valkey::new(1, Security::Open).await;
    let (a, _a) = replica(&settings(&valkey)).await;
    let (b, _b) = replica(&settings(&valkey)).await;
    let set = Set(0..16_385, 8);
    assert!(set.put(&a).await);
    set.expect(&b, Some(Tier::Shared)).await;
    // One for each slot, and one for the last key.
    assert!(
        valkey
            .run("INFO commandstats")
            .contains("cmdstat_mget:calls=257,")
    );
}
