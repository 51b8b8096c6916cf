//! A killed process, a full disk, and a Valkey that is absent or silent.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use subtarget_cache::{Cache, Config, SharedConfig, SharedState, Tier};
use subtarget_testkit::{Tmpfs, eventually};

use crate::support::{MIB, Scratch, Set, shared_config};

const VICTIM_DIR: &str = "VICTIM_DIR";
const DURABLE: Set = Set(0..200, 1000);

/// Stores [`DURABLE`], says so, and writes on until it is killed.
async fn be_the_victim(data_dir: PathBuf) {
    let config = Config {
        data_dir,
        max_disk: 64 * MIB,
        max_memory: 64 * MIB,
        shared: None,
    };
    let cache = Cache::open(config).await.unwrap();
    DURABLE.put(&cache).await;
    println!("stored");
    for first in (200..50_000).step_by(20) {
        Set(first..first + 20, 1000).put(&cache).await;
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[tokio::test]
async fn writes_are_committed_unasked_and_survive_kill_9() {
    if let Some(dir) = env::var_os(VICTIM_DIR) {
        return be_the_victim(dir.into()).await;
    }
    let scratch = Scratch::new();
    let mut victim = Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            "outages::writes_are_committed_unasked_and_survive_kill_9",
            "--nocapture",
        ])
        .env(VICTIM_DIR, scratch.dir())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("stored")));
    // The commit is awaited, not timed, so that a busy machine cannot fail the test.
    let file = scratch.generation(1);
    let committed = || Some(u64::from_le_bytes(*fs::read(&file).ok()?.first_chunk()?));
    eventually("it commits by itself", async || {
        committed() >= Some(208_000)
    })
    .await;
    victim.kill().unwrap();
    victim.wait().unwrap();

    let cache = scratch.open().await;
    DURABLE.expect(&cache, Some(Tier::Disk)).await;
    assert_eq!(cache.stats().damaged_generations, 0);
}

#[tokio::test]
#[ignore = "needs the right to mount a tmpfs"]
async fn a_full_disk_is_ridden_out() {
    #[derive(PartialEq)]
    enum Filled {
        BeforeStart,
        WhileIdle,
        BetweenWrites,
    }
    for filled in [
        Filled::BeforeStart,
        Filled::WhileIdle,
        Filled::BetweenWrites,
    ] {
        let scratch = Scratch::new();
        let volume = Tmpfs::mount(scratch.dir(), 8 * MIB);
        let (before, during, after) = (
            Set(0..200, 1000),
            Set(200..1200, 100),
            Set(1200..1400, 1000),
        );
        scratch.fill(std::slice::from_ref(&before)).await;
        let ballast = (filled == Filled::BeforeStart).then(|| volume.fill());
        let cache = scratch.open().await;
        if filled == Filled::BetweenWrites {
            before.put(&cache).await;
            // Long enough to measure the volume, and too short to commit and measure again.
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let ballast = ballast.unwrap_or_else(|| volume.fill());

        during.put(&cache).await;
        eventually("it notices", async || !cache.stats().disk_writable).await;
        during.expect(&cache, Some(Tier::Memory)).await;
        if filled == Filled::WhileIdle {
            before.expect(&cache, Some(Tier::Disk)).await;
        }

        drop(ballast);
        eventually("it recovers", async || cache.stats().disk_writable).await;
        during.expect(&cache, Some(Tier::Memory)).await;
        after.put(&cache).await;
        assert_eq!(cache.stats().damaged_generations, 0);
        let cache = scratch.reopen(cache).await;
        for set in [before, during, after] {
            set.expect(&cache, Some(Tier::Disk)).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs the right to mount a tmpfs"]
async fn a_volume_smaller_than_the_limit_is_kept_within() {
    let scratch = Scratch::new();
    let _volume = Tmpfs::mount(scratch.dir(), 8 * MIB);
    let cache = scratch.open().await;
    Set(0..300, 100_000).put(&cache).await;
    cache.close().await;
    assert_eq!(cache.stats().dropped_writes, 0);
    Set(290..300, 100_000)
        .expect(&scratch.open().await, Some(Tier::Disk))
        .await;
}

#[tokio::test]
async fn a_silent_valkey_is_skipped() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let scratch = Scratch::sharing(&shared_config(format!(
        "valkey://{}",
        silent.local_addr().unwrap()
    )));
    let (cache, set) = (scratch.open().await, Set(0..10, 8));
    assert_eq!(cache.stats().shared, SharedState::Down);
    set.expect(&cache, None).await;
    assert!(!set.put(&cache).await);
    set.expect(&cache, Some(Tier::Memory)).await;
    assert!(
        cache
            .purge(None)
            .await
            .unwrap_err()
            .to_string()
            .contains("shared cache: it is down")
    );
    set.expect(&cache, None).await;
    cache.close().await;
}

#[tokio::test]
async fn bad_shared_settings_are_refused_without_showing_the_password() {
    let cases = [
        ("http://:hunter2@127.0.0.1:1", None, "the URL must"),
        ("redis://:hunter2@127.0.0.1:port", None, "the URL must"),
        (
            "redis://:hunter2@127.0.0.1:1",
            Some("Cargo.toml"),
            "needs a rediss://",
        ),
        (
            "rediss://:hunter2@127.0.0.1:1",
            Some("Cargo.toml"),
            "holds no PEM certificate",
        ),
        (
            "valkeys://:hunter2@127.0.0.1:1",
            Some("absent.pem"),
            "CA file absent.pem",
        ),
    ];
    for (url, ca_file, expected) in cases {
        let (ca_file, password) = (ca_file.map(PathBuf::from), Some("hunter2".into()));
        let scratch = Scratch::sharing(&SharedConfig {
            ca_file,
            password,
            ..shared_config(url.into())
        });
        let shown = format!("{} {:?}", scratch.refusal().await, scratch.config);
        assert!(
            shown.contains(expected) && !shown.contains("hunter2"),
            "{shown}"
        );
    }
}
