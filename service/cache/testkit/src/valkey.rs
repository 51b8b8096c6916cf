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
    /// Valkey's default with TLS: clients must show a certificate too.
    MutualTls,
}

impl Security {
    fn has_tls(self) -> bool {
        !matches!(self, Security::Open)
    }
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
        if security.has_tls() {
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
            Security::TlsAndPassword | Security::MutualTls => {
                format!("valkeys://{}", self.address())
            }
        }
    }

    pub fn ca_file(&self) -> Option<PathBuf> {
        (self.security.has_tls()).then(|| self.dir.path().join("ca.pem"))
    }

    /// The certificate and the key that a client must show, if it must.
    pub fn identity_files(&self) -> Option<[PathBuf; 2]> {
        matches!(self.security, Security::MutualTls)
            .then(|| ["cert.pem", "key.pem"].map(|name| self.dir.path().join(name)))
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

    /// Stops the first node as a lost machine would, and gives its slots to the second.
    pub fn lose_first_node(&self) {
        let lost = self.run("CLUSTER MYID");
        let pid = self.nodes[0].process.as_ref().unwrap().id().to_string();
        assert!(
            Command::new("kill")
                .args(["-STOP", &pid])
                .status()
                .unwrap()
                .success()
        );
        for node in &self.nodes[1..] {
            assert_eq!(self.run_on(node, &format!("CLUSTER FORGET {lost}")), "OK");
        }
        let last = SLOTS / self.nodes.len() - 1;
        let claim = format!("CLUSTER ADDSLOTSRANGE 0 {last}");
        assert_eq!(self.run_on(&self.nodes[1], &claim), "OK");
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
        if self.security.has_tls() {
            cli.args("--tls --cacert ca.pem --cert cert.pem --key key.pem".split(' '));
        }
        if let Some(password) = self.password() {
            cli.args(["-a", password]);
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
                Security::TlsAndPassword | Security::MutualTls => format!(
                    "--port 0 --tls-port {port} --tls-cluster yes \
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
                server.args(["--requirepass", PASSWORD, "--tls-auth-clients", "no"]);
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
