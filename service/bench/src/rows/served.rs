//! Merges that a server answers, and what the server costs when idle.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use subtarget_proto::v1::{MergeTargetFeaturesRequest, Module, module::Source};

use super::Bench;
use super::files::{LAZY_LOADER, verified_merge};
use crate::needs;
use crate::process::cpu_seconds;
use crate::subtarget::Server;
use crate::table::{Goal, Row, megabytes, seconds};

const DIGESTS: usize = 10_000;

pub(super) fn warm(bench: &Bench) -> Result<Vec<Row>> {
    let files = bench.workloads.modules()?;
    let needs = needs::read(&bench.peers, &files)?;
    let mut peer = bench.peers.lazy_loader(&files)?;
    let server = bench.subtarget.serve(&[])?;
    let words = ["merge", &server.option()];
    let_files_settle();
    // The first call fills the store, and the second is answered from it.
    verified_merge(bench, &words, &files, &needs)?;
    let mut ours = verified_merge(bench, &words, &files, &needs)?;

    let figures = bench.medians(|| {
        let [client, served] = served_seconds(&server, &mut ours)?;
        Ok([client, served, cpu_seconds(&mut peer)?])
    })?;
    let work = format!("`merge --server` of {} known modules", files.len());
    Ok(vec![client_and_server(work, LAZY_LOADER, figures, 50)])
}

pub(super) fn cold(bench: &Bench) -> Result<Vec<Row>> {
    let files = bench.workloads.modules()?;
    let needs = needs::read(&bench.peers, &files)?;
    let mut peer = bench.peers.lazy_loader(&files)?;
    let figures = bench.medians(|| {
        let server = bench.subtarget.serve(&[])?;
        let words = ["merge", &server.option()];
        let mut ours = bench.subtarget.command(&words, &files);
        let no_digests = tempfile::tempdir_in(&bench.scratch)?;
        ours.env("XDG_CACHE_HOME", no_digests.path());
        let before = server.daemon.cpu_seconds()?;
        let client = cpu_seconds(&mut ours)?;
        let served = server.daemon.settle()? - before;
        verified_merge(bench, &words, &files, &needs)?;
        Ok([client, served, cpu_seconds(&mut peer)?])
    })?;
    let work = format!("`merge --server` of {} new modules", files.len());
    Ok(vec![client_and_server(work, LAZY_LOADER, figures, 2)])
}

/// The client remembers the digest of a file only once that is two seconds old.
pub(super) fn let_files_settle() {
    sleep(Duration::from_millis(2500));
}

/// The CPU seconds of a command, and those that the server spends meanwhile.
pub(super) fn served_seconds(server: &Server, command: &mut Command) -> Result<[f64; 2]> {
    let before = server.daemon.settle()?;
    let client = cpu_seconds(command)?;
    Ok([client, server.daemon.cpu_seconds()? - before])
}

pub(super) fn client_and_server(work: String, peer: &str, figures: [f64; 3], goal: u8) -> Row {
    let [client, server, theirs] = figures;
    Row {
        ours: format!("{} (server: {})", seconds(client + server), seconds(server)),
        ..Row::less_cpu(work, peer, [client + server, theirs], goal)
    }
}

pub(super) fn digests(bench: &Bench) -> Result<Vec<Row>> {
    let needs = needs::read(&bench.peers, &bench.workloads.modules()?)?;
    let mut files = bench.workloads.tenfold_modules()?;
    files.truncate(DIGESTS);
    let server = bench.subtarget.serve(&[])?;
    let upload = server.runtime.block_on(server.client.upload(&files))?;
    ensure!(upload.sent_files == DIGESTS, "too few distinct modules");
    let module = |&at: &usize| Module {
        name: files[at].display().to_string(),
        source: upload.response.files[at].digest.clone().map(Source::Digest),
    };

    let mut order: Vec<usize> = (0..DIGESTS).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut new_combination = |count: usize| -> Result<(f64, f64)> {
        rng.shuffle(&mut order);
        let chosen = &order[..count];
        let request = MergeTargetFeaturesRequest {
            modules: chosen.iter().map(module).collect(),
            ..Default::default()
        };
        let (before, start) = (server.daemon.settle()?, Instant::now());
        let merge = server.query(request)?;
        let (elapsed, cpu) = (start.elapsed(), server.daemon.cpu_seconds()? - before);
        let is_hit = merge.cache.as_ref().is_some_and(|cache| cache.hit);
        ensure!(!is_hit, "a new combination was a cache hit");
        let inputs = chosen
            .iter()
            .map(|&at| (&files[at], &needs[at % needs.len()]));
        needs::verify(&merge, inputs)?;
        Ok((cpu, elapsed.as_secs_f64()))
    };
    let [few, many, elapsed] = bench.medians(|| {
        let (few, _) = new_combination(DIGESTS / 10)?;
        let (many, elapsed) = new_combination(DIGESTS)?;
        Ok([few, many, elapsed])
    })?;

    let ratio = many / (few * 10.0);
    let holds = ratio <= 1.2 && elapsed < 0.05;
    Ok(vec![Row {
        work: format!("A new combination of {DIGESTS} known digests"),
        ours: format!(
            "{} of server CPU, {} elapsed",
            seconds(many),
            seconds(elapsed)
        ),
        peer: format!("ten times a tenth of them: {}", seconds(few * 10.0)),
        result: format!("{ratio:.2}× the CPU"),
        goal: Goal::new("at most 1.2×, under 50 ms", holds),
    }])
}

pub(super) fn idle(bench: &Bench) -> Result<Vec<Row>> {
    let [bytes] = bench.medians(|| {
        let server = bench.subtarget.serve(&[])?;
        let is_healthy = server.runtime.block_on(server.client.health())?;
        ensure!(is_healthy, "the server is not serving");
        server.daemon.settle()?;
        Ok([server.daemon.resident_bytes()? as f64])
    })?;
    Ok(vec![Row {
        work: "Resident memory of an idle server".to_owned(),
        ours: megabytes(bytes),
        peer: String::new(),
        result: String::new(),
        goal: Goal::new("under 30 MB", bytes < 30e6),
    }])
}
