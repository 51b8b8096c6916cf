//! The limits hold, and what is in use stays.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use subtarget_cache::{Cache, Tier};
use subtarget_testkit::eventually;

use crate::support::{MIB, Scratch, Set, real_size};

/// Writes half as many bytes of filler as the disk may hold, from number `*next` on.
async fn write_half_a_store(scratch: &Scratch, cache: &Cache, next: &mut u32) {
    let count = (scratch.config.max_disk / 2 / 20_000) as u32;
    Set(*next..*next + count, 20_000).put(cache).await;
    *next += count;
}

async fn check_disk_bound(max_disk: u64, set: Set) {
    let scratch = Scratch::limited(max_disk, 8 * MIB);
    let (stop, stopped) = mpsc::channel::<()>();
    let dir = scratch.dir().to_owned();
    let watcher = thread::spawn(move || {
        let mut peak = 0;
        while stopped.recv_timeout(Duration::from_millis(2)) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(real_size(&dir));
        }
        peak
    });
    let cache = scratch.open().await;
    set.put(&cache).await;
    cache.close().await;
    let stats = cache.stats();
    assert!(
        stats.disk_rotations >= 2 && stats.dropped_writes == 0,
        "{stats:?}"
    );
    assert!(stats.memory_bytes <= 4 * MIB, "{stats:?}");

    let cache = scratch.open().await;
    Set(set.0.end - 2..set.0.end, set.1)
        .expect(&cache, Some(Tier::Disk))
        .await;
    Set(0..1, set.1).expect(&cache, None).await;
    drop(stop);
    let peak = watcher.join().unwrap();
    assert!(
        (max_disk / 4 * 3..=max_disk).contains(&peak),
        "the directory reached {peak} bytes"
    );
}

#[tokio::test]
async fn short_values_stay_within_the_disk_limit() {
    check_disk_bound(2 * MIB, Set(0..12_000, 240)).await;
}

#[tokio::test]
async fn typical_values_stay_within_the_disk_limit() {
    check_disk_bound(4 * MIB, Set(0..5000, 1000)).await;
}

#[tokio::test]
async fn long_values_stay_within_the_disk_limit() {
    check_disk_bound(32 * MIB, Set(0..20, 3_000_000)).await;
}

#[tokio::test]
async fn a_lowered_disk_limit_holds_from_the_start() {
    let mut scratch = Scratch::new();
    scratch.fill(&[Set(0..80, 100_000)]).await;
    scratch.config.max_disk = 4 * MIB;
    let cache = scratch.open().await;
    assert!(real_size(scratch.dir()) <= 4 * MIB);
    assert!(cache.stats().disk_writable);
}

#[tokio::test]
async fn memory_hits_keep_entries_on_disk() {
    let scratch = Scratch::limited(8 * MIB, 64 * MIB);
    let (used, unused, mut filler) = (Set(0..1500, 100), Set(1500..1600, 4000), 2000);
    let cache = scratch.open().await;
    used.put(&cache).await;
    unused.put(&cache).await;
    for _ in 0..6 {
        write_half_a_store(&scratch, &cache, &mut filler).await;
        used.expect(&cache, Some(Tier::Memory)).await;
    }
    let cache = scratch.reopen(cache).await;
    used.expect(&cache, Some(Tier::Disk)).await;
    // A few share a generation with entries that are nearly all in use.
    assert!(unused.found(&cache).await < 33);
}

#[tokio::test]
async fn disk_hits_and_questions_keep_entries_on_disk() {
    let scratch = Scratch::limited(8 * MIB, 0);
    let (read, asked_for) = (Set(0..200, 1000), Set(200..400, 1000));
    let (unused, mut filler) = (Set(400..500, 1000), 2000);
    scratch
        .fill(&[read.clone(), asked_for.clone(), unused.clone()])
        .await;
    let cache = scratch.open().await;
    // Enough for the store's clock to be wound several times.
    for _ in 0..12 {
        write_half_a_store(&scratch, &cache, &mut filler).await;
        read.expect(&cache, Some(Tier::Disk)).await;
        assert_eq!(asked_for.known(&cache).await, 200);
    }
    unused.expect(&cache, None).await;
}

#[tokio::test]
async fn a_value_too_large_for_memory_and_disk_is_there_for_the_next_call() {
    let scratch = Scratch::limited(32 * MIB, 16 * MIB);
    let (huge, small) = (Set(0..1, 20_000_000), Set(1..100, 1000));
    let cache = scratch.open().await;
    huge.put(&cache).await;
    assert_eq!(huge.found(&cache).await, 1);
    eventually("the disk refuses it", async || {
        cache.stats().dropped_writes == 1
    })
    .await;
    small.put(&cache).await;
    assert_eq!(huge.found(&cache).await, 1);
    assert!(cache.stats().disk_writable);

    cache.purge(Some(&huge.keys())).await.unwrap();
    huge.expect(&cache, None).await;
    small
        .expect(&scratch.reopen(cache).await, Some(Tier::Disk))
        .await;
}

#[tokio::test]
async fn the_memory_tier_takes_a_large_value() {
    let (scratch, large) = (Scratch::limited(2 * MIB, 256 * MIB), Set(0..1, 20_000_000));
    let cache = scratch.open().await;
    large.put(&cache).await;
    large.expect(&cache, Some(Tier::Memory)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn callers_racing_with_rotations_and_purges_get_right_values() {
    let scratch = Scratch::limited(2 * MIB, MIB);
    let cache = scratch.open().await;
    let caller = |seed| {
        let (cache, mut rng) = (cache.clone(), fastrand::Rng::with_seed(seed));
        tokio::spawn(async move {
            let mut found = 0;
            for _ in 0..100 {
                let first = rng.u32(..1500);
                let set = Set(first..first + 10, 4000);
                match rng.u8(..10) {
                    0 => cache.purge(Some(&set.keys())).await.unwrap(),
                    1..5 => drop(set.put(&cache).await),
                    _ => found += set.found(&cache).await,
                }
            }
            found
        })
    };
    for found in futures_util::future::join_all((0..4).map(caller)).await {
        assert!(found.unwrap() > 0);
    }
    let stats = cache.stats();
    assert!(stats.disk_rotations > 2, "{stats:?}");
    assert_eq!(
        (
            stats.damaged_generations,
            stats.damaged_values,
            stats.dropped_writes
        ),
        (0, 0, 0)
    );
}
