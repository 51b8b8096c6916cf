//! What must stay true of the repository as a whole.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each crate with those of [`GUARDED`], and of our own crates, that it may use.
const ALLOWED: [(&str, &[&str]); 9] = [
    ("subtarget-proto", &["prost", "tonic"]),
    (
        "subtarget-link",
        &[
            "object",
            "subtarget-proto",
            "subtarget-readers",
            "subtarget-rules",
        ],
    ),
    ("subtarget-rules", &[]),
    ("subtarget-readers", &["object", "subtarget-rules"]),
    ("subtarget-migrations", &["sled"]),
    (
        "subtarget-cache",
        &["redis", "sled", "subtarget-migrations", "tokio"],
    ),
    (
        "subtarget-server",
        &[
            "prost",
            "subtarget-cache",
            "subtarget-proto",
            "subtarget-readers",
            "subtarget-rules",
            "tokio",
            "tonic",
        ],
    ),
    (
        "subtarget-client",
        &["prost", "subtarget-proto", "tokio", "tonic"],
    ),
    (
        "subtarget",
        &[
            "prost",
            "subtarget-client",
            "subtarget-link",
            "subtarget-proto",
            "subtarget-server",
            "tokio",
            "tonic",
        ],
    ),
];

/// Crates that bring a whole concern with them.
const GUARDED: [&str; 6] = ["object", "prost", "redis", "sled", "tokio", "tonic"];

#[test]
fn dependencies_point_inward() {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .current_dir(root())
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    for (name, allowed) in ALLOWED {
        let package = packages
            .iter()
            .find(|package| package["name"] == name)
            .unwrap();
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let used = dependencies
            .filter(|used| used["kind"].is_null())
            .map(|used| used["name"].as_str().unwrap());
        for used in used.filter(|used| used.starts_with("subtarget") || GUARDED.contains(used)) {
            assert!(
                allowed.contains(&used),
                "{name} must not depend on {used}; see ARCHITECTURE.md"
            );
        }
    }
}

#[test]
fn the_diagnostics_page_explains_exactly_the_codes_that_exist() {
    let page = std::fs::read_to_string(root().join("docs/diagnostics.md")).unwrap();
    let rows = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    let explained =
        rows.filter(|(_, rest)| rest.split(" | ").filter(|cell| cell.len() > 3).count() == 3);
    let explained: BTreeSet<&str> = explained.map(|(code, _)| code).collect();
    let codes = subtarget_server::diagnostic_codes().into_iter();
    assert_eq!(explained, codes.collect());
}

#[test]
#[ignore = "needs gcc 12 for x86-64"]
fn the_readme_shows_what_its_commands_print() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let (_, rest) = readme.split_once("```console\n").unwrap();
    let lines = rest.split_once("```").unwrap().0.split_inclusive('\n');
    let (commands, shown): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("$ "));
    let script = format!(
        r#"subtarget() {{ "$BINARY" "$@"; }}; cp "$SOURCES"/*.c .; {}"#,
        commands.concat().replace("$ ", "")
    );
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new("sh")
        .args(["-c", &script])
        .env("BINARY", env!("CARGO_BIN_EXE_subtarget"))
        .env("SOURCES", root().join("examples/farm"))
        .current_dir(&folder)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), shown.concat());
}
