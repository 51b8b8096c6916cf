//! How time and memory grow with ten times the input.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use subtarget_proto::v1::{CheckLinkRequest, ResolveAttributeSectionsRequest};

use super::Bench;
use super::files::verified_merge;
use super::native::BASELINE;
use crate::needs::{self, agree};
use crate::process::{peak_bytes, run};
use crate::table::{Goal, Row, megabytes, seconds};
use crate::workloads::total_bytes;

/// A command whose answer has been checked, and the size of its input.
type Job = (Command, u64);

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let Bench {
        workloads, peers, ..
    } = bench;
    let merge = |files: &[PathBuf], needs| -> Result<Job> {
        let command = verified_merge(bench, &["merge"], files, needs)?;
        Ok((command, total_bytes(files)?))
    };
    let modules = workloads.modules()?;
    let (tenth, whole) = (workloads.tenth_of_program()?, workloads.program()?);
    let (tenth_bitcode, whole_bitcode) = ([tenth.bitcode], [whole.bitcode]);
    let module_needs = needs::read(peers, &modules)?;
    let tenth_needs = needs::read(peers, &tenth_bitcode)?;
    let whole_needs = needs::read(peers, &whole_bitcode)?;

    let pairs = [
        (
            "`merge` of modules",
            merge(&modules, &module_needs)?,
            merge(&workloads.tenfold_modules()?, &module_needs)?,
        ),
        (
            "`merge` of one module",
            merge(&tenth_bitcode, &tenth_needs)?,
            merge(&whole_bitcode, &whole_needs)?,
        ),
        (
            "`merge` of IR text",
            merge(&[tenth.text], &tenth_needs)?,
            merge(&[whole.text], &whole_needs)?,
        ),
    ];
    let rows = pairs
        .into_iter()
        .map(|(work, small, large)| row(bench, work, small, large));
    rows.chain([archive(bench)]).collect()
}

fn archive(bench: &Bench) -> Result<Row> {
    let attributes = |archive: PathBuf| -> Result<_> {
        let command = bench.subtarget.command(&["attributes"], [&archive]);
        let answer = bench
            .subtarget
            .answer::<ResolveAttributeSectionsRequest>(&command)?;
        Ok(((command, total_bytes(&[archive])?), answer.sections))
    };
    let (small, expected) = attributes(bench.workloads.archive()?)?;
    let (large, sections) = attributes(bench.workloads.tenfold_archive()?)?;
    agree("the sections", sections, expected)?;
    row(bench, "`attributes` of an archive", small, large)
}

/// A shared library may leave symbols undefined, and the rounds of objects repeat a few.
pub(super) fn real_objects(bench: &Bench) -> Result<Vec<Row>> {
    let objects = bench.workloads.real_objects()?;
    let check = |files: &[PathBuf]| -> Result<_> {
        let list = bench.scratch.join(format!("{}.list", files.len()));
        let lines = files.iter().map(|file| format!("'{}'\n", file.display()));
        fs::write(&list, String::from_iter(lines))?;
        let line = ["-shared", "--allow-multiple-definition", "-o"].map(str::to_owned);
        let files_named = [
            format!("{}.so", list.display()),
            format!("@{}", list.display()),
        ];
        let line = [&line[..], &files_named].concat();
        let command = bench
            .subtarget
            .command(&["check", BASELINE, "--", "mold"], &line);
        let answer = bench.subtarget.answer::<CheckLinkRequest>(&command)?;
        ensure!(answer.links && answer.ok, "{:?}", answer.diagnostics);
        Ok(((command, total_bytes(files)?), line))
    };
    let (small, line) = check(&objects[..objects.len() / 10])?;
    run(Command::new("mold").args(line))?;
    let work = format!("`check` of {} real objects", objects.len());
    Ok(vec![row(bench, &work, small, check(&objects)?.0)?])
}

fn row(bench: &Bench, work: &str, mut small: Job, mut large: Job) -> Result<Row> {
    let times = bench.race(&mut small.0, &mut large.0)?;
    let peaks = bench.medians(|| Ok([peak_bytes(&small.0)?, peak_bytes(&large.0)?]))?;
    let sizes = [small.1 as f64, large.1 as f64];
    let [time, memory, input] = [times, peaks, sizes].map(|[small, large]| large / small);
    let cost = |at: usize| format!("{}, {}", seconds(times[at]), megabytes(peaks[at]));
    Ok(Row {
        work: format!("{work}, {}", megabytes(sizes[1])),
        ours: cost(1),
        peer: format!("{} of input: {}", megabytes(sizes[0]), cost(0)),
        result: format!("{time:.1}× the CPU, {memory:.1}× the memory"),
        goal: Goal::new(format!("at most {input:.1}×"), time.max(memory) <= input),
    })
}
