//! Numbered files, and calls about them whose answers are checked.

use std::ops::Range;

use subtarget_client::v1::module::Source;
use subtarget_client::v1::{self, cache_info::Tier};
use subtarget_client::{Client, Error};
use subtarget_server::answer_locally;

use crate::replica::Home;

const EXTENSIONS: [&str; 8] = ["zba", "zbb", "zbc", "zbkb", "zbkx", "zbs", "zicond", "ztso"];

/// RISC-V IR with a function and extensions of its own, so that no file can pass for another.
pub(crate) fn text(number: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(number);
    let extensions = EXTENSIONS.iter().filter(|_| rng.u8(..4) == 0);
    let isa: String = extensions.map(|name| format!("_{name}1p0")).collect();
    format!(
        "target triple = \"riscv64-unknown-linux-gnu\"\n\
         define void @f{number}() \"target-features\"=\"+m\" {{ ret void }}\n\
         !llvm.module.flags = !{{!0}}\n\
         !0 = !{{i32 6, !\"riscv-isa\", !1}}\n\
         !1 = !{{!\"rv64i2p1_m2p0{isa}\"}}\n"
    )
}

pub(crate) fn digest(number: u64) -> v1::Digest {
    let text = text(number);
    v1::Digest {
        hash: blake3::hash(text.as_bytes()).to_string(),
        size_bytes: text.len() as i64,
        function: v1::digest::Function::Blake3.into(),
    }
}

fn name(number: u64) -> String {
    format!("{number}.ll")
}

fn modules(numbers: impl IntoIterator<Item = u64>, have: Have) -> Vec<v1::Module> {
    let module = |number| v1::Module {
        name: name(number),
        source: Some(match have {
            Have::Contents => Source::Text(text(number)),
            Have::Digests => Source::Digest(digest(number)),
        }),
    };
    numbers.into_iter().map(module).collect()
}

/// What the caller has of the files.
#[derive(Clone, Copy)]
pub(crate) enum Have {
    Contents,
    Digests,
}

pub(crate) fn merge_request(files: Range<u64>, have: Have) -> v1::MergeTargetFeaturesRequest {
    v1::MergeTargetFeaturesRequest {
        modules: modules(files, have),
        baseline: "rv64gc_zba_zbb".into(),
        ..Default::default()
    }
}

fn check_merge(files: Range<u64>, mut response: v1::MergeTargetFeaturesResponse) -> v1::CacheInfo {
    let cache = response.cache.take().unwrap();
    assert_eq!(
        response,
        answer_locally(merge_request(files, Have::Contents), &[]).unwrap()
    );
    cache
}

/// Merges the files and checks the answer.
pub(crate) async fn try_merge(
    client: &Client,
    files: Range<u64>,
    have: Have,
) -> Result<v1::CacheInfo, Error> {
    let response = client.query(merge_request(files.clone(), have)).await?;
    Ok(check_merge(files, response))
}

/// As [`try_merge`]. The tier is unspecified for an answer that was computed.
pub(crate) async fn merge(client: &Client, files: Range<u64>, have: Have) -> Tier {
    try_merge(client, files, have).await.unwrap().tier()
}

/// Fetches the merge of `files` by its key, and checks it.
pub(crate) async fn fetch_merge(
    client: &Client,
    key: &str,
    files: Range<u64>,
) -> Result<Tier, Error> {
    let request = v1::GetDecisionRequest {
        key: key.into(),
        names: files.clone().map(name).collect(),
    };
    match client.query(request).await?.decision {
        Some(v1::get_decision_response::Decision::MergeTargetFeatures(response)) => {
            Ok(check_merge(files, response).tier())
        }
        other => panic!("not a merge: {other:?}"),
    }
}

/// Those of the files that the server lacks. What it says of each of the others is checked.
pub(crate) async fn missing(client: &Client, files: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let files: Vec<u64> = files.into_iter().collect();
    let request = v1::FindMissingModulesRequest {
        digests: files.iter().copied().map(digest).collect(),
    };
    let lacking = client.query(request).await.unwrap().missing;
    let (missing, known): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| lacking.contains(&digest(*file)));
    if !known.is_empty() {
        let inspect = |have| v1::InspectModulesRequest {
            modules: modules(known.clone(), have),
        };
        let response = client.query(inspect(Have::Digests)).await.unwrap();
        assert_eq!(
            response.modules,
            answer_locally(inspect(Have::Contents), &[])
                .unwrap()
                .modules
        );
    }
    missing
}

/// Asserts that the server has every file, and has it right.
pub(crate) async fn expect_known(client: &Client, files: impl IntoIterator<Item = u64>) {
    assert_eq!(
        missing(client, files).await,
        [0; 0],
        "these files are missing"
    );
}

/// Uploads files that the server lacks, and returns whether it shared them.
pub(crate) async fn upload(client: &Client, files: Range<u64>) -> bool {
    let sandbox = Home::new();
    let paths: Vec<_> = files
        .map(|number| sandbox.write(&name(number), text(number)))
        .collect();
    let upload = client.upload(&paths).await.unwrap();
    assert_eq!(upload.sent_files, paths.len());
    upload.response.shared
}
