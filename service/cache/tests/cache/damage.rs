//! Damaged stores open, never give a wrong value, and go on working.

use std::{env, fs};

use subtarget_cache::Tier;
use subtarget_testkit::{copy_dir, damage, eventually};

use crate::support::{MIB, Scratch, Set};

const SHORT: Set = Set(1000..1800, 240);
const LONG: Set = Set(200..400, 1000);
const LATER: Set = Set(400..420, 1000);

/// `DAMAGE_SEEDS` sets how many stores are tried.
#[tokio::test]
async fn every_loss_is_reported_and_the_store_goes_on() {
    let limited = || Scratch::limited(8 * MIB, 0);
    let sound = limited();
    // The second run leaves sled a snapshot, and a log that goes on after it.
    sound.fill(&[SHORT]).await;
    sound.fill(&[LONG]).await;
    let mut reported = 0;
    for seed in 0..env::var("DAMAGE_SEEDS").map_or(24, |count| count.parse().unwrap()) {
        let scratch = limited();
        copy_dir(sound.dir(), scratch.dir());
        let mut rng = fastrand::Rng::with_seed(seed);
        let done: Vec<_> = (0..rng.u8(1..4))
            .map(|_| damage(&mut rng, scratch.dir()))
            .collect();
        println!("seed {seed}: {done:?}");
        let cache = scratch.open().await;
        let found = SHORT.found(&cache).await + LONG.found(&cache).await;
        cache.close().await;
        let stats = cache.stats();
        // Removing or emptying a generation's file is a way to evict it.
        let is_eviction = |what: &String| {
            what.ends_with(".values") && (what.starts_with("remove") || what.contains("te 0.."))
        };
        let is_reported = stats.damaged_generations > 0
            || found as u64 + stats.damaged_values >= 1000
            || done.iter().any(is_eviction);
        assert!(is_reported, "{found} found: {stats:?}");
        reported += stats.damaged_generations;

        if !done.iter().any(|what| what.ends_with(".values")) {
            let cache = scratch.open().await;
            assert_eq!(SHORT.found(&cache).await + LONG.found(&cache).await, 1000);
            cache.close().await;
        }
        scratch.fill(&[LATER]).await;
        LATER.expect(&scratch.open().await, Some(Tier::Disk)).await;
    }
    assert!(reported > 0);
}

#[tokio::test]
async fn a_damaged_value_is_a_miss_until_it_is_stored_again() {
    let scratch = Scratch::new();
    scratch.fill(&[LONG]).await;
    let values = scratch.generation(1);
    let mut bytes = fs::read(&values).unwrap();
    bytes[100] ^= 1;
    fs::write(values, bytes).unwrap();

    let cache = scratch.open().await;
    assert_eq!(LONG.found(&cache).await, 199);
    assert_eq!(LONG.known(&cache).await, 199);
    assert_eq!(
        (
            cache.stats().damaged_values,
            cache.stats().damaged_generations
        ),
        (1, 0)
    );
    Set(200..201, 1000).put(&cache).await;
    LONG.expect(&scratch.reopen(cache).await, Some(Tier::Disk))
        .await;
}

#[tokio::test]
async fn damage_while_running_is_reported_and_entries_in_use_are_written_again() {
    let scratch = Scratch::new();
    scratch.fill(&[LONG, LATER]).await;
    let cache = scratch.open().await;
    LATER.expect(&cache, Some(Tier::Disk)).await;
    let file = fs::File::options().write(true).open(scratch.generation(1));
    file.unwrap().set_len(100).unwrap();

    LONG.expect(&cache, None).await;
    eventually("it is noticed", async || {
        cache.stats().damaged_generations == 1
    })
    .await;
    // A purge waits until the writer has opened the store again.
    cache.purge(Some(&[])).await.unwrap();
    LATER.expect(&cache, Some(Tier::Memory)).await;
    LATER
        .expect(&scratch.reopen(cache).await, Some(Tier::Disk))
        .await;
}

#[tokio::test]
async fn a_lost_index_is_built_again_and_purged_entries_stay_away() {
    let (scratch, all) = (Scratch::limited(8 * MIB, 0), Set(0..1000, 1000));
    scratch.fill(std::slice::from_ref(&all)).await;
    let cache = scratch.open().await;
    cache.purge(Some(&Set(0..10, 0).keys())).await.unwrap();
    cache.close().await;
    fs::remove_dir_all(scratch.dir().join("index")).unwrap();
    assert_eq!(all.found(&scratch.open().await).await, 990);
}

#[tokio::test]
async fn leftovers_of_a_crash_are_no_damage() {
    let scratch = Scratch::new();
    scratch.fill(&[LONG]).await;
    let snapshot = scratch.dir().join("index/snap.0000000000FFFFFF.generating");
    fs::write(snapshot, "half").unwrap();
    let mut bytes = fs::read(scratch.generation(1)).unwrap();
    // A record's header, and a part of its value.
    bytes.extend_from_within(12..100);
    fs::write(scratch.generation(1), bytes).unwrap();
    fs::write(scratch.generation(2), "").unwrap();

    let cache = scratch.open().await;
    LATER.put(&cache).await;
    assert_eq!(cache.stats().damaged_generations, 0);
    let cache = scratch.reopen(cache).await;
    assert_eq!(LONG.found(&cache).await + LATER.found(&cache).await, 220);
}
