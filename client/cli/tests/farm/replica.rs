//! `subtarget serve` as a process.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use serde_json::Value;
use subtarget_client::v1::get_stats_response::SharedCache;
use subtarget_client::v1::subtarget_service_client::SubtargetServiceClient;
use subtarget_client::{Builder, Client, v1};
use subtarget_testkit::{PATIENCE, Valkey, eventually};
use tempfile::{NamedTempFile, TempDir};
use tonic::transport::Channel;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_subtarget");

/// A server's working directory, which outlives its processes.
#[derive(Clone)]
pub(crate) struct Home(Arc<TempDir>);

impl Home {
    pub(crate) fn new() -> Self {
        Self::under(std::env::temp_dir())
    }

    pub(crate) fn under(parent: impl AsRef<Path>) -> Self {
        Self(Arc::new(tempfile::tempdir_in(parent).unwrap()))
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.0.path().join("store")
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// Starts a server with `options`, separated by spaces, and waits until it listens.
    pub(crate) async fn serve(&self, options: &str) -> Replica {
        let mut replica = self.spawn(options);
        eventually("the server listens", async || {
            assert!(
                replica.process.try_wait().unwrap().is_none(),
                "the server exited"
            );
            !replica.events("listening").is_empty()
        })
        .await;
        replica
    }

    /// Starts a server and waits until it has joined `valkey`.
    pub(crate) async fn join(&self, valkey: &Valkey, options: &str) -> Replica {
        // No slowness of the machine may count as an outage.
        let mut options = format!(
            "{options} --shared-cache {} --shared-cache-timeout 1m",
            valkey.url()
        );
        if let Some((ca_file, password)) = valkey.ca_file().zip(valkey.password()) {
            self.write("valkey-ca", fs::read(ca_file).unwrap());
            self.write("valkey-password", format!("{password}\n"));
            options += " --shared-cache-ca valkey-ca --shared-cache-password-file valkey-password";
        }
        let replica = self.serve(&options).await;
        replica.until_shared_cache(SharedCache::Up).await;
        replica
    }

    /// The log of a server that must not start.
    pub(crate) async fn refusal(&self, options: &str) -> String {
        let mut replica = self.spawn(options);
        assert_eq!(replica.exit_status().await, Some(2));
        replica.log()
    }

    fn spawn(&self, options: &str) -> Replica {
        let log = NamedTempFile::new().unwrap();
        let process = Command::new(BINARY)
            .args("serve --data-dir store --log-format json".split(' '))
            .args(options.split_whitespace())
            .env_clear()
            .env("SUBTARGET_LISTEN", "127.0.0.1:0")
            .current_dir(&*self.0)
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        Replica {
            process,
            log,
            home: self.clone(),
        }
    }
}

/// Dropping it is `kill -9`.
pub(crate) struct Replica {
    process: Child,
    log: NamedTempFile,
    pub(crate) home: Home,
}

impl Replica {
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// The log's lines whose message has `part`. Every finished line must be JSON.
    pub(crate) fn events(&self, part: &str) -> Vec<Value> {
        let log = self.log();
        let lines = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        let events = lines.map(|line| serde_json::from_str::<Value>(line).expect(line));
        events
            .filter(|event| {
                event["message"]
                    .as_str()
                    .is_some_and(|message| message.contains(part))
            })
            .collect()
    }

    pub(crate) async fn until_logged(&self, part: &str) {
        eventually(&format!("the log says '{part}'"), async || {
            !self.events(part).is_empty()
        })
        .await;
    }

    fn announced(&self, field: &str) -> String {
        self.events("listening")[0][field]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub(crate) fn address(&self) -> String {
        self.announced("address")
    }

    pub(crate) fn client(&self) -> Client {
        self.client_with(|builder| builder)
    }

    /// It does not retry, so that no failure is hidden.
    pub(crate) fn client_with(&self, settings: impl FnOnce(Builder) -> Builder) -> Client {
        settings(
            Client::builder([self.address()])
                .retries(0)
                .timeout(10 * PATIENCE),
        )
        .build()
        .unwrap()
    }

    /// For what the client library hides: headers, and the chunks of an upload.
    pub(crate) async fn stub(&self) -> SubtargetServiceClient<Channel> {
        let endpoint = Channel::from_shared(format!("http://{}", self.address())).unwrap();
        SubtargetServiceClient::new(endpoint.connect().await.unwrap())
    }

    pub(crate) async fn stats(&self) -> v1::GetStatsResponse {
        self.client().stats().await.unwrap()
    }

    pub(crate) async fn until_shared_cache(&self, state: SharedCache) {
        eventually(state.as_str_name(), async || {
            self.stats().await.shared_cache() == state
        })
        .await;
    }

    /// The whole HTTP response.
    pub(crate) fn metrics(&self) -> String {
        let mut stream = TcpStream::connect(self.announced("metrics")).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    pub(crate) fn terminate(&self) {
        self.signal("TERM");
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) async fn exit_status(&mut self) -> Option<i32> {
        eventually("the server exits", async || {
            self.process.try_wait().unwrap().is_some()
        })
        .await;
        self.process.wait().unwrap().code()
    }

    /// Stops it in good order, and returns its log.
    pub(crate) async fn stop(mut self) -> String {
        self.terminate();
        assert_eq!(self.exit_status().await, Some(0));
        self.log()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("The log of server {}:\n{}", self.process.id(), self.log());
        }
    }
}
