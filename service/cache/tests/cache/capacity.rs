//! The disk bounds the store, and reading costs it nothing.

use subtarget_cache::{Reach, Tier};

use crate::support::{MIB, Scratch, Set, real_size};

#[tokio::test]
async fn values_fill_most_of_the_disk_before_any_is_forgotten() {
    // The lengths are like those of a real object's records.
    let lengths = [32, 60, 100, 200, 300, 1500, 8000];
    let scratch = Scratch::limited(16 * MIB, 0);
    let files = (scratch.config.max_disk / 100 * 85 / lengths.iter().sum::<u64>()) as u32;
    let set = |(kind, len): (u32, u64)| Set(kind * files..(kind + 1) * files, len as usize);
    let sets: Vec<_> = (0..).zip(lengths).map(set).collect();
    scratch.fill(&sets).await;
    let cache = scratch.open().await;
    for set in sets {
        set.expect(&cache, Some(Tier::Disk)).await;
    }
}

#[tokio::test]
#[ignore = "takes a quarter of a minute without optimisation"]
async fn a_little_memory_indexes_many_entries_and_bounds_their_number() {
    let scratch = Scratch::limited(1 << 30, 2 * MIB);
    scratch.fill(&[Set(0..68_000, 0)]).await;
    let cache = scratch.open().await;
    Set(0..1000, 0).expect(&cache, None).await;
    Set(5000..6000, 0).expect(&cache, Some(Tier::Disk)).await;
}

#[tokio::test]
async fn reading_a_full_store_writes_nothing_and_protects_what_was_read() {
    let scratch = Scratch::limited(8 * MIB, 0);
    scratch.fill(&[Set(0..3000, 4000)]).await;
    let cache = scratch.open().await;
    let all = Set(0..3000, 4000);
    let held = all.known(&cache).await;
    let bytes = real_size(scratch.dir());
    let tiers = all.tiers(&cache, Reach::Shared).await;
    assert_eq!(tiers.iter().flatten().count(), held);
    // An entry that is written as an epoch ends is renewed, and may outlast its neighbours.
    let first = tiers.iter().rposition(Option::is_none).unwrap() as u32 + 1;
    let (oldest, rest) = (Set(first..first + 500, 4000), Set(first + 500..3000, 4000));
    oldest.expect(&cache, Some(Tier::Disk)).await;
    assert_eq!(
        (real_size(scratch.dir()), cache.stats().disk_rotations),
        (bytes, 0)
    );

    // The order of uses outlasts a restart.
    let cache = scratch.reopen(cache).await;
    Set(3000..3500, 4000).put(&cache).await;
    let cache = scratch.reopen(cache).await;
    oldest.expect(&cache, Some(Tier::Disk)).await;
    assert!(rest.found(&cache).await < rest.0.len());
}

#[tokio::test]
async fn a_value_that_is_stored_again_takes_no_more_room() {
    let (scratch, set) = (Scratch::limited(8 * MIB, 0), Set(0..100, 10_000));
    for _ in 0..3 {
        scratch.fill(std::slice::from_ref(&set)).await;
    }
    assert!(real_size(scratch.dir()) < 2 * MIB);
}
