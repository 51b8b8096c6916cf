//! Storing, finding, purging and reopening.

use std::{fs, sync::Arc};

use futures_util::FutureExt;
use subtarget_cache::{Entry, Reach, SharedState, Size, Tier, Value};
use subtarget_testkit::files;

use crate::support::{Blob, MIB, Scratch, Set, key, real_size};

#[tokio::test]
async fn values_of_every_length_come_from_memory_then_from_disk() {
    let lengths = [0, 1, 239, 240, 241, 5000, 300_000];
    let sets: Vec<_> = (0..)
        .zip(lengths)
        .map(|(i, len)| Set(i * 10..i * 10 + 10, len))
        .collect();
    let scratch = Scratch::new();
    let cache = scratch.open().await;
    for set in &sets {
        set.expect(&cache, None).await;
        assert!(!set.put(&cache).await, "nothing is shared without Valkey");
        set.expect(&cache, Some(Tier::Memory)).await;
    }
    let stats = cache.stats();
    assert_eq!(
        (stats.misses, stats.memory_hits, stats.memory_entries),
        (70, 70, 70)
    );

    let cache = scratch.reopen(cache).await;
    for set in &sets {
        set.expect(&cache, Some(Tier::Disk)).await;
        set.expect(&cache, Some(Tier::Memory)).await;
    }
    let stats = cache.stats();
    assert_eq!(
        (stats.misses, stats.disk_hits, stats.memory_hits),
        (0, 70, 70)
    );
    assert_eq!(
        (stats.disk_writable, stats.shared),
        (true, SharedState::Off)
    );
    assert!(stats.disk_bytes >= 3_000_000);
}

#[tokio::test]
async fn results_keep_the_order_of_their_keys() {
    let scratch = Scratch::new();
    scratch.fill(&[Set(1..3, 8)]).await;
    let cache = scratch.open().await;
    assert!(cache.peek::<Blob>(&key(2)).is_none());
    Set(2..3, 8).expect(&cache, Some(Tier::Disk)).await;
    let tiers = Set(0..4, 8).tiers(&cache, Reach::Local).await;
    assert_eq!(tiers, [None, Some(Tier::Disk), Some(Tier::Memory), None]);
}

#[tokio::test]
async fn memory_hits_do_not_yield() {
    let (scratch, set) = (Scratch::new(), Set(0..1000, 8));
    let cache = scratch.open().await;
    set.put(&cache).await;
    assert_eq!(set.found(&cache).now_or_never(), Some(1000));
}

#[tokio::test]
async fn writes_are_readable_at_once_without_any_memory_tier() {
    let scratch = Scratch::limited(64 * MIB, 0);
    let cache = scratch.open().await;
    for round in 0..20 {
        let set = Set(round * 50..round * 50 + 50, 500);
        set.put(&cache).await;
        set.expect(&cache, Some(Tier::Disk)).await;
    }
    assert_eq!(cache.stats().dropped_writes, 0);
}

struct Fussy;

impl Value for Fussy {
    fn encode(&self) -> Vec<u8> {
        panic!("cannot encode")
    }

    fn decode(_: &[u8]) -> Option<Fussy> {
        None
    }

    fn weight(&self) -> usize {
        0
    }
}

#[tokio::test]
async fn values_that_do_not_encode_or_decode_are_misses() {
    let scratch = Scratch::new();
    let cache = scratch.open().await;
    cache
        .put_many(vec![Entry::new(key(0), Arc::new(Fussy))])
        .await;
    Set(1..2, 8).put(&cache).await;

    let cache = scratch.reopen(cache).await;
    let hits = cache
        .get_many::<Fussy>(&[key(0), key(1)], Reach::Local)
        .await;
    assert!(hits.iter().all(Option::is_none));
    assert_eq!(cache.stats().damaged_values, 1);
}

#[tokio::test]
async fn purged_keys_are_gone_from_memory_queue_and_disk() {
    let scratch = Scratch::new();
    scratch.fill(&[Set(0..100, 500)]).await;
    let mut cache = scratch.open().await;
    Set(100..1000, 500).put(&cache).await;
    let purged = Set(50..950, 500);
    cache.purge(Some(&purged.keys())).await.unwrap();
    for _ in 0..2 {
        purged.expect(&cache, None).await;
        assert_eq!(Set(0..1000, 500).found(&cache).await, 100);
        cache = scratch.reopen(cache).await;
    }
}

#[tokio::test]
async fn purging_everything_frees_the_disk_and_leaves_a_working_cache() {
    let scratch = Scratch::new();
    scratch.fill(&[Set(0..100, 500)]).await;
    let cache = scratch.open().await;
    Set(100..1000, 500).put(&cache).await;
    cache.purge(None).await.unwrap();
    Set(0..1000, 500).expect(&cache, None).await;
    assert!(real_size(scratch.dir()) < 200_000);
    assert_eq!(cache.stats().memory_bytes, 0);

    Set(0..10, 500).put(&cache).await;
    let cache = scratch.reopen(cache).await;
    assert_eq!(Set(0..1000, 500).found(&cache).await, 10);
}

#[tokio::test]
async fn a_closed_cache_works_from_memory() {
    let scratch = Scratch::new();
    let cache = scratch.open().await;
    cache.close().await;
    cache.close().await;
    let set = Set(0..5000, 8);
    set.put(&cache).await;
    set.expect(&cache, Some(Tier::Memory)).await;
    assert!(!cache.stats().disk_writable);
    assert!(cache.purge(None).await.is_err());
}

#[tokio::test]
async fn a_second_cache_on_one_directory_is_refused_and_harms_nothing() {
    let (scratch, set) = (Scratch::new(), Set(0..100, 500));
    let cache = scratch.open().await;
    set.put(&cache).await;
    assert!(
        scratch
            .refusal()
            .await
            .contains("in use by another subtarget server")
    );
    let cache = scratch.reopen(cache).await;
    set.expect(&cache, Some(Tier::Disk)).await;
}

#[tokio::test]
async fn a_held_sled_lock_is_not_damage() {
    let (scratch, set) = (Scratch::new(), Set(0..100, 500));
    scratch.fill(std::slice::from_ref(&set)).await;
    let db = fs::File::open(scratch.dir().join("index/db")).unwrap();
    db.lock().unwrap();
    assert!(scratch.refusal().await.contains("in use"));
    db.unlock().unwrap();
    set.expect(&scratch.open().await, Some(Tier::Disk)).await;
}

#[tokio::test]
async fn a_newer_store_is_refused_untouched() {
    let scratch = Scratch::new();
    scratch.fill(&[Set(0..10, 500)]).await;
    let marker = |format| scratch.dir().join(format!("subtarget-format-{format}"));
    fs::rename(marker(subtarget_cache::STORE_FORMAT), marker(99)).unwrap();
    let contents = || {
        Vec::from_iter(
            files(scratch.dir())
                .into_iter()
                .map(|file| (fs::read(&file).unwrap(), file)),
        )
    };
    let before = contents();
    assert!(
        scratch
            .refusal()
            .await
            .contains("format 99, from a newer release")
    );
    assert!(contents() == before);
}

#[tokio::test]
async fn a_useless_disk_limit_is_refused() {
    assert!(
        Scratch::limited(MIB, MIB)
            .refusal()
            .await
            .contains("needs at least 2097152")
    );
}

#[tokio::test]
async fn sizes_are_known_without_loading() {
    let scratch = Scratch::new();
    scratch.fill(&[Set(0..2, 5000)]).await;
    let cache = scratch.open().await;
    Set(1..2, 5000).expect(&cache, Some(Tier::Disk)).await;
    let sizes = cache.sizes(&Set(0..3, 0).keys(), Reach::Shared).await;
    let expected = [Some(Size::Stored(5016)), Some(Size::Decoded(5320)), None];
    assert_eq!(sizes, expected);
    assert_eq!(cache.stats().memory_entries, 1);
}

#[tokio::test]
async fn concurrent_callers_share_one_load_and_outlive_a_cancelled_one() {
    // Long enough that no load ends before the next has begun.
    let (scratch, set) = (Scratch::limited(64 * MIB, 0), Set(0..2000, 5000));
    scratch.fill(std::slice::from_ref(&set)).await;
    let (cache, keys) = (scratch.open().await, set.keys());
    let load = || Box::pin(cache.get_many::<Blob>(&keys, Reach::Local));

    let (first, second) = tokio::join!(load(), load());
    for (first, second) in first.iter().zip(&second) {
        assert!(Arc::ptr_eq(
            &first.as_ref().unwrap().0,
            &second.as_ref().unwrap().0
        ));
    }

    let (mut cancelled, mut waiting) = (load(), load());
    let _ = (&mut cancelled).now_or_never();
    let early = (&mut waiting).now_or_never();
    drop(cancelled);
    let found = match early {
        Some(found) => found,
        None => waiting.await,
    };
    assert!(found.iter().all(Option::is_some));
}

#[tokio::test]
async fn a_key_that_repeats_is_loaded_once() {
    let scratch = Scratch::new();
    let cache = scratch.open().await;
    Set(0..2, 1000).put(&cache).await;
    let cache = scratch.reopen(cache).await;
    let keys = [1, 0, 7, 1].map(key);
    let found = cache.get_many::<Blob>(&keys, Reach::Local).await;
    let [Some((first, _)), Some((other, _)), None, Some((again, _))] = &found[..] else {
        panic!("the wrong keys were found");
    };
    assert!(Arc::ptr_eq(first, again) && first.0 != other.0);
    assert_eq!(cache.stats().disk_hits, 2);
}
