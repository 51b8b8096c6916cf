//! The server as a process: its memory, its descriptors and its log.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::{Child, Command, Stdio};

use futures_util::future::join_all;
use subtarget_client::{Client, v1};
use subtarget_testkit::{PATIENCE, Port, eventually};
use tempfile::TempDir;

use crate::replica::BINARY;

/// A server whose log goes to a pipe that nobody reads.
struct Unheard {
    process: Child,
    address: String,
    folder: TempDir,
    _port: Port,
}

impl Unheard {
    /// Starts it under a low soft limit on descriptors.
    async fn serve(options: &[&str]) -> Self {
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let address = format!("127.0.0.1:{port}");
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -Sn 128 && exec "$@""#, "sh", BINARY]);
        shell.args(["serve", "--listen", &address]).args(options);
        let process = shell.current_dir(&folder).stderr(Stdio::piped()).spawn();
        let server = Self {
            process: process.unwrap(),
            address,
            folder,
            _port: port,
        };
        eventually("the server is up", async || {
            server.client().health().await.unwrap_or(false)
        })
        .await;
        server
    }

    fn client(&self) -> Client {
        let builder = Client::builder([&self.address]).timeout(10 * PATIENCE);
        builder.build().unwrap()
    }

    /// The words after `label` in a file of the process under `/proc`.
    fn reported(&self, file: &str, label: &str) -> Vec<String> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.process.id())).unwrap();
        let line = text.lines().find_map(|line| line.strip_prefix(label));
        line.unwrap().split_whitespace().map(Into::into).collect()
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[tokio::test]
async fn the_limit_on_descriptors_is_raised() {
    let server = Unheard::serve(&[]).await;
    let limits = server.reported("limits", "Max open files");
    assert_eq!(limits[0], limits[1]);
}

#[tokio::test]
async fn a_log_that_nobody_reads_stops_nothing() {
    let server = Unheard::serve(&[]).await;
    let client = server.client();
    // Each refusal logs about a kilobyte, and a pipe holds 64.
    let request = v1::ComputeTargetAbiRequest {
        toolchain: "x".repeat(900),
        triple: "x".repeat(900),
        ..Default::default()
    };
    let calls = async {
        for _ in 0..1000 {
            let refusal = client.query(request.clone()).await.unwrap_err();
            assert!(matches!(refusal, subtarget_client::Error::Refused(_)));
        }
    };
    tokio::time::timeout(PATIENCE, calls).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn many_large_answers_stay_within_the_bound_on_memory() {
    const MAX_MEMORY_KIB: u64 = 128 << 10;
    let server = Unheard::serve(&["--max-memory", "128MiB"]).await;
    let name = "n".repeat(2000);
    let define = |number| format!("define void @{name}{number}() {{ ret void }}\n");
    let path = server.folder.path().join("large.ll");
    fs::write(&path, String::from_iter((0..5000).map(define))).unwrap();
    let mut upload = server.client().upload(&[path]).await.unwrap().response;
    let large = upload.files.remove(0).digest.unwrap();

    let inspect = async |number| {
        let module = |source| v1::Module {
            name: "m".into(),
            source: Some(source),
        };
        let modules = vec![
            module(v1::module::Source::Digest(large.clone())),
            module(v1::module::Source::Text(define(number))),
        ];
        let response = (server.client().query(v1::InspectModulesRequest { modules })).await;
        response.unwrap().modules[0].function_groups[0]
            .functions
            .len()
    };
    assert_eq!(join_all((0..12).map(inspect)).await, [5000; 12]);
    let peak: u64 = server.reported("status", "VmHWM:")[0].parse().unwrap();
    assert!(peak <= MAX_MEMORY_KIB / 4 * 5, "the peak was {peak} KiB");
}
