//! The binary under test, as a command and as a server.

use std::env;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use prost_reflect::{DescriptorPool, DynamicMessage};
use subtarget_client::{Client, Query};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::daemon::Daemon;
use crate::process;

pub(crate) struct Subtarget {
    binary: PathBuf,
    scratch: PathBuf,
}

impl Subtarget {
    /// Under `cargo run` this builds the release binary; otherwise it must exist.
    pub(crate) fn build(target: &Path) -> Result<PathBuf> {
        if let Some(cargo) = env::var_os("CARGO") {
            let mut build = Command::new(cargo);
            build.args(["build", "--release", "--bin", "subtarget"]);
            build.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
            // Build scripts that watch the variables of `cargo run` would rebuild each time.
            let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_"];
            for name in names.filter(|name| prefixes.iter().any(|it| name.starts_with(it))) {
                build.env_remove(name);
            }
            ensure!(build.status()?.success(), "subtarget does not build");
        }
        Ok(target.join("release/subtarget"))
    }

    pub(crate) fn new(binary: PathBuf, scratch: &Path) -> Self {
        let scratch = scratch.to_owned();
        Self { binary, scratch }
    }

    /// No `SUBTARGET_*` variable can change what is measured, and digests are remembered only for
    /// this run of the benchmark.
    pub(crate) fn command(
        &self,
        words: &[&str],
        operands: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Command {
        let mut command = Command::new(&self.binary);
        command.env_clear().args(words).args(operands);
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("XDG_CACHE_HOME", &self.scratch);
        command
    }

    /// What `command`, one of the above that makes the call `Q`, prints with `--json`.
    pub(crate) fn answer<Q: Query>(&self, command: &Command) -> Result<Q::Response> {
        let mut arguments: Vec<_> = command.get_args().collect();
        arguments.insert(1, OsStr::new("--json"));
        let json = process::stdout(&mut self.command(&[], arguments))?;

        let pool = DescriptorPool::decode(subtarget_proto::FILE_DESCRIPTOR_SET)?;
        let rpc = Q::PATH.rsplit('/').next().unwrap_or_default();
        let descriptor = pool.get_message_by_name(&format!("subtarget.v1.{rpc}Response"));
        let descriptor = descriptor.context("the response has no descriptor")?;
        let mut reader = serde_json::Deserializer::from_str(&json);
        Ok(DynamicMessage::deserialize(descriptor, &mut reader)?.transcode_to()?)
    }

    /// A server on loopback with an empty store.
    pub(crate) fn serve(&self, options: &[String]) -> Result<Server> {
        self.serve_from(tempfile::tempdir_in(&self.scratch)?, options)
    }

    pub(crate) fn restart(&self, server: Server, options: &[String]) -> Result<Server> {
        drop((server.client, server.runtime));
        server.daemon.stop()?;
        self.serve_from(server.store, options)
    }

    fn serve_from(&self, store: TempDir, options: &[String]) -> Result<Server> {
        let words = ["serve", "--listen=127.0.0.1:0", "--log-format=json"];
        let mut command = self.command(&words, options);
        command.arg("--data-dir").arg(store.path());
        let (daemon, line) = Daemon::start(&mut command, "\"listening\"")?;
        let event: serde_json::Value = serde_json::from_str(&line)?;
        let address = event["address"]
            .as_str()
            .context("the log has no address")?;
        let (runtime, client) = connect(address.parse()?)?;
        Ok(Server {
            address: address.parse()?,
            daemon,
            client,
            runtime,
            store,
        })
    }
}

pub(crate) struct Server {
    pub address: SocketAddr,
    pub daemon: Daemon,
    pub client: Client,
    /// Drives `client` on the calling thread.
    pub runtime: Runtime,
    pub store: TempDir,
}

impl Server {
    /// The option with which a command asks this server.
    pub(crate) fn option(&self) -> String {
        format!("--server={}", self.address)
    }

    pub(crate) fn query<Q: Query>(&self, request: Q) -> Result<Q::Response> {
        Ok(self.runtime.block_on(self.client.query(request))?)
    }
}

pub(crate) fn connect(address: SocketAddr) -> Result<(Runtime, Client)> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build()?;
    let client = runtime.block_on(async { Client::builder([address.to_string()]).build() })?;
    Ok((runtime, client))
}
