//! `merge` in process, beside libLLVM's readers.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use subtarget_proto::v1::MergeTargetFeaturesRequest;

use super::Bench;
use crate::needs::{self, Needs};
use crate::table::{Row, megabytes};
use crate::workloads::total_bytes;

pub(super) const LAZY_LOADER: &str = "libLLVM's lazy loader";

pub(super) fn modules(bench: &Bench) -> Result<Vec<Row>> {
    let files = bench.workloads.modules()?;
    let what = format!("{} ThinLTO modules", files.len());
    beside_lazy_loader(bench, &files, &what, 20)
}

pub(super) fn large(bench: &Bench) -> Result<Vec<Row>> {
    let files = [bench.workloads.program()?.bitcode];
    beside_lazy_loader(bench, &files, "one module with debug information", 12)
}

pub(super) fn text(bench: &Bench) -> Result<Vec<Row>> {
    let program = bench.workloads.program()?;
    let files = [program.text];
    let needs = needs::read(&bench.peers, &[program.bitcode])?;
    let mut ours = verified_merge(bench, &["merge"], &files, &needs)?;
    let mut peer = Command::new("llvm-as-22");
    peer.args(&files).args(["-o", "-"]);
    let times = bench.race(&mut ours, &mut peer)?;
    let work = work("its IR text", &files)?;
    Ok(vec![Row::less_cpu(work, "`llvm-as-22`", times, 20)])
}

fn beside_lazy_loader(bench: &Bench, files: &[PathBuf], what: &str, goal: u8) -> Result<Vec<Row>> {
    let needs = needs::read(&bench.peers, files)?;
    let mut ours = verified_merge(bench, &["merge"], files, &needs)?;
    let times = bench.race(&mut ours, &mut bench.peers.lazy_loader(files)?)?;
    let work = work(what, files)?;
    Ok(vec![Row::less_cpu(work, LAZY_LOADER, times, goal)])
}

fn work(what: &str, files: &[PathBuf]) -> Result<String> {
    let size = megabytes(total_bytes(files)? as f64);
    Ok(format!("`merge` of {what}, {size}"))
}

/// A merge that has been seen to give the right answer. `needs` repeats where `files` is longer.
pub(super) fn verified_merge(
    bench: &Bench,
    words: &[&str],
    files: &[PathBuf],
    needs: &[Needs],
) -> Result<Command> {
    let command = bench.subtarget.command(words, files);
    let merge = bench
        .subtarget
        .answer::<MergeTargetFeaturesRequest>(&command)?;
    needs::verify(&merge, files.iter().zip(needs.iter().cycle()))?;
    Ok(command)
}
