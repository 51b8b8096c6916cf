//! The commands and options that need a server.

use std::fs;
use std::net::TcpListener;

use crate::support::{Server, command, feed, run, workspace};

#[test]
fn an_uploaded_file_is_known_by_digest_until_it_is_purged() {
    let folder = workspace();
    let server = Server::start(&folder, "");
    let line = |line: &str| format!("subtarget {line} --server {}", server.address);
    let remote = |text: &str| run(&folder, &line(text));

    let uploaded = remote("upload dsp.ll")
        .expect(0, &["sent 1 of 1 file"])
        .stdout;
    let digest = uploaded.strip_suffix("  dsp.ll\n").unwrap();
    let dsp = fs::read(folder.path().join("dsp.ll")).unwrap();
    feed(&mut command(&folder, &line("upload -")), &dsp)
        .expect(0, &[&format!("{digest}  <stdin>"), "sent 0 of 1"]);
    remote("upload app.ll symbols.txt").expect(2, &["  app.ll\n", "refused 1 file", "symbols.txt"]);

    remote(&format!("merge --baseline rv64gc app.ll {digest}"))
        .expect(1, &[&format!("--> {digest}")]);
    run(&folder, &format!("subtarget merge {digest}")).expect(2, &["needs --server"]);
    remote(&format!("purge {digest}")).expect(0, &["purged"]);
    remote(&format!("inspect {digest}")).expect(2, &["unknown digest"]);

    remote("stats").expect(0, &["files read", "shared cache"]);
    assert_ne!(remote("stats --json").json()["calls"], "0");
    remote("purge").expect(2, &["required"]);
    remote("purge --everything").expect(0, &["purged"]);
}

#[test]
fn tokens_come_from_a_file_or_the_environment() {
    let folder = workspace();
    fs::write(
        folder.path().join("tokens"),
        "\u{feff}# workers\r\n\r\nsecret\r\nother\r\n",
    )
    .unwrap();
    let server = Server::start(&folder, "--token-file tokens");
    let merge = |options: &str, variables: &[(&str, &str)]| {
        let mut command = command(&folder, &format!("subtarget merge app.ll {options}"));
        feed(
            command
                .env("SUBTARGET_SERVER", &server.address)
                .envs(variables.iter().copied()),
            b"",
        )
    };
    merge("", &[]).expect(2, &["--token-file"]);
    merge("--fallback-local", &[("SUBTARGET_TOKEN", "wrong")])
        .expect(0, &["answering locally", "token"]);
    merge("--token-file tokens", &[("SUBTARGET_TOKEN", "wrong")]).expect(0, &[]);
    merge(
        "",
        &[
            ("SUBTARGET_TOKEN", "secret"),
            ("SUBTARGET_TOKEN_FILE", "missing"),
        ],
    )
    .expect(0, &[]);
    merge("", &[("SUBTARGET_TOKEN_FILE", "tokens")]).expect(0, &[]);
    merge("--token-file /dev/null", &[]).expect(2, &["holds no token"]);
}

#[test]
fn no_secret_leaves_by_accident() {
    let folder = workspace();
    let with =
        |line: &str, name: &str, value: &str| feed(command(&folder, line).env(name, value), b"");
    // Nothing is sent, so the name is never looked up.
    with(
        "subtarget merge app.ll --server cache.invalid:1",
        "SUBTARGET_TOKEN",
        "s3cret",
    )
    .expect(2, &["https://cache.invalid:1", "http://cache.invalid:1"]);

    for (line, name, status) in [
        ("subtarget merge --help", "SUBTARGET_SERVER", 0),
        ("subtarget merge app.ll", "SUBTARGET_SERVER", 2),
        ("subtarget serve --help", "SUBTARGET_SHARED_CACHE", 0),
        (
            "subtarget serve --listen 127.0.0.1:0",
            "SUBTARGET_SHARED_CACHE",
            2,
        ),
    ] {
        let ended = with(line, name, "http://user:s3cret,s3cret@127.0.0.1:1").expect(status, &[]);
        assert!(!(ended.stdout + &ended.stderr).contains("s3cret"), "{line}");
    }
}

#[test]
fn what_is_over_a_servers_limit_is_answered_locally() {
    let folder = workspace();
    let server = Server::start(&folder, "--max-file 100B");
    let line = format!("subtarget merge app.ll --server {}", server.address);
    run(&folder, &line).expect(2, &["--max-file"]);
    run(&folder, &format!("{line} --fallback-local")).expect(0, &["answering locally"]);
}

#[test]
fn health_works_among_the_variables_of_serve() {
    let folder = workspace();
    let server = Server::start(&folder, "");
    let mut health = command(&folder, "subtarget health");
    health.env(
        "SUBTARGET_LISTEN",
        server.address.replace("127.0.0.1", "0.0.0.0"),
    );
    for name in ["TOKEN_FILE", "TLS_CERT", "TLS_KEY", "TLS_CLIENT_CA"] {
        health.env(format!("SUBTARGET_{name}"), "missing");
    }
    assert_eq!(feed(&mut health, b"").expect(0, &[]).stdout, "serving\n");
}

#[test]
fn an_unreachable_server_is_exit_3_unless_there_is_another_way() {
    let folder = workspace();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let dead = listener.local_addr().unwrap();
    // Hangs up on every caller.
    std::thread::spawn(move || listener.incoming().count());
    let run = |line: &str| run(&folder, &format!("subtarget {line} --retries 0"));

    run(&format!("health --server {dead}")).expect(3, &[&dead.to_string()]);
    run(&format!("merge app.ll --server {dead}")).expect(3, &[&dead.to_string()]);
    run(&format!(
        "merge app.ll soft-float.ll --server {dead} --fallback-local"
    ))
    .expect(1, &["answering locally", "abi-mismatch"]);
    let piped = format!("subtarget merge app.ll /dev/stdin --server {dead} --fallback-local");
    let soft_float = fs::read(folder.path().join("soft-float.ll")).unwrap();
    feed(&mut command(&folder, &piped), &soft_float).expect(1, &["abi-mismatch"]);

    let server = Server::start(&folder, "");
    let json = run(&format!(
        "merge --json app.ll --server {dead},{}",
        server.address
    ))
    .expect(0, &[])
    .json();
    assert_eq!(json["cache"]["hit"], false);
}
