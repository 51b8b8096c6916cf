//! Files that come from a Remote Execution CAS.

mod mock;

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use subtarget_proto::v1::{Digest, MergeTargetFeaturesResponse};
use subtarget_server::{CasConfig, Config};
use subtarget_testkit::{Authority, PATIENCE, Port, eventually};
use tonic::{Code, Status};

use crate::harness::{TestServer, assert_status, blake3, by_digest, merge, padded, riscv, sha256};
use mock::{Behaviour, MockCas};

const LARGE: usize = 5 << 20;

fn module(size: usize) -> String {
    padded(&riscv("lp64d"), size)
}

async fn server_for(address: &str, adjust: impl FnOnce(&mut CasConfig, &mut Config)) -> TestServer {
    let mut cas = CasConfig::new(format!("grpc://{address}"));
    cas.timeout = PATIENCE;
    TestServer::with(|config| {
        adjust(&mut cas, config);
        config.cas = Some(cas);
    })
    .await
}

async fn ask(server: &TestServer, all: &[Digest]) -> Result<MergeTargetFeaturesResponse, Status> {
    let named = |(at, digest): (_, &Digest)| by_digest(&format!("{at}.ll"), digest.clone());
    let request = merge(all.iter().enumerate().map(named));
    let response = server.stub().merge_target_features(request).await?;
    Ok(response.into_inner())
}

#[track_caller]
fn assert_miss(outcome: Result<MergeTargetFeaturesResponse, Status>, name: &str) {
    let words = format!("{name}: unknown digest");
    assert_status(&outcome.unwrap_err(), Code::FailedPrecondition, &words);
}

#[tokio::test]
async fn small_blobs_come_in_batches_within_the_limit_and_large_ones_as_streams() {
    let cas = MockCas::start(None);
    cas.with(|state| (state.batch_limit, state.instance) = (4000, "main/x".into()));
    let sizes = (1000..1009).chain([4001, LARGE]);
    let digests = Vec::from_iter(sizes.map(|size| cas.put(&module(size))));
    let server = server_for(&cas.address, |cas, config| {
        cas.instance_name = "main/x".into();
        // This sends the large blob through the disk.
        config.max_memory = 64 << 20;
    });
    let server = server.await;

    assert_eq!(ask(&server, &digests).await.unwrap().abi, "lp64d");
    ask(&server, &digests[1..]).await.unwrap();
    let (batches, streams) = cas.with(|state| (state.batches.clone(), state.streams));
    assert_eq!((batches.len(), batches.concat().len(), streams), (3, 9, 2));
    assert!(
        batches
            .iter()
            .all(|sizes| sizes.iter().sum::<i64>() <= 4000)
    );
    assert_eq!(server.missing(&[blake3(&module(LARGE))]).await, []);
}

#[tokio::test]
async fn an_absent_blob_is_a_miss_and_the_rest_of_its_batch_is_kept() {
    let cas = MockCas::start(None);
    let (present, absent) = (cas.put(&module(1000)), sha256(&module(1001)));
    let server = server_for(&cas.address, |_, _| {}).await;
    assert_miss(ask(&server, &[present.clone(), absent]).await, "1.ll");
    assert_miss(ask(&server, &[sha256(&module(LARGE))]).await, "0.ll");
    assert_miss(ask(&server, &[blake3(&module(1002))]).await, "0.ll");
    ask(&server, &[present]).await.unwrap();
    assert_eq!(cas.with(|state| state.batches.len()), 1);
}

#[tokio::test]
async fn what_the_cas_has_is_not_missing() {
    let cas = MockCas::start(None);
    let digests = [cas.put(&module(1000)), sha256(&module(1001))];
    let server = server_for(&cas.address, |_, _| {}).await;
    assert_eq!(server.missing(&digests).await, digests[1..]);
}

#[tokio::test]
async fn concurrent_callers_share_one_fetch() {
    let cas = MockCas::start(None);
    cas.with(|state| state.behaviour = Behaviour::Slow);
    let digests = [1000, 1001, 1000, LARGE].map(|size| cas.put(&module(size)));
    let server = server_for(&cas.address, |_, _| {}).await;
    for outcome in join_all((0..16).map(|at| ask(&server, &digests[at % 4..]))).await {
        outcome.unwrap();
    }
    let fetched = cas.with(|state| (state.batches.concat().len(), state.streams));
    assert_eq!(fetched, (2, 1));
}

#[tokio::test]
async fn a_cas_that_is_wrong_or_failing_is_a_miss_until_it_recovers() {
    use Behaviour::{Honest, RefusesBatches, TooLong, TooShort, Unavailable, WrongBytes};
    let cas = MockCas::start(None);
    cas.with(|state| state.batch_limit = 2000);
    let digests = [1000, 3000].map(|size| cas.put(&module(size)));
    let server = server_for(&cas.address, |_, _| {}).await;
    for behaviour in [WrongBytes, TooShort, TooLong, Unavailable] {
        cas.with(|state| state.behaviour = behaviour);
        assert_miss(ask(&server, &digests).await, "0.ll and 1 more");
    }
    assert_eq!(server.stats().await.files_read, 0);
    for (behaviour, digests) in [(RefusesBatches, &digests[..1]), (Honest, &digests)] {
        cas.with(|state| state.behaviour = behaviour);
        ask(&server, digests).await.unwrap();
    }
}

#[tokio::test]
async fn a_cas_that_is_silent_or_gone_is_a_miss() {
    let (cas, closed) = (MockCas::start(None), Port::reserve());
    cas.with(|state| state.behaviour = Behaviour::Silent);
    let digests = [cas.put(&module(1000))];
    for address in [cas.address.clone(), format!("127.0.0.1:{closed}")] {
        let server = server_for(&address, |cas, _| cas.timeout = Duration::from_millis(100)).await;
        assert_miss(ask(&server, &digests).await, "0.ll");
    }
}

#[tokio::test]
async fn a_blob_that_cannot_be_read_or_is_too_large_is_refused_by_name() {
    let cas = MockCas::start(None);
    let [good, large] = [1000, 3000].map(|size| cas.put(&module(size)));
    let server = server_for(&cas.address, |_, config| config.limits.max_file = 2000).await;
    let refusal = ask(&server, &[large]).await.unwrap_err();
    assert_status(&refusal, Code::InvalidArgument, "--max-file");
    assert!(cas.with(|state| state.batches.is_empty() && state.streams == 0));
    let refusal = ask(&server, &[good, cas.put("\x7fELF")]).await.unwrap_err();
    assert_status(&refusal, Code::InvalidArgument, "1.ll: ");
}

#[tokio::test]
async fn headers_follow_their_file_and_go_over_mutual_tls() {
    let (authority, folder) = (Authority::generate(), tempfile::tempdir().unwrap());
    let write = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let cas = MockCas::start(Some((authority.issue(), authority.pem())));
    let own = authority.issue();
    let trusting = |pem: String| {
        let (own, address) = (&own, &cas.address);
        server_for(address, move |cas, _| {
            cas.url = format!("grpcs://{address}");
            cas.ca_file = Some(write("ca", &pem));
            cas.identity_files = Some((write("cert", &own.certificate), write("key", &own.key)));
            cas.header_file = Some(write("headers", "\u{feff}X-Key: one\r\n"));
        })
    };
    let digests = [cas.put(&module(1000))];
    let distrustful = trusting(Authority::generate().pem()).await;
    assert_miss(ask(&distrustful, &digests).await, "0.ll");

    let server = trusting(authority.pem()).await;
    ask(&server, &digests).await.unwrap();
    assert!(cas.with(|state| state.headers["x-key"] == "one"));
    write("headers", "x-key=two");
    eventually("the new header is sent", async || {
        server.missing(&[sha256("")]).await;
        cas.with(|state| state.headers["x-key"] == "two")
    })
    .await;
}

struct KillOnDrop(std::process::Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "needs bgd, from BuildGrid"]
async fn files_come_from_buildgrid() {
    let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    let address = format!("127.0.0.1:{port}");
    let settings = format!(
        "server: [!channel {{address: '{address}', insecure-mode: true}}]\n\
         thread-pool-size: 16\n\
         instances:\n\
         - name: farm\n  \
           storages: [!lru-storage &blobs {{size: 64M}}]\n  \
           services: [!cas {{storage: *blobs}}, !bytestream {{storage: *blobs}}]\n"
    );
    fs::write(folder.path().join("settings.yml"), settings).unwrap();
    let bgd = |line: &str| {
        let mut command = Command::new("bgd");
        command.args(line.split(' ')).current_dir(&folder);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let _cas = KillOnDrop(bgd("server start settings.yml").spawn().unwrap());

    // Together the smaller ones are too much for one batch.
    let texts = [1000, 1 << 20, 3 << 19, 7 << 18, LARGE].map(module);
    let mut upload = format!("cas --remote http://{address} --instance-name farm upload-file");
    for (at, text) in texts.iter().enumerate() {
        fs::write(folder.path().join(at.to_string()), text).unwrap();
        upload += &format!(" {at}");
    }
    let listens = async || std::net::TcpStream::connect(&address).is_ok();
    eventually("BuildGrid listens", listens).await;
    assert!(bgd(&upload).status().unwrap().success());

    let server = server_for(&address, |cas, _| cas.instance_name = "farm".into()).await;
    let mut digests = Vec::from_iter(texts.iter().map(|text| sha256(text)));
    digests.extend([1001, LARGE + 1].map(|size| sha256(&module(size))));
    assert_miss(ask(&server, &digests).await, "5.ll and 1 more");
    assert_eq!(ask(&server, &digests[..5]).await.unwrap().abi, "lp64d");
    assert_eq!(server.stats().await.files_read, 5);
}
