//! Runs commands, and reads what the kernel says that they cost.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::ClockId;

/// Runs a command that must succeed.
pub(crate) fn run(command: &mut Command) -> Result<Output> {
    let program = command.get_program().display().to_string();
    let output = command.output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} ended with {}: {:.2000}{:.2000}",
        output.status,
        String::from_utf8_lossy(&output.stderr),
        String::from_utf8_lossy(&output.stdout),
    );
    Ok(output)
}

pub(crate) fn stdout(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(run(command)?.stdout)?)
}

/// The command's user and system seconds. No other child may be waited for meanwhile.
pub(crate) fn cpu_seconds(command: &mut Command) -> Result<f64> {
    let before = children_cpu_seconds()?;
    run(command.stdout(Stdio::null()))?;
    Ok(children_cpu_seconds()? - before)
}

/// The seconds until the command ends. Any child that it leaves behind is not waited for.
pub(crate) fn elapsed_seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(start.elapsed().as_secs_f64())
}

fn children_cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

pub(crate) fn clock_seconds(clock: ClockId) -> Result<f64> {
    Ok(clock.now()?.num_nanoseconds() as f64 / 1e9)
}

/// The command's peak resident bytes. GNU time stands in between, because a child's peak starts
/// from the size of its parent.
pub(crate) fn peak_bytes(command: &Command) -> Result<f64> {
    let mut timed = Command::new("time");
    timed.args(["-f", "%M"]).arg(command.get_program());
    timed.args(command.get_args()).env_clear();
    timed.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let report = String::from_utf8(run(timed.stdout(Stdio::null()))?.stderr)?;
    let kibibytes = report.lines().last().context("time printed nothing")?;
    Ok(kibibytes.parse::<f64>()? * 1024.0)
}

/// The value of a `NAME: VALUE` line of a file in /proc.
pub(crate) fn field(file: &Path, name: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    let pair = pairs.find(|(key, _)| key.trim() == name);
    let (_, value) = pair.with_context(|| format!("{} has no {name}", file.display()))?;
    Ok(value.trim().to_owned())
}

pub(crate) fn byte_field(file: &Path, name: &str) -> Result<u64> {
    Ok(field(file, name)?.trim_end_matches(" kB").parse::<u64>()? * 1024)
}
