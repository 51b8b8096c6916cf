//! Metrics, request IDs, and the page that describes them.

use std::process::Command;

use subtarget_testkit::Port;

use crate::replica::{BINARY, Home};
use crate::work::{Have, merge, merge_request, try_merge};

fn sample(page: &str, series: &str) -> f64 {
    let value = page
        .lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value
        .unwrap_or_else(|| panic!("no {series} in {page}"))
        .parse()
        .unwrap()
}

#[tokio::test]
async fn the_metrics_page_counts_what_happened() {
    let home = Home::new();
    let earlier = home.serve("").await;
    merge(&earlier.client(), 0..3, Have::Contents).await;
    earlier.stop().await;

    let replica = home.serve("--metrics-listen 127.0.0.1:0").await;
    let client = replica.client();
    for _ in 0..2 {
        merge(&client, 0..3, Have::Digests).await;
    }
    try_merge(&client, 3..4, Have::Digests).await.unwrap_err();
    replica
        .stub()
        .await
        .merge_target_features(merge_request(4..6, Have::Contents))
        .await
        .unwrap();

    let page = replica.metrics();
    assert!(
        page.starts_with("HTTP/1.0 200")
            && page.contains("application/openmetrics-text")
            && page.ends_with("# EOF\n"),
        "{page}"
    );
    for (series, expected) in [
        (
            r#"subtarget_calls_total{rpc="MergeTargetFeatures",code="OK"}"#,
            3.0,
        ),
        (
            r#"subtarget_calls_total{rpc="MergeTargetFeatures",code="FAILED_PRECONDITION"}"#,
            1.0,
        ),
        (
            r#"subtarget_call_duration_seconds_count{rpc="MergeTargetFeatures"}"#,
            4.0,
        ),
        (r#"subtarget_cache_hits_total{tier="shared"}"#, 0.0),
        ("subtarget_files_read_total", 2.0),
        ("subtarget_shed_calls_total", 0.0),
        ("subtarget_memory_evictions_total", 0.0),
        ("subtarget_disk_writable", 1.0),
    ] {
        assert_eq!(sample(&page, series), expected, "{series}");
    }
    for series in [
        r#"subtarget_cache_hits_total{tier="memory"}"#,
        r#"subtarget_cache_hits_total{tier="disk"}"#,
        "subtarget_cache_misses_total",
        "subtarget_received_bytes_total",
        "subtarget_sent_bytes_total",
        "subtarget_memory_bytes",
        "subtarget_disk_bytes",
    ] {
        assert!(sample(&page, series) > 0.0, "{series}");
    }
    assert!(!page.contains("subtarget_shared_up"));
}

#[tokio::test]
async fn a_request_id_is_in_both_the_response_and_the_log() {
    let replica = Home::new().serve("--log info,subtarget_server=debug").await;
    let mut stub = replica.stub().await;
    for (sent, is_kept, have, code) in [
        (None, false, Have::Digests, "FAILED_PRECONDITION"),
        (None, false, Have::Contents, "OK"),
        (Some("build-7.link_2"), true, Have::Contents, "OK"),
        (Some("two \"words\""), false, Have::Contents, "OK"),
    ] {
        let mut request = tonic::Request::new(merge_request(0..2, have));
        if let Some(id) = sent {
            request
                .metadata_mut()
                .insert("x-request-id", id.parse().unwrap());
        }
        let headers = match stub.merge_target_features(request).await {
            Ok(response) => response.metadata().clone(),
            Err(status) => status.metadata().clone(),
        };
        let id = headers.get("x-request-id").unwrap().to_str().unwrap();
        assert_eq!(Some(id) == sent, is_kept, "{id}");

        let is_logged = async || replica.log().contains(&format!("\"{id}\""));
        subtarget_testkit::eventually("the call is logged", is_logged).await;
        let mut calls = replica.events("call");
        calls.retain(|call| call["request_id"] == id);
        assert_eq!(calls.len(), 1, "{id}");
        assert_eq!(
            [&calls[0]["rpc"], &calls[0]["code"]],
            ["MergeTargetFeatures", code]
        );
    }
}

#[tokio::test]
async fn the_operations_page_names_every_setting_and_metric() {
    let manual = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/operations.md"
    ))
    .unwrap();
    let help = Command::new(BINARY)
        .args(["serve", "--help"])
        .output()
        .unwrap();
    let help = String::from_utf8(help.stdout).unwrap();
    let first_words = help
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let settings: Vec<_> = first_words.filter(|word| word.starts_with("--")).collect();
    assert!(settings.contains(&"--max-disk"));

    let closed = Port::reserve();
    let options = format!("--metrics-listen 127.0.0.1:0 --shared-cache redis://127.0.0.1:{closed}");
    let page = Home::new().serve(&options).await.metrics();
    assert_eq!(sample(&page, "subtarget_shared_up"), 0.0);
    let metrics = page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());

    for name in settings.into_iter().chain(metrics) {
        assert!(
            manual.contains(&format!("`{name}")),
            "docs/operations.md lacks {name}"
        );
    }
}
