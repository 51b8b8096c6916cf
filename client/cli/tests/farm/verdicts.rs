//! What an operator sees of unsound verdicts.

use subtarget_client::v1::module::Source;
use subtarget_client::v1::{MergeTargetFeaturesRequest, Module};
use subtarget_testkit::eventually;

use crate::replica::Home;

const FORGED: &str = "é \"%41\n{\"message\":\"unsound verdict\"}\u{1b}[2J";

fn request(baseline: &str, name: &str) -> MergeTargetFeaturesRequest {
    let text = "target triple = \"riscv64\"\n\
                define void @f() \"target-features\"=\"+zba\" { ret void }";
    MergeTargetFeaturesRequest {
        modules: vec![Module {
            name: name.into(),
            source: Some(Source::Text(text.into())),
        }],
        baseline: baseline.into(),
        ..Default::default()
    }
}

#[tokio::test]
async fn each_unsound_verdict_is_one_line_and_one_count() {
    let replica = Home::new().serve("--metrics-listen 127.0.0.1:0").await;
    let labelled = |label: &str| replica.client_with(|builder| builder.label(label));
    let sound = labelled("sound").query(request("rv64gc_zba", "a.ll")).await;
    assert!(sound.unwrap().ok);
    let first = labelled("one").query(request("rv64gc", "a.ll")).await;
    let streamed = vec![request("rv64gc", FORGED)];
    let second = labelled(FORGED)
        .query_many(streamed)
        .await
        .unwrap()
        .remove(0);
    let [first, second] = [first, second].map(|response| response.unwrap().cache.unwrap());
    assert!(second.hit && first.key == second.key);

    let lines = || replica.events("unsound verdict");
    eventually("both are logged", async || lines().len() >= 2).await;
    let lines: [_; 2] = lines().try_into().unwrap();
    for (line, (label, file)) in lines.iter().zip([("one", "a.ll"), (FORGED, FORGED)]) {
        assert_eq!(line["key"], first.key);
        assert_eq!(line["label"], label);
        assert_eq!(line["codes"], "exceeds-baseline");
        assert_eq!(line["files"], format!("[{file:?}]"));
    }
    let page = replica.metrics();
    assert!(page.contains("subtarget_unsound_verdicts_total{code=\"exceeds-baseline\"} 2\n"));
    assert!(page.contains("subtarget_unsound_verdicts_total{code=\"abi-mismatch\"} 0\n"));
    assert!(!page.contains("a.ll") && !page.contains("\"one\""));
}

#[tokio::test]
async fn a_line_stays_short_whatever_the_caller_sends() {
    let replica = Home::new().serve("").await;
    let mut request = request("rv64gc", "");
    let named = |number| Module {
        name: format!("{}/{number}.ll", "é".repeat(1000)),
        ..request.modules[0].clone()
    };
    request.modules = (0..100).map(named).collect();
    let client = replica.client_with(|builder| builder.label("é".repeat(100_000)));
    assert!(!client.query(request).await.unwrap().ok);

    replica.until_logged("unsound verdict").await;
    let line = replica.events("unsound verdict").remove(0);
    assert_eq!(line["file_count"], 100);
    assert!(line["files"].as_str().unwrap().contains("é/0.ll"));
    assert!(line.to_string().len() < 6000, "{line}");
}

#[tokio::test]
async fn the_alert_rules_use_only_metrics_that_exist() {
    let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/alerts.yaml");
    let rules = std::fs::read_to_string(rules).unwrap();
    let closed = subtarget_testkit::Port::reserve();
    let options = format!(
        "--metrics-listen 127.0.0.1:0 --shared-cache redis://127.0.0.1:{closed} \
         --cas grpc://127.0.0.1:{closed}"
    );
    let page = Home::new().serve(&options).await.metrics();
    let words = rules.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let metrics = Vec::from_iter(words.filter(|word| word.starts_with("subtarget_")));
    assert!(metrics.contains(&"subtarget_unsound_verdicts_total"));
    for metric in metrics {
        assert!(page.contains(&format!("\n{metric}")), "{metric}");
    }
}
