//! Damaged stores open, never give a wrong value, and go on working.

use std::{env, fs};

use subtarget_cache::Tier;
use subtarget_testkit::{copy_dir, damage, eventually};

use crate::support::{MIB, Scratch, Set, real_size};

const SHORT: Set = Set(1000..1800, 240);
const LONG: Set = Set(200..400, 1000);
const LATER: Set = Set(400..420, 1000);

/// `DAMAGE_SEEDS` sets how many stores are tried.
#[tokio::test]
async fn every_loss_is_reported_and_the_store_goes_on() {
    let sound = Scratch::new();
    // The second run leaves a snapshot, and a log that goes on after it.
    sound.fill(&[SHORT]).await;
    sound.fill(&[LONG]).await;
    let mut set_aside = 0;
    for seed in 0..env::var("DAMAGE_SEEDS").map_or(24, |count| count.parse().unwrap()) {
        let scratch = Scratch::new();
        copy_dir(sound.dir(), scratch.dir());
        let mut rng = fastrand::Rng::with_seed(seed);
        let done: Vec<_> = (0..rng.u8(1..4))
            .map(|_| damage(&mut rng, scratch.dir()))
            .collect();
        println!("seed {seed}: {done:?}");
        // Only the tally can tell that a log's end is missing.
        let may_go_unseen = done.len() > 1 && done.iter().any(|what| what.ends_with("tally"));

        let cache = scratch.open().await;
        let found = SHORT.found(&cache).await + LONG.found(&cache).await;
        cache.close().await;
        let stats = cache.stats();
        assert!(
            stats.damaged_generations == 1
                || found as u64 + stats.damaged_values == 1000
                || may_go_unseen,
            "{found} found: {stats:?}"
        );
        assert_eq!(
            scratch.dir().join("damaged").exists(),
            stats.damaged_generations == 1
        );
        set_aside += stats.damaged_generations;

        scratch.fill(&[LATER]).await;
        LATER.expect(&scratch.open().await, Some(Tier::Disk)).await;
    }
    assert!(set_aside > 0);
}

#[tokio::test]
async fn a_damaged_value_is_a_miss_until_it_is_stored_again() {
    let scratch = Scratch::new();
    scratch.fill(&[LONG]).await;
    let values = scratch.dir().join("generation-1/values");
    let mut bytes = fs::read(&values).unwrap();
    bytes[0] ^= 1;
    fs::write(values, bytes).unwrap();

    let cache = scratch.open().await;
    assert_eq!(LONG.found(&cache).await, 199);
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
async fn damage_while_running_is_set_aside_and_entries_in_use_are_written_again() {
    let scratch = Scratch::new();
    scratch.fill(&[LONG, LATER]).await;
    let cache = scratch.open().await;
    LATER.expect(&cache, Some(Tier::Disk)).await;
    fs::write(scratch.dir().join("generation-1/values"), "").unwrap();

    LONG.expect(&cache, None).await;
    eventually("it is set aside", async || {
        cache.stats().damaged_generations == 1
    })
    .await;
    LATER.expect(&cache, Some(Tier::Memory)).await;
    LATER
        .expect(&scratch.reopen(cache).await, Some(Tier::Disk))
        .await;
}

#[tokio::test]
async fn a_damaged_generation_gives_way_to_the_disk_limit() {
    let scratch = Scratch::limited(8 * MIB, 8 * MIB);
    scratch.fill(&[Set(0..30, 100_000)]).await;
    fs::remove_file(scratch.dir().join("generation-1/db")).unwrap();
    scratch.fill(&[Set(30..40, 100_000)]).await;
    assert!(scratch.dir().join("damaged").exists());
    scratch.fill(&[Set(40..95, 100_000)]).await;
    assert!(!scratch.dir().join("damaged").exists());
    assert!(real_size(scratch.dir()) <= 8 * MIB);
}

#[tokio::test]
async fn leftovers_of_a_crash_are_no_damage() {
    let scratch = Scratch::new();
    scratch.fill(&[LONG]).await;
    fs::write(
        scratch
            .dir()
            .join("generation-1/snap.0000000000FFFFFF.generating"),
        "half",
    )
    .unwrap();
    fs::create_dir_all(scratch.dir().join("trash/blobs")).unwrap();
    LONG.expect(&scratch.open().await, Some(Tier::Disk)).await;
    assert!(!scratch.dir().join("trash").exists());
}
