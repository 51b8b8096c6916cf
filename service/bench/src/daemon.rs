//! A server that runs as a child of the benchmark.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use crate::process;

const PATIENCE: Duration = Duration::from_secs(60);
/// Longer than the store waits between flushes.
const QUIET_PERIOD: Duration = Duration::from_millis(600);
const QUIET_CPU_SECONDS: f64 = 0.005;

/// Killed when dropped.
pub(crate) struct Daemon(Child);

impl Daemon {
    /// Returns once a line of its log holds `ready`, with that line.
    pub(crate) fn start(command: &mut Command, ready: &str) -> Result<(Self, String)> {
        let program = command.get_program().display().to_string();
        let log = NamedTempFile::new()?;
        command.stdin(Stdio::null());
        command.stdout(log.as_file().try_clone()?);
        command.stderr(log.as_file().try_clone()?);
        let child = command.spawn();
        let mut daemon = Self(child.with_context(|| format!("cannot run {program}"))?);
        let start = Instant::now();
        loop {
            let has_ended = daemon.0.try_wait()?.is_some();
            let text = fs::read_to_string(log.path())?;
            if has_ended || start.elapsed() > PATIENCE {
                bail!("{program} did not start: {text}");
            }
            let mut lines = text.split_inclusive('\n');
            if let Some(line) = lines.find(|line| line.contains(ready) && line.ends_with('\n')) {
                return Ok((daemon, line.to_owned()));
            }
            sleep(Duration::from_millis(10));
        }
    }

    /// Of all its threads, those that have ended included.
    pub(crate) fn cpu_seconds(&self) -> Result<f64> {
        process::clock_seconds(ClockId::pid_cpu_clock_id(self.pid())?)
    }

    /// Waits for its background work to end, and returns its CPU seconds by then.
    pub(crate) fn settle(&self) -> Result<f64> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let before = self.cpu_seconds()?;
            sleep(QUIET_PERIOD);
            let after = self.cpu_seconds()?;
            if after - before < QUIET_CPU_SECONDS {
                return Ok(after);
            }
        }
        bail!("the server stays busy without calls")
    }

    pub(crate) fn resident_bytes(&self) -> Result<u64> {
        self.status_bytes("VmRSS")
    }

    pub(crate) fn peak_resident_bytes(&self) -> Result<u64> {
        self.status_bytes("VmHWM")
    }

    /// Lets it shut down in good order.
    pub(crate) fn stop(mut self) -> Result<()> {
        kill(self.pid(), Signal::SIGTERM)?;
        let status = self.0.wait()?;
        ensure!(status.success(), "the server ended with {status}");
        Ok(())
    }

    fn status_bytes(&self, name: &str) -> Result<u64> {
        process::byte_field(Path::new(&format!("/proc/{}/status", self.pid())), name)
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id().cast_signed())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
