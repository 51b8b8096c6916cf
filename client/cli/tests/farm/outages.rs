//! Workers ride out the loss of a replica or of Valkey.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use subtarget_client::Client;
use subtarget_client::v1::get_stats_response::SharedCache;
use subtarget_testkit::{Port, Security, Valkey, eventually};
use tokio::task::{JoinSet, LocalSet};

use crate::replica::{Home, Replica};
use crate::work::{Have, expect_known, merge, missing, upload};

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_upload_is_not_shared_while_valkey_is_down() {
    let mut valkey = Valkey::new(1, Security::Open).await;
    let (a, b) = (
        Home::new().join(&valkey, "").await,
        Home::new().join(&valkey, "").await,
    );
    let worker = Client::builder([a.address(), b.address()]).build().unwrap();
    assert!(upload(&worker, 0..3).await);

    valkey.stop();
    assert!(!upload(&worker, 3..6).await);
    assert_eq!(a.stats().await.shared_cache(), SharedCache::Down);
    assert!(a.client().health().await.unwrap());
    merge(&worker, 0..6, Have::Digests).await;
    assert_eq!(missing(&b.client(), 3..6).await, [3, 4, 5]);

    valkey.restart().await;
    for replica in [&a, &b] {
        replica.until_shared_cache(SharedCache::Up).await;
    }
    assert!(upload(&worker, 6..9).await);
    expect_known(&worker, 0..9).await;
    eventually("what is in use is shared again", async || {
        missing(&b.client(), 0..9).await.is_empty()
    })
    .await;
}

/// Workers that merge overlapping files, old and new, each beginning at another replica.
struct Load {
    workers: JoinSet<()>,
    answers: Vec<Arc<AtomicU64>>,
    is_over: Arc<AtomicBool>,
}

impl Load {
    const WORKERS: usize = 6;
    const ANSWERS_A_PHASE: u64 = 15;

    fn start(replicas: &[Replica]) -> Self {
        let mut load = Self {
            workers: JoinSet::new(),
            answers: Vec::new(),
            is_over: Arc::default(),
        };
        let mut endpoints: Vec<_> = replicas.iter().map(Replica::address).collect();
        for seed in 0..Self::WORKERS {
            endpoints.rotate_left(1);
            let client = Client::builder(endpoints.clone()).build().unwrap();
            let (answers, is_over) = (Arc::<AtomicU64>::default(), load.is_over.clone());
            load.answers.push(answers.clone());
            load.workers.spawn_local(async move {
                let mut rng = fastrand::Rng::with_seed(seed as u64);
                while !is_over.load(Relaxed) {
                    let first = answers.load(Relaxed) * 4 + rng.u64(..16);
                    merge(&client, first..first + rng.u64(2..5), Have::Contents).await;
                    answers.fetch_add(1, Relaxed);
                }
            });
        }
        load
    }

    /// Waits until every worker has had more answers.
    async fn goes_on(&mut self) {
        let goals: Vec<_> = self
            .answers
            .iter()
            .map(|answers| answers.load(Relaxed) + Self::ANSWERS_A_PHASE)
            .collect();
        eventually("every worker gets answers", async || {
            assert!(self.workers.try_join_next().is_none(), "a worker failed");
            self.answers
                .iter()
                .zip(&goals)
                .all(|(answers, goal)| answers.load(Relaxed) >= *goal)
        })
        .await;
    }

    async fn finish(self) {
        self.is_over.store(true, Relaxed);
        self.workers.join_all().await;
    }
}

async fn check_under_load(mut valkey: Valkey) {
    let ports = [(); 3].map(|()| Port::reserve());
    let listen = |at: usize| format!("--listen 127.0.0.1:{}", ports[at]);
    let mut replicas = Vec::new();
    for at in 0..3 {
        replicas.push(Home::new().join(&valkey, &listen(at)).await);
    }
    let mut load = Load::start(&replicas);
    load.goes_on().await;

    let killed = replicas.remove(0).home.clone();
    load.goes_on().await;

    valkey.stop();
    load.goes_on().await;
    for replica in &replicas {
        replica.until_shared_cache(SharedCache::Down).await;
    }

    valkey.restart().await;
    for replica in &replicas {
        replica.until_shared_cache(SharedCache::Up).await;
    }
    replicas.push(killed.join(&valkey, &listen(0)).await);
    load.goes_on().await;

    // As in an upgrade.
    replicas.remove(0).stop().await;
    load.goes_on().await;
    load.finish().await;

    let unseen = 1 << 32..(1 << 32) + 10;
    assert!(upload(&replicas[0].client(), unseen.clone()).await);
    expect_known(&replicas[1].client(), unseen).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn no_call_fails_as_a_replica_and_valkey_go_and_return() {
    LocalSet::new()
        .run_until(check_under_load(Valkey::new(1, Security::Open).await))
        .await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn no_call_fails_as_a_replica_and_a_cluster_go_and_return() {
    LocalSet::new()
        .run_until(check_under_load(Valkey::new(3, Security::Open).await))
        .await;
}
