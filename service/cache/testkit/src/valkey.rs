//! Real Valkey servers on loopback.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::{Authority, Port, eventually};

const PASSWORD: &str = "open sesame/@";
const SLOTS: usize = 16384;

#[derive(Clone, Copy)]
pub enum Security {
    Open,
    TlsAndPassword,
}

/// One server, or a cluster of several.
pub struct Valkey {
    dir: TempDir,
    security: Security,
    nodes: Vec<Node>,
}

struct Node {
    port: Port,
    bus_port: Port,
    process: Option<Child>,
}

impl Valkey {
    pub async fn new(node_count: usize, security: Security) -> Valkey {
        let node = |_| Node {
            port: Port::reserve(),
            bus_port: Port::reserve(),
            process: None,
        };
        let mut valkey = Valkey {
            dir: tempfile::tempdir().unwrap(),
            security,
            nodes: (0..node_count).map(node).collect(),
        };
        if let Security::TlsAndPassword = security {
            let authority = Authority::generate();
            let identity = authority.issue();
            for (name, pem) in [
                ("ca.pem", authority.pem()),
                ("cert.pem", identity.certificate),
                ("key.pem", identity.key),
            ] {
                fs::write(valkey.dir.path().join(name), pem).unwrap();
            }
        }
        valkey.spawn().await;
        if node_count > 1 {
            valkey.form_cluster();
        }
        valkey.until_ready().await;
        valkey
    }

    /// The first node's.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.nodes[0].port)
    }

    pub fn url(&self) -> String {
        match self.security {
            Security::Open => format!("redis://{}", self.address()),
            Security::TlsAndPassword => format!("valkeys://{}", self.address()),
        }
    }

    pub fn ca_file(&self) -> Option<PathBuf> {
        matches!(self.security, Security::TlsAndPassword).then(|| self.dir.path().join("ca.pem"))
    }

    pub fn password(&self) -> Option<&'static str> {
        matches!(self.security, Security::TlsAndPassword).then_some(PASSWORD)
    }

    pub fn stop(&mut self) {
        for mut process in self.nodes.iter_mut().filter_map(|node| node.process.take()) {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Comes back empty, on the same ports.
    pub async fn restart(&mut self) {
        self.spawn().await;
        self.until_ready().await;
    }

    /// Runs a command whose words are separated by spaces, following redirections.
    pub fn run(&self, command: &str) -> String {
        self.run_on(&self.nodes[0], command)
    }

    pub fn run_everywhere(&self, command: &str) -> String {
        self.nodes
            .iter()
            .map(|node| self.run_on(node, command) + "\n")
            .collect()
    }

    pub fn keys_by_node(&self) -> Vec<usize> {
        self.nodes
            .iter()
            .map(|node| self.run_on(node, "DBSIZE").parse().unwrap())
            .collect()
    }

    fn run_on(&self, node: &Node, command: &str) -> String {
        let mut cli = Command::new("valkey-cli");
        cli.current_dir(&self.dir)
            .args(["-c", "-h", "127.0.0.1", "-p", &node.port.to_string()]);
        if let Security::TlsAndPassword = self.security {
            cli.args(["--tls", "--cacert", "ca.pem", "-a", PASSWORD]);
        }
        let output = cli
            .args(command.split(' '))
            .output()
            .expect("valkey-cli on PATH");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    async fn spawn(&mut self) {
        let is_cluster = self.nodes.len() > 1;
        for Node {
            port,
            bus_port,
            process,
        } in &mut self.nodes
        {
            let mut options = match self.security {
                Security::Open => format!("--port {port}"),
                Security::TlsAndPassword => format!(
                    "--port 0 --tls-port {port} --tls-cluster yes --tls-auth-clients no \
                     --tls-cert-file cert.pem --tls-key-file key.pem --tls-ca-cert-file ca.pem"
                ),
            };
            if is_cluster {
                options += &format!(
                    " --cluster-enabled yes --cluster-port {bus_port} --cluster-config-file {port}.conf"
                );
            }
            let mut server = Command::new("valkey-server");
            server
                .current_dir(&self.dir)
                .args(["--bind", "127.0.0.1", "--save", ""])
                .args(options.split(' '));
            if let Security::TlsAndPassword = self.security {
                server.args(["--requirepass", PASSWORD]);
            }
            *process = Some(
                server
                    .stdout(Stdio::null())
                    .spawn()
                    .expect("valkey-server on PATH"),
            );
        }
        self.until_all_say("PING", "PONG").await;
    }

    fn form_cluster(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            let [first, end] = [index, index + 1].map(|index| index * SLOTS / self.nodes.len());
            assert_eq!(
                self.run_on(node, &format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1)),
                "OK"
            );
            assert_eq!(
                self.run(&format!(
                    "CLUSTER MEET 127.0.0.1 {} {}",
                    node.port, node.bus_port
                )),
                "OK"
            );
        }
    }

    async fn until_ready(&self) {
        if self.nodes.len() > 1 {
            self.until_all_say("CLUSTER INFO", "cluster_state:ok").await;
        }
    }

    async fn until_all_say(&self, command: &str, reply: &str) {
        let all_say = async || {
            self.nodes
                .iter()
                .all(|node| self.run_on(node, command).contains(reply))
        };
        eventually(&format!("Valkey says {reply}"), all_say).await;
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.stop();
    }
}
