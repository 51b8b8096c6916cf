//! A server on loopback, and small inputs for it.

use subtarget_client::Client;
use subtarget_proto::v1::subtarget_service_client::SubtargetServiceClient;
use subtarget_proto::v1::{self, digest::Function, module::Source};
use subtarget_server::{Config, Server};
use tempfile::TempDir;
use tonic::transport::Channel;
use tonic::{Code, Status};

pub(crate) type Stub = SubtargetServiceClient<Channel>;

pub(crate) struct TestServer {
    pub server: Server,
    pub config: Config,
    directory: TempDir,
}

impl TestServer {
    pub(crate) async fn start() -> Self {
        Self::with(|_| {}).await
    }

    pub(crate) async fn with(adjust: impl FnOnce(&mut Config)) -> Self {
        let directory = TempDir::new().unwrap();
        let mut config = Config::new(directory.path().join("store"));
        config.listen.set_port(0);
        adjust(&mut config);
        let server = Server::start(config.clone()).await.unwrap();
        Self {
            server,
            config,
            directory,
        }
    }

    pub(crate) async fn restart(self) -> Self {
        self.server.stop().await;
        Self {
            server: Server::start(self.config.clone()).await.unwrap(),
            ..self
        }
    }

    pub(crate) fn address(&self) -> String {
        self.server.address().to_string()
    }

    /// A new connection through the client library.
    pub(crate) fn client(&self) -> Client {
        Client::builder([self.address()])
            .retries(0)
            .build()
            .unwrap()
    }

    pub(crate) fn channel(&self) -> Channel {
        Channel::from_shared(format!("http://{}", self.address()))
            .unwrap()
            .connect_lazy()
    }

    /// A new connection that sends requests exactly as they are given.
    pub(crate) fn stub(&self) -> Stub {
        Stub::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub(crate) async fn stats(&self) -> v1::GetStatsResponse {
        self.client().stats().await.unwrap()
    }

    pub(crate) async fn missing(&self, digests: &[v1::Digest]) -> Vec<v1::Digest> {
        let request = v1::FindMissingModulesRequest {
            digests: digests.to_vec(),
        };
        self.client().query(request).await.unwrap().missing
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> std::path::PathBuf {
        let path = self.directory.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }
}

/// A RISC-V module for `abi`, whose function `tuned` needs Zba besides.
pub(crate) fn riscv(abi: &str) -> String {
    format!(
        r#"target triple = "riscv64-unknown-linux-gnu"
define void @tuned() "target-features"="+d,+zba" {{ ret void }}
!llvm.module.flags = !{{!0, !1}}
!0 = !{{i32 1, !"target-abi", !"{abi}"}}
!1 = !{{i32 6, !"riscv-isa", !{{!"rv64i2p1_f2p2_d2p2_zicsr2p0"}}}}
"#
    )
}

/// The same module, made `size` bytes long by a comment.
pub(crate) fn padded(text: &str, size: usize) -> String {
    format!("{text};{}", " ".repeat(size - text.len() - 1))
}

pub(crate) fn sha256(text: &str) -> v1::Digest {
    v1::Digest {
        hash: hex::encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes())),
        size_bytes: text.len() as i64,
        ..Default::default()
    }
}

pub(crate) fn blake3(text: &str) -> v1::Digest {
    v1::Digest {
        hash: blake3::hash(text.as_bytes()).to_string(),
        size_bytes: text.len() as i64,
        function: Function::Blake3.into(),
    }
}

pub(crate) fn text(name: &str, text: &str) -> v1::Module {
    v1::Module {
        name: name.into(),
        source: Some(Source::Text(text.into())),
    }
}

pub(crate) fn by_digest(name: &str, digest: v1::Digest) -> v1::Module {
    v1::Module {
        name: name.into(),
        source: Some(Source::Digest(digest)),
    }
}

pub(crate) fn merge(
    modules: impl IntoIterator<Item = v1::Module>,
) -> v1::MergeTargetFeaturesRequest {
    v1::MergeTargetFeaturesRequest {
        modules: modules.into_iter().collect(),
        ..Default::default()
    }
}

pub(crate) fn link(modules: impl IntoIterator<Item = v1::Module>) -> v1::CheckLinkRequest {
    let input = |module| v1::LinkInput {
        module: Some(module),
        ..Default::default()
    };
    v1::CheckLinkRequest {
        inputs: modules.into_iter().map(input).collect(),
        ..Default::default()
    }
}

pub(crate) fn abi(arch: &str) -> v1::ComputeTargetAbiRequest {
    v1::ComputeTargetAbiRequest {
        triple: "riscv64".into(),
        arch: arch.into(),
        ..Default::default()
    }
}

#[track_caller]
pub(crate) fn assert_status(status: &Status, code: Code, words: &str) {
    assert_eq!(status.code(), code, "{status:?}");
    assert!(
        status.message().contains(words),
        "{:?} lacks {words:?}",
        status.message()
    );
}
