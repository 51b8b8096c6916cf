//! Measures the cache alone, on Linux: hits, writes, and both limits over many rotations.
//!
//!     cargo bench -p subtarget-cache --bench soak -- [MAX-DISK-MIB [MAX-MEMORY-MIB [VALUE-BYTES [ROTATIONS]]]]

#[path = "../tests/cache/support.rs"]
#[expect(dead_code, reason = "shared with the tests")]
mod support;

use std::{env, fs, hint::black_box, time::Instant};

use support::{Blob, MIB, Scratch, Set, real_size};

const BATCH: u32 = 500;
const LOOKUPS: u32 = 1_000_000;

#[tokio::main]
async fn main() {
    let numbers: Vec<u64> = env::args()
        .filter_map(|argument| argument.parse().ok())
        .collect();
    let number = |index: usize, default| numbers.get(index).copied().unwrap_or(default);
    let scratch = Scratch::limited(number(0, 256) * MIB, number(1, 128) * MIB);
    let value_bytes = number(2, 1000) as usize;
    first_entries(&scratch, Set(0..6000, value_bytes)).await;
    soak(&scratch, value_bytes, number(3, 20)).await;
}

async fn first_entries(scratch: &Scratch, set: Set) {
    let cache = scratch.open().await;
    println!("idle: {} MiB resident", resident_mib());
    let before = cpu_seconds();
    set.put(&cache).await;
    cache.close().await;
    let (cpu, bytes) = (cpu_seconds() - before, real_size(scratch.dir()));
    println!(
        "{} writes: {cpu:.2} s of CPU, {bytes} bytes on disk",
        set.0.len()
    );

    let (keys, start) = (set.keys(), Instant::now());
    let lookups = keys.iter().cycle().take(LOOKUPS as usize);
    let hits = lookups
        .filter_map(|key| black_box(cache.peek::<Blob>(key)))
        .count();
    println!(
        "memory look-up: {:?}, {hits} hits in {LOOKUPS}",
        start.elapsed() / LOOKUPS
    );
}

async fn soak(scratch: &Scratch, value_bytes: usize, rotations: u64) {
    let cache = scratch.open().await;
    let (mut next, mut peak) = (0, 0);
    for rotation in 1..=rotations {
        while cache.stats().disk_rotations < rotation {
            Set(next..next + BATCH, value_bytes).put(&cache).await;
            next += BATCH;
            let earlier = fastrand::u32(..next);
            Set(earlier..earlier + BATCH / 10, value_bytes)
                .found(&cache)
                .await;
            peak = peak.max(real_size(scratch.dir()));
        }
        let (disk, memory) = (peak as f64 / MIB as f64, resident_mib());
        println!(
            "rotation {rotation}: {next} entries, at most {disk:.1} MiB on disk, {memory} MiB resident"
        );
    }
    cache.close().await;
    let start = Instant::now();
    scratch.open().await.close().await;
    println!("reopening: {:?}", start.elapsed());
}

fn resident_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))
        .unwrap();
    kib.trim().parse::<u64>().unwrap() / 1024
}

fn cpu_seconds() -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let user_and_system = stat.split(' ').skip(13).take(2);
    user_and_system
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_PER_SECOND
}
