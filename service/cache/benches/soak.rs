//! Measures the cache alone, on Linux: how much it takes before it forgets, its start when full,
//! look-ups, and both limits while the store is written over again and again.
//!
//!     MIMALLOC_ALLOW_THP=0 cargo bench -p subtarget-cache --bench soak -- [MAX-DISK-MIB [MAX-MEMORY-MIB [VALUE-BYTES [LAPS]]]]

#[path = "../tests/cache/support.rs"]
#[expect(dead_code, reason = "shared with the tests")]
mod support;

use std::{env, fs, time::Instant};

use subtarget_cache::Cache;
use support::{MIB, Scratch, Set, real_size};

/// The server has this allocator too, and also runs it without huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH: u32 = 500;
const SAMPLES: u32 = 100;

#[tokio::main]
async fn main() {
    let numbers: Vec<u64> = env::args()
        .filter_map(|argument| argument.parse().ok())
        .collect();
    let number = |index: usize, default| numbers.get(index).copied().unwrap_or(default);
    let scratch = Scratch::limited(number(0, 256) * MIB, number(1, 128) * MIB);
    let mut writer = Writer {
        scratch: &scratch,
        value_bytes: number(2, 1000) as usize,
        next: 0,
    };
    let (cache, start) = (scratch.open().await, Instant::now());
    println!("idle: {} MiB resident", memory_mib("VmRSS"));
    while cache.stats().disk_rotations == 0 {
        writer.write(&cache).await;
    }
    let capacity = writer.next;
    println!("first eviction: {:?} an entry", start.elapsed() / capacity);
    writer.report(&cache);
    for lap in 2..number(3, 4) as u32 + 2 {
        while writer.next < capacity * lap {
            writer.write(&cache).await;
        }
        writer.report(&cache);
    }

    let start = Instant::now();
    cache.close().await;
    println!("stop: {:?}", start.elapsed());
    drop(cache);
    let start = Instant::now();
    let cache = scratch.open().await;
    println!("start: {:?}", start.elapsed());
    let count = (capacity / 2).min(100_000);
    for (what, first) in [
        ("present", writer.next - capacity / 2),
        ("absent", writer.next),
    ] {
        let (mut found, start) = (0, Instant::now());
        for first in (first..first + count).step_by(BATCH as usize) {
            found += Set(first..first + BATCH, writer.value_bytes)
                .found(&cache)
                .await;
        }
        println!(
            "{what} keys: {:?} each, {found} found",
            start.elapsed() / count
        );
    }
}

struct Writer<'a> {
    scratch: &'a Scratch,
    value_bytes: usize,
    next: u32,
}

impl Writer<'_> {
    /// Writes a batch, and reads a few of any age.
    async fn write(&mut self, cache: &Cache) {
        Set(self.next..self.next + BATCH, self.value_bytes)
            .put(cache)
            .await;
        self.next += BATCH;
        let earlier = fastrand::u32(..self.next);
        Set(earlier..earlier + SAMPLES, self.value_bytes)
            .found(cache)
            .await;
    }

    fn report(&self, cache: &Cache) {
        println!(
            "{} entries written, {} evictions: {} MiB on disk, {} MiB of it sled's; at most {} MiB resident",
            self.next,
            cache.stats().disk_rotations,
            real_size(self.scratch.dir()) / MIB,
            real_size(&self.scratch.dir().join("index")) / MIB,
            memory_mib("VmHWM"),
        );
    }
}

fn memory_mib(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    let kib: u64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    kib / 1024
}
