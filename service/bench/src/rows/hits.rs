//! Cache hits: their rate, and their latency.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use prost::Message;
use subtarget_proto::Query;
use subtarget_proto::v1::{ComputeTargetAbiRequest, ComputeTargetAbiResponse, PurgeRequest};

use super::Bench;
use super::redis::Redis;
use crate::load::{self, CONNECTIONS, Call, IN_FLIGHT};
use crate::needs::agree;
use crate::subtarget::{Server, connect};
use crate::table::{Goal, Row, percentile, seconds};

const HEALTH: &str = "/grpc.health.v1.Health/Check";

pub(super) fn unary(bench: &Bench) -> Result<Vec<Row>> {
    let (server, hit) = primed_server(bench)?;
    let health = server
        .runtime
        .block_on(Call::learn(server.address, HEALTH, &()))?;
    let figures = bench.medians(|| {
        let [rate, cpu] = throughput(&server, load::unary(server.address, &hit))?;
        let [peer_rate, peer_cpu] = throughput(&server, load::unary(server.address, &health))?;
        Ok([rate, cpu, peer_rate, peer_cpu])
    })?;
    Ok(vec![share_of_rate(
        "Unary hits",
        "its health check",
        figures,
        80,
    )])
}

pub(super) fn stream(bench: &Bench) -> Result<Vec<Row>> {
    let (server, hit) = primed_server(bench)?;
    let response = ComputeTargetAbiResponse::decode(hit.response())?;
    let redis = Redis::start(hit.response().len())?;
    let figures = bench.medians(|| {
        let calls = load::stream(server.address, request().into(), response.clone().into());
        let [rate, cpu] = throughput(&server, calls)?;
        let [peer_rate, peer_cpu] = redis.pipelined_gets()?;
        Ok([rate, cpu, peer_rate, peer_cpu])
    })?;
    let work = format!("Hits of {} bytes on streams", hit.response().len());
    let peer = format!("`{}-server`, `GET`", redis.flavour);
    Ok(vec![share_of_rate(&work, &peer, figures, 80)])
}

pub(super) fn latency(bench: &Bench) -> Result<Vec<Row>> {
    let program = bench.workloads.program()?;
    let files = [program.bitcode, program.text];
    let (server, hit) = primed_server(bench)?;
    let p99 = || -> Result<f64> {
        let latencies = server.runtime.block_on(load::paced(server.address, &hit))?;
        Ok(percentile(latencies, 99))
    };
    let [quiet, busy] = bench.medians(|| {
        server.daemon.settle()?;
        let quiet = p99()?;
        let (address, stop) = (server.address, AtomicBool::new(false));
        thread::scope(|scope| {
            let uploader = scope.spawn(|| keep_uploading(address, &files, &stop));
            let busy = p99();
            stop.store(true, Ordering::Relaxed);
            uploader.join().expect("the uploader panicked")?;
            Ok([quiet, busy?])
        })
    })?;
    Ok(vec![Row {
        work: "p99 of unary hits during large uploads".to_owned(),
        ours: seconds(busy),
        peer: format!("without uploads: {}", seconds(quiet)),
        result: format!("{:.1}× as long", busy / quiet),
        goal: None,
    }])
}

fn keep_uploading(server: SocketAddr, files: &[PathBuf], stop: &AtomicBool) -> Result<()> {
    let (runtime, client) = connect(server)?;
    while !stop.load(Ordering::Relaxed) {
        let upload = runtime.block_on(client.upload(files))?;
        ensure!(upload.sent_files == files.len(), "an upload was skipped");
        let uploaded = upload.response.files.into_iter();
        for status in uploaded.clone().filter_map(|file| file.status) {
            ensure!(status.code == 0, "an upload failed: {}", status.message);
        }
        runtime.block_on(client.purge(PurgeRequest {
            digests: uploaded.filter_map(|file| file.digest).collect(),
            ..Default::default()
        }))?;
    }
    Ok(())
}

fn request() -> ComputeTargetAbiRequest {
    ComputeTargetAbiRequest {
        triple: "riscv64-linux-gnu".to_owned(),
        arch: "rv64gc".to_owned(),
        ..Default::default()
    }
}

/// A server, and a call that it answers from its cache as the command does in process.
fn primed_server(bench: &Bench) -> Result<(Server, Call)> {
    let (server, request) = (bench.subtarget.serve(&[])?, request());
    let learning = Call::learn(server.address, ComputeTargetAbiRequest::PATH, &request);
    let call = server.runtime.block_on(learning)?;
    let mut response = ComputeTargetAbiResponse::decode(call.response())?;
    let cache = response.cache.take();
    ensure!(cache.is_some_and(|it| it.hit), "a repeated call was no hit");

    let options = ["--triple", &request.triple, "--arch", &request.arch];
    let command = bench.subtarget.command(&["abi"], options);
    let computed = bench
        .subtarget
        .answer::<ComputeTargetAbiRequest>(&command)?;
    agree("the cached ABI", response, computed)?;
    Ok((server, call))
}

/// Calls a second, and the server's CPU seconds a call.
fn throughput(server: &Server, load: impl Future<Output = Result<usize>>) -> Result<[f64; 2]> {
    let (before, start) = (server.daemon.cpu_seconds()?, Instant::now());
    let calls = server.runtime.block_on(load)? as f64;
    let rate = calls / start.elapsed().as_secs_f64();
    Ok([rate, (server.daemon.cpu_seconds()? - before) / calls])
}

fn share_of_rate(work: &str, peer: &str, figures: [f64; 4], goal: u8) -> Row {
    let [rate, cpu, peer_rate, peer_cpu] = figures;
    let spell = |rate: f64, cpu| format!("{rate:.0}/s, {} of server CPU each", seconds(cpu));
    let percent = 100.0 * rate / peer_rate;
    Row {
        work: format!("{work}, {CONNECTIONS} connections × {IN_FLIGHT}"),
        ours: spell(rate, cpu),
        peer: format!("{peer}: {}", spell(peer_rate, peer_cpu)),
        result: format!("{percent:.0}% of its rate"),
        goal: Goal::new(format!("{goal}%"), percent >= goal.into()),
    }
}
