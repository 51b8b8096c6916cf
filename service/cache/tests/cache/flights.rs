//! One computation for concurrent callers.

use std::{future::pending, sync::Arc};

use subtarget_cache::{Cache, Reach, Tier};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::support::{Blob, MIB, Scratch, key};

type Outcome = Result<u8, &'static str>;
type Call = JoinHandle<Result<(u8, Option<Tier>), &'static str>>;

fn call(cache: &Cache, compute: impl Future<Output = Outcome> + Send + 'static) -> Call {
    let cache = cache.clone();
    tokio::spawn(async move {
        let compute = async { compute.await.map(|byte| Blob(vec![byte])) };
        let (value, tier): (Arc<Blob>, _) =
            cache.get_or_compute(key(0), Reach::Shared, compute).await?;
        Ok((value.0[0], tier))
    })
}

/// A caller that is computing, the way to end it, and three callers behind it that would compute 2.
async fn leader_and_waiters(cache: &Cache) -> (Call, oneshot::Sender<Outcome>, Vec<Call>) {
    let (started, has_started) = oneshot::channel();
    let (finish, outcome) = oneshot::channel();
    let leader = call(cache, async {
        started.send(()).unwrap();
        outcome.await.unwrap()
    });
    has_started.await.unwrap();
    let waiters = (0..3).map(|_| call(cache, async { Ok(2) })).collect();
    tokio::task::yield_now().await;
    (leader, finish, waiters)
}

async fn results(calls: Vec<Call>) -> Vec<(u8, Option<Tier>)> {
    let results = futures_util::future::join_all(calls).await;
    let mut results: Vec<_> = results
        .into_iter()
        .map(|result| result.unwrap().unwrap())
        .collect();
    results.sort();
    results
}

const ONE_WAITER_COMPUTED: [(u8, Option<Tier>); 3] =
    [(2, None), (2, Some(Tier::Memory)), (2, Some(Tier::Memory))];

#[tokio::test]
async fn waiters_get_the_leaders_value_even_if_memory_cannot_hold_it() {
    let scratch = Scratch::limited(64 * MIB, 0);
    let cache = scratch.open().await;
    let (leader, finish, waiters) = leader_and_waiters(&cache).await;
    finish.send(Ok(1)).unwrap();
    assert_eq!(leader.await.unwrap(), Ok((1, None)));
    assert_eq!(results(waiters).await, [(1, Some(Tier::Memory)); 3]);

    let cache = scratch.reopen(cache).await;
    assert_eq!(
        call(&cache, pending()).await.unwrap(),
        Ok((1, Some(Tier::Disk)))
    );
}

#[tokio::test]
async fn a_waiter_takes_over_from_a_leader_that_fails() {
    let scratch = Scratch::new();
    let (leader, finish, waiters) = leader_and_waiters(&scratch.open().await).await;
    finish.send(Err("no files")).unwrap();
    assert_eq!(leader.await.unwrap(), Err("no files"));
    assert_eq!(results(waiters).await, ONE_WAITER_COMPUTED);
}

#[tokio::test]
async fn a_waiter_takes_over_from_a_leader_that_is_cancelled() {
    let scratch = Scratch::new();
    let (leader, _finish, waiters) = leader_and_waiters(&scratch.open().await).await;
    leader.abort();
    assert_eq!(results(waiters).await, ONE_WAITER_COMPUTED);
}

#[tokio::test]
async fn a_waiter_takes_over_from_a_leader_that_panics() {
    let scratch = Scratch::new();
    let (leader, finish, waiters) = leader_and_waiters(&scratch.open().await).await;
    drop(finish);
    assert!(leader.await.unwrap_err().is_panic());
    assert_eq!(results(waiters).await, ONE_WAITER_COMPUTED);
}

#[tokio::test]
async fn a_cancelled_waiter_disturbs_nobody() {
    let scratch = Scratch::new();
    let (_leader, finish, mut waiters) = leader_and_waiters(&scratch.open().await).await;
    waiters.remove(0).abort();
    finish.send(Ok(1)).unwrap();
    assert_eq!(results(waiters).await, [(1, Some(Tier::Memory)); 2]);
}
