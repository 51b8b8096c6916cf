//! `attributes` and `check`, beside the links that they predict.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use subtarget_proto::v1::{CheckLinkRequest, CheckLinkResponse, ResolveAttributeSectionsRequest};

use super::Bench;
use crate::needs::agree;
use crate::process::{cpu_seconds, run};
use crate::table::Row;
use crate::workloads::clang;

const ATTRIBUTES: &str = ".riscv.attributes";
const TAG_RISCV_ARCH: char = '\x05';
const ELF64_FLAGS_OFFSET: usize = 48;
const LTO_MODULES: usize = 100;
const PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) { return printf("%g\n", strtod(words[count - 1], NULL)) < 0; }
"#;

pub(super) fn archive(bench: &Bench) -> Result<Vec<Row>> {
    let archive = bench.workloads.archive()?;
    let output = bench.scratch.join("libc.o");
    let mut ours = bench.subtarget.command(&["attributes"], [&archive]);
    let mut peer = lld();
    peer.args(["-r", "--whole-archive"]).arg(&archive);
    run(peer.arg("-o").arg(&output))?;

    let answer = bench
        .subtarget
        .answer::<ResolveAttributeSectionsRequest>(&ours)?;
    let (flags, section) = flags_and_attributes(&output)?;
    agree("e_flags", answer.elf_flags, flags)?;
    let predicted = answer.sections.iter().find(|it| it.name == ATTRIBUTES);
    agree(
        ATTRIBUTES,
        predicted.map(|it| it.content.to_vec()),
        Some(section),
    )?;

    let work = "`attributes` of glibc's `libc.a`".to_owned();
    let times = bench.race(&mut ours, &mut peer)?;
    Ok(vec![Row::less_cpu(work, "`ld.lld-22 -r`", times, 10)])
}

pub(super) fn static_program(bench: &Bench) -> Result<Vec<Row>> {
    let output = bench.scratch.join("static");
    let line = static_link_line(&output)?;
    let mut ours = bench.subtarget.command(&["check", "--"], &line);
    let answer = bench.subtarget.answer::<CheckLinkRequest>(&ours)?;

    let reasons = String::from_utf8(run(lld().args(&line).arg("--why-extract=-"))?.stdout)?;
    let members = reasons
        .lines()
        .skip(1)
        .filter_map(|it| it.split('\t').nth(1));
    let extracted = answer.extracted.iter().map(|it| it.member.as_str());
    let extracted: BTreeSet<_> = extracted.collect();
    agree("the members pulled", &extracted, &members.collect())?;
    verify_output(&answer, &output)?;

    let work = format!("`check` of a static C program, {} members", extracted.len());
    let times = bench.race(&mut ours, lld().args(&line))?;
    Ok(vec![Row::less_cpu(work, "`ld.lld-22`", times, 3)])
}

pub(super) fn thin_lto(bench: &Bench) -> Result<Vec<Row>> {
    let output = bench.scratch.join("lto.so");
    let mut line: Vec<OsString> = vec!["-shared".into(), "-o".into(), output.clone().into()];
    let modules = bench.workloads.modules()?;
    line.extend(modules.into_iter().take(LTO_MODULES).map(OsString::from));
    let mut ours = bench.subtarget.command(&["check", "--"], &line);
    let answer = bench.subtarget.answer::<CheckLinkRequest>(&ours)?;

    let peer = cpu_seconds(lld().args(&line))?;
    verify_output(&answer, &output)?;
    let [ours] = bench.medians(|| Ok([cpu_seconds(&mut ours)?]))?;
    let work = format!("`check` of {LTO_MODULES} ThinLTO modules");
    Ok(vec![Row::less_cpu(
        work,
        "their link, run once",
        [ours, peer],
        100,
    )])
}

/// With one thread it takes the least CPU.
fn lld() -> Command {
    let mut command = Command::new("ld.lld-22");
    command.arg("--threads=1");
    command
}

/// The arguments that clang gives the linker.
fn static_link_line(output: &Path) -> Result<Vec<String>> {
    let (source, object) = (output.with_extension("c"), output.with_extension("o"));
    fs::write(&source, PROGRAM)?;
    run(clang().arg("-c").arg(&source).arg("-o").arg(&object))?;
    let mut driver = clang();
    driver
        .args(["-###", "-static", "-fuse-ld=lld"])
        .arg(&object);
    let jobs = String::from_utf8(run(driver.arg("-o").arg(output))?.stderr)?;
    let job = jobs
        .lines()
        .last()
        .context("clang printed no linker line")?;
    let words = job.trim().trim_matches('"').split("\" \"");
    Ok(words.skip(1).map(str::to_owned).collect())
}

fn verify_output(answer: &CheckLinkResponse, output: &Path) -> Result<()> {
    let (flags, section) = flags_and_attributes(output)?;
    agree("whether it links", answer.links, true)?;
    agree("e_flags", answer.elf_flags, flags)?;
    let attribute = format!("{TAG_RISCV_ARCH}{}\0", answer.arch);
    ensure!(
        memmem::find(&section, attribute.as_bytes()).is_some(),
        "subtarget predicts {}, but the linker wrote {}",
        answer.arch,
        section.escape_ascii(),
    );
    Ok(())
}

fn flags_and_attributes(elf: &Path) -> Result<(u32, Vec<u8>)> {
    let bytes = fs::read(elf)?;
    let flags = bytes
        .get(ELF64_FLAGS_OFFSET..)
        .and_then(<[u8]>::first_chunk);
    let flags = u32::from_le_bytes(*flags.context("the linker's output is cut short")?);
    let mut dump = Command::new("llvm-objcopy-22");
    dump.arg(format!("--dump-section={ATTRIBUTES}=-"));
    Ok((flags, run(dump.arg(elf).arg("/dev/null"))?.stdout))
}
