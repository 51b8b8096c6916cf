//! A store that is killed, damaged or out of room.

use std::time::Duration;

use subtarget_client::v1::cache_info::Tier;
use subtarget_client::{Client, Error};
use subtarget_testkit::{Tmpfs, copy_dir, damage, eventually};

use crate::replica::Home;
use crate::work::{Have, expect_known, merge, missing, try_merge, upload};

const ROUNDS: u64 = 20;
/// With a pause after each, this many writes take at least a second. Unlike a clock, they slow
/// down with the machine.
const WRITES_A_SECOND: u64 = 10;
const PAUSE: Duration = Duration::from_millis(1000 / WRITES_A_SECOND);
/// Files for writes that nothing waits for begin here.
const BACKGROUND: u64 = 1 << 32;

/// Writes until the server dies.
async fn keep_writing(client: &Client, first: u64) {
    for file in first.. {
        match try_merge(client, file..file + 1, Have::Contents).await {
            Ok(_) => tokio::time::sleep(PAUSE / 10).await,
            Err(Error::Unreachable { .. }) => return,
            Err(error) => panic!("{error}"),
        }
    }
}

#[tokio::test]
#[ignore = "takes half a minute, and needs /dev/shm"]
async fn whatever_is_older_than_a_second_survives_kill_9() {
    // Other programs' use of a disk could hold up a commit for any length of time.
    let home = Home::under("/dev/shm");
    let mut rng = fastrand::Rng::with_seed(9);
    let (mut durable, mut next) = (Vec::new(), 0);
    let mut replica = home.serve("").await;
    for round in 1..=ROUNDS {
        let client = replica.client();
        let written = next..next + WRITES_A_SECOND + rng.u64(0..3);
        let write_and_kill = async {
            for file in written.clone() {
                merge(&client, file..file + 1, Have::Contents).await;
                tokio::time::sleep(PAUSE).await;
            }
            drop(replica);
        };
        tokio::join!(write_and_kill, keep_writing(&client, round * BACKGROUND));

        replica = home.serve("").await;
        let client = replica.client();
        durable.extend(written.start..=written.end - WRITES_A_SECOND);
        for &file in &durable {
            assert_eq!(
                merge(&client, file..file + 1, Have::Digests).await,
                Tier::Disk,
                "round {round}, file {file}"
            );
        }
        expect_known(&client, durable.clone()).await;
        // Younger files may be lost, but not wrong.
        missing(&client, written.clone()).await;
        let stats = replica.stats().await;
        assert_eq!(
            (stats.damaged_generations, stats.damaged_values),
            (0, 0),
            "round {round}"
        );
        next = written.end;
    }
}

#[tokio::test]
#[ignore = "takes a quarter of a minute"]
async fn a_damaged_store_is_reported_and_never_believed() {
    let links = || (0..10).map(|link| link * 4..link * 4 + 4);
    let sound = Home::new();
    // The second run leaves a snapshot, and a log that goes on after it.
    for run in [0, 5] {
        let replica = sound.serve("").await;
        for files in links().skip(run).take(5) {
            merge(&replica.client(), files, Have::Contents).await;
        }
        replica.stop().await;
    }

    let mut reported = 0;
    for seed in 0..ROUNDS {
        let home = Home::new();
        copy_dir(&sound.store(), &home.store());
        let harm = damage(&mut fastrand::Rng::with_seed(seed), &home.store());
        println!("seed {seed}: {harm}");
        let replica = home.serve("").await;
        let client = replica.client();
        let mut lost = missing(&client, 0..40).await.len();
        for files in links() {
            lost += usize::from(merge(&client, files, Have::Contents).await != Tier::Disk);
        }

        let stats = replica.stats().await;
        // Removing or emptying a generation's file is a way to evict it.
        let is_eviction = harm.starts_with("remove") || harm.starts_with("truncate 0..");
        assert!(
            lost == 0 || is_eviction || stats.damaged_generations + stats.damaged_values > 0,
            "{lost} lost silently"
        );
        subtarget_testkit::eventually("each damage is logged", async || {
            replica.events("is damaged").len() as u64 == stats.damaged_generations
        })
        .await;
        reported += stats.damaged_generations;

        merge(&client, 40..44, Have::Contents).await;
        replica.stop().await;
        let healed = home.serve("").await;
        assert_eq!(
            merge(&healed.client(), 40..44, Have::Digests).await,
            Tier::Disk
        );
    }
    assert!(reported > 0);
}

#[tokio::test]
#[ignore = "needs the right to mount a tmpfs"]
async fn a_full_disk_is_ridden_out_in_memory() {
    let home = Home::new();
    let volume = Tmpfs::mount(&home.store(), 32 << 20);
    let replica = home.serve("").await;
    upload(&replica.client(), 0..10).await;
    replica.stop().await;

    let replica = home.serve("").await;
    let client = replica.client();
    let ballast = volume.fill();
    upload(&client, 10..110).await;
    eventually("it notices", async || !replica.stats().await.disk_writable).await;
    replica.until_logged("the store cannot write").await;
    assert!(client.health().await.unwrap());
    assert_eq!(
        merge(&client, 110..120, Have::Contents).await,
        Tier::Unspecified
    );
    assert_eq!(merge(&client, 110..120, Have::Digests).await, Tier::Memory);
    expect_known(&client, 10..120).await;

    drop(ballast);
    eventually("it recovers", async || replica.stats().await.disk_writable).await;
    // Use is what brings an entry of the outage to the disk.
    expect_known(&client, 10..120).await;
    upload(&client, 120..130).await;
    replica.stop().await;
    expect_known(&home.serve("").await.client(), 0..130).await;
}
