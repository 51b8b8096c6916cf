//! `check` of x86-64 links through g++, beside the same links by mold.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use subtarget_proto::v1::{CheckLinkRequest, CheckLinkResponse};

use super::Bench;
use super::served::{client_and_server, let_files_settle, served_seconds};
use crate::needs::agree;
use crate::process::{cpu_seconds, elapsed_seconds, run};
use crate::subtarget::Server;
use crate::table::{Goal, Row, seconds};
use crate::workloads::native;

pub(super) const BASELINE: &str = "--baseline=x86-64-v2";
const MOLD: &str = "its link by mold";

/// A command of g++ that links one object and some libraries.
struct Link {
    object: PathBuf,
    arguments: Vec<OsString>,
}

impl Link {
    fn new(object: PathBuf, rest: Vec<OsString>) -> Self {
        let output = object.with_extension("");
        let mut arguments = vec!["-fuse-ld=mold".into(), "-o".into(), output.into()];
        arguments.push(object.clone().into());
        arguments.extend(rest);
        Self { object, arguments }
    }

    fn large(bench: &Bench) -> Result<Self> {
        let object = bench.scratch.join("large.o");
        native::compile_large_program(&object, 1)?;
        let mut rest = native::large_program_libraries()?;
        // Otherwise mold works in a child that nobody waits for, whose time is not counted.
        rest.push("-Wl,--no-fork".into());
        Ok(Self::new(object, rest))
    }

    fn command(&self) -> Command {
        let mut command = Command::new("g++");
        command.args(&self.arguments);
        command
    }

    fn check(&self, bench: &Bench, server: Option<&Server>) -> Command {
        let server = server.map(Server::option);
        let mut words = vec!["check", BASELINE];
        words.extend(server.as_deref().into_iter().chain(["--", "g++"]));
        bench.subtarget.command(&words, &self.arguments)
    }

    /// Links the program, runs it, and holds the answer of `check` against mold's map.
    fn verify(&self, bench: &Bench, check: &Command) -> Result<CheckLinkResponse> {
        let answer = bench.subtarget.answer::<CheckLinkRequest>(check)?;
        ensure!(answer.links && answer.ok, "{:?}", answer.diagnostics);
        let map = self.object.with_extension("map");
        run(self.command().arg(format!("-Wl,-Map,{}", map.display())))?;
        run(&mut Command::new(self.object.with_extension("")))?;
        let map = fs::read_to_string(map)?;
        let sections = map.split_whitespace().filter_map(|it| it.split_once(":("));
        let members = sections
            .map(|(file, _)| file)
            .filter(|it| it.ends_with(')'));
        let extracted = answer.extracted.iter().map(|it| it.member.as_str());
        let extracted: BTreeSet<_> = extracted.map(without_folder).collect();
        let members = members.map(without_folder).collect();
        agree("the members pulled", extracted, members)?;
        Ok(answer)
    }
}

fn without_folder(member: &str) -> &Path {
    Path::new(member).file_name().unwrap_or_default().as_ref()
}

pub(super) fn large(bench: &Bench) -> Result<Vec<Row>> {
    let link = Link::large(bench)?;
    let mut ours = link.check(bench, None);
    let members = link.verify(bench, &ours)?.extracted.len();
    let times = bench.race(&mut ours, &mut link.command())?;
    let work = format!("`check` of the large link, {members} members");
    Ok(vec![Row::less_cpu(work, MOLD, times, 2)])
}

pub(super) fn served(bench: &Bench) -> Result<Vec<Row>> {
    let (link, server) = (Link::large(bench)?, bench.subtarget.serve(&[])?);
    let mut ours = link.check(bench, Some(&server));
    let_files_settle();
    let expected = link.verify(bench, &link.check(bench, None))?;
    let is_hit = |check: &Command| -> Result<bool> {
        let mut answer = bench.subtarget.answer::<CheckLinkRequest>(check)?;
        let cache = answer.cache.take();
        agree("the server's answer", &answer, &expected)?;
        Ok(cache.is_some_and(|cache| cache.hit))
    };
    ensure!(!is_hit(&ours)? && is_hit(&ours)?, "the second is no hit");

    let race = |ours: &mut Command| {
        let [client, served] = served_seconds(&server, ours)?;
        Ok([client, served, cpu_seconds(&mut link.command())?])
    };
    let unchanged @ [client, _, mold] = bench.medians(|| race(&mut ours))?;
    let mut editions = 2..;
    let mut edit = || native::compile_large_program(&link.object, editions.next().unwrap_or(0));
    let changed = bench.medians(|| edit().and_then(|()| race(&mut ours)))?;
    edit()?;
    ensure!(!is_hit(&ours)?, "a changed object was a hit");

    let work = |what| format!("`check --server` of the large link, {what}");
    Ok(vec![
        Row::less_cpu(work("unchanged: the client"), MOLD, [client, mold], 20),
        client_and_server(work("unchanged"), MOLD, unchanged, 10),
        client_and_server(work("one object changed"), MOLD, changed, 4),
    ])
}

pub(super) fn small(bench: &Bench) -> Result<Vec<Row>> {
    /// A run is so short that one says little.
    const REPEATS: usize = 10;
    let link = Link::new(bench.scratch.join("small.o"), Vec::new());
    native::compile_small_program(&link.object)?;
    let (mut ours, mut peer) = (link.check(bench, None), link.command());
    link.verify(bench, &ours)?;
    let mean = |command: &mut Command| {
        let each = (0..REPEATS).map(|_| elapsed_seconds(command));
        anyhow::Ok(each.sum::<Result<f64>>()? / REPEATS as f64)
    };
    let [ours, peer] = bench.medians(|| Ok([mean(&mut ours)?, mean(&mut peer)?]))?;
    Ok(vec![Row {
        work: "`check` of a small dynamic C++ program".to_owned(),
        ours: format!("{} elapsed", seconds(ours)),
        peer: format!("{MOLD}: {}", seconds(peer)),
        result: format!("{:.1}× less time", peer / ours),
        goal: Goal::new("2× less time", peer >= 2.0 * ours),
    }])
}
