//! Writes far more than a server may keep, and watches its bounds and its hot entries.

mod links;
mod traffic;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

use crate::subtarget::{Server, Subtarget};
use links::Worker;
use traffic::{HotSet, Writer};

/// How often the hot set is read while `--max-disk` is written once.
const READS_PER_TURNOVER: u64 = 64;
const SAMPLE_PERIOD: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The server's bound on its directory
    #[arg(long, value_name = "SIZE", default_value = "128MiB")]
    max_disk: ByteSize,
    /// The server's bound on its memory
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    max_memory: ByteSize,
    /// How many times --max-disk to write
    #[arg(long, value_name = "N", default_value_t = 10)]
    turnovers: u64,
}

pub(crate) fn run(subtarget: &Subtarget, options: &Options) -> Result<()> {
    let (max_disk, max_memory) = (options.max_disk, options.max_memory);
    let bounds = [
        format!("--max-disk={}", max_disk.0),
        format!("--max-memory={}", max_memory.0),
    ];
    let server = subtarget.serve(&bounds)?;
    let mut hot = HotSet::store(&server)?;
    let (workers, _objects) = links::workers(subtarget)?;
    let (start, stop) = (Instant::now(), AtomicBool::new(false));
    let (writer, disk) = thread::scope(|scope| {
        let sampler = scope.spawn(|| peak_size(server.store.path(), &stop));
        let writer = turn_over(&server, &mut hot, &workers, options);
        stop.store(true, Ordering::Relaxed);
        (writer, sampler.join().expect("the sampler panicked"))
    });
    let (writer, disk) = (writer?, ByteSize(disk));
    let memory = ByteSize(server.daemon.peak_resident_bytes()?);
    let stats = server.runtime.block_on(server.client.stats())?;

    let (written, elapsed) = (ByteSize(writer.bytes), start.elapsed());
    println!(
        "written      {written} in {} entries, {elapsed:.0?}",
        writer.entries
    );
    let objects: u64 = workers.iter().map(Worker::objects_sent).sum();
    println!("linked       {objects} new objects, each verdict as in process");
    println!("rotations    {}", stats.disk_rotations);
    println!("dropped      {} writes", stats.dropped_writes);
    println!("peak disk    {disk} of {max_disk}");
    println!("peak memory  {memory} of {max_memory}");
    ensure!(disk <= max_disk, "the store outgrew --max-disk");
    ensure!(
        memory.0 <= max_memory.0 / 4 * 5,
        "the server outgrew --max-memory and a quarter"
    );
    ensure!(stats.disk_rotations > 0, "the store never filled");

    // Until now memory may have hidden a loss on disk.
    let server = subtarget.restart(server, &bounds)?;
    hot.read(&server).context("after a restart")?;
    println!("hot set      intact throughout, and after a restart");
    Ok(())
}

fn turn_over(
    server: &Server,
    hot: &mut HotSet,
    workers: &[Worker],
    options: &Options,
) -> Result<Writer> {
    let (max_disk, address) = (options.max_disk.0, &server.address.to_string());
    let mut writer = Writer::default();
    for step in 1..=options.turnovers * READS_PER_TURNOVER {
        thread::scope(|scope| {
            let start = |worker| scope.spawn(move || Worker::rebuild_and_check(worker, address));
            let links = Vec::from_iter(workers.iter().map(start));
            while writer.bytes < step * max_disk / READS_PER_TURNOVER {
                writer.write_batch(server)?;
            }
            (links.into_iter()).try_for_each(|link| link.join().expect("a worker panicked"))
        })?;
        let written = ByteSize(writer.bytes);
        hot.read(server)
            .with_context(|| format!("after {written}"))?;
        if step % READS_PER_TURNOVER == 0 {
            let disk = ByteSize(real_size(server.store.path()));
            let memory = ByteSize(server.daemon.resident_bytes()?);
            eprintln!("{written} written: {disk} on disk, {memory} resident");
        }
    }
    server.daemon.settle()?;
    Ok(writer)
}

fn peak_size(directory: &Path, stop: &AtomicBool) -> u64 {
    let mut peak = 0;
    while !stop.load(Ordering::Relaxed) {
        peak = peak.max(real_size(directory));
        thread::sleep(SAMPLE_PERIOD);
    }
    peak
}

/// Allocated bytes, as `du` counts them. What is deleted meanwhile counts for nothing.
fn real_size(path: &Path) -> u64 {
    let own = path.symlink_metadata().map_or(0, |it| it.blocks() * 512);
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    own + entries.map(|entry| real_size(&entry.path())).sum::<u64>()
}
