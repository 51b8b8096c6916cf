//! Measures subtarget beside the tools that it stands in for; see `docs/performance.md`.

mod daemon;
mod load;
mod needs;
mod peers;
mod process;
mod rows;
mod soak;
mod subtarget;
mod table;
mod workloads;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};

use peers::Peers;
use rows::{Bench, Selection};
use subtarget::Subtarget;
use workloads::Workloads;

/// Measures subtarget beside its peers, and fails if their answers differ
#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    #[arg(value_name = "ROW")]
    rows: Vec<Selection>,
    /// The binary to measure [default: the release build, brought up to date]
    #[arg(long, value_name = "PATH", global = true)]
    subtarget: Option<PathBuf>,
    /// Where the inputs are kept; what is missing is made [default: target/bench/workloads]
    #[arg(long, value_name = "DIR")]
    workloads: Option<PathBuf>,
    /// Runs of each side, of which the median counts
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Write ten times --max-disk to a server, and fail if it passes a bound or loses a hot entry
    Soak(soak::Options),
}

fn main() -> Result<()> {
    let options = Options::parse();
    let executable = env::current_exe()?;
    let target = executable.ancestors().nth(2);
    let target = target.context("this program is not in a target directory")?;
    let home = target.join("bench");
    fs::create_dir_all(&home)?;
    // Not under /tmp, which may be memory: the server's store belongs on a disk.
    let scratch = tempfile::tempdir_in(&home)?;
    let binary = match options.subtarget {
        Some(path) => path,
        None => Subtarget::build(target)?,
    };
    let subtarget = Subtarget::new(binary, scratch.path());
    if let Some(Command::Soak(options)) = options.command {
        return soak::run(&subtarget, &options);
    }

    let workloads = options.workloads.unwrap_or_else(|| home.join("workloads"));
    let bench = Bench {
        subtarget,
        workloads: Workloads::at(&workloads)?,
        peers: Peers::at(home.join("peers")),
        scratch: scratch.path().to_owned(),
        runs: options.runs.get(),
    };
    match options.rows.as_slice() {
        [] => measure(&bench, Selection::value_variants()),
        chosen => measure(&bench, chosen),
    }
}

/// A row that fails does not cost the others their results.
fn measure(bench: &Bench, selections: &[Selection]) -> Result<()> {
    let (mut measured, mut failed) = (Vec::new(), Vec::new());
    for selection in selections {
        let name = selection.name();
        eprintln!("measuring {name}");
        match selection.measure(bench) {
            Ok(rows) => measured.push((name, rows)),
            Err(error) => {
                eprintln!("{name} failed: {error:#}");
                failed.push(name);
            }
        }
    }
    if cfg!(debug_assertions) {
        println!("This is a debug build, whose figures mean little.\n");
    }
    println!("{}", table::render(&measured));
    println!("Medians of {} runs on {}.", bench.runs, hardware()?);
    table::shortfalls(&measured).for_each(|line| eprintln!("{line}"));
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn hardware() -> Result<String> {
    let processor = process::field(Path::new("/proc/cpuinfo"), "model name");
    Ok(format!(
        "{} cores of {}, {:.0} GB of memory, Linux {}",
        std::thread::available_parallelism()?,
        processor.unwrap_or_else(|_| env::consts::ARCH.to_owned()),
        process::byte_field(Path::new("/proc/meminfo"), "MemTotal")? as f64 / 1e9,
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
    ))
}
