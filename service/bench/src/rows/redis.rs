//! Redis or Valkey under its own benchmark tool.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::daemon::Daemon;
use crate::load::{CONNECTIONS, IN_FLIGHT};
use crate::process::{run, stdout};

const CALLS: usize = 1_000_000;
/// The one key that the benchmark tool uses.
const KEY: &str = "key:__rand_int__";

pub(super) struct Redis {
    /// `redis` or `valkey`.
    pub flavour: &'static str,
    port: u16,
    daemon: Daemon,
}

impl Redis {
    /// A server on loopback that holds one value.
    pub(super) fn start(value_bytes: usize) -> Result<Self> {
        let server = |flavour| Command::new(format!("{flavour}-server"));
        let is_installed = |flavour: &&'static str| run(server(*flavour).arg("--version")).is_ok();
        let flavour = ["redis", "valkey"].into_iter().find(is_installed);
        let flavour = flavour.context("neither redis-server nor valkey-server is on PATH")?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        let mut command = server(flavour);
        command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--save",
            "",
        ]);
        let (daemon, _) = Daemon::start(&mut command, "Ready to accept connections")?;

        let redis = Self {
            flavour,
            port,
            daemon,
        };
        run(redis
            .tool("cli")
            .args(["set", KEY, &"x".repeat(value_bytes)]))?;
        Ok(redis)
    }

    /// Calls a second, and the server's CPU seconds a call.
    pub(super) fn pipelined_gets(&self) -> Result<[f64; 2]> {
        let mut command = self.tool("benchmark");
        for (option, value) in [("-c", CONNECTIONS), ("-P", IN_FLIGHT), ("-n", CALLS)] {
            command.args([option, &value.to_string()]);
        }
        let before = self.daemon.cpu_seconds()?;
        let report = stdout(command.args(["-t", "get", "--csv"]))?;
        let cpu = self.daemon.cpu_seconds()? - before;

        let stats = stdout(self.tool("cli").args(["info", "stats"]))?;
        ensure!(stats.contains("keyspace_misses:0\r"), "a GET missed");
        let row = report.lines().find_map(|it| it.strip_prefix("\"GET\",\""));
        let rate = row.and_then(|row| row.split('"').next());
        let rate = rate.with_context(|| format!("no rate in {report:?}"))?;
        Ok([rate.parse()?, cpu / CALLS as f64])
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(format!("{}-{name}", self.flavour));
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]);
        command
    }
}
