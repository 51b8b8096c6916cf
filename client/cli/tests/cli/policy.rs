//! `subtarget.toml`.

use std::fs;

use tempfile::TempDir;

use crate::support::{Run, Server, command, feed, run, workspace};

const BASELINES: &str = "[baselines]\nx86_64 = 'x86-64-v2'\nriscv64 = 'rv64gc'\n";
const EXCEPTION: &str = "[[allow]]\ncode = 'exceeds-baseline'\nreason = 'chosen by hand'\n";

/// The examples, with a folder to build in.
struct Project {
    folder: TempDir,
    server: Server,
}

impl Project {
    fn new() -> Self {
        let folder = workspace();
        fs::create_dir(folder.path().join("build")).unwrap();
        let dsp = fs::read_to_string(folder.path().join("dsp.ll")).unwrap();
        fs::write(
            folder.path().join("build/other.ll"),
            dsp.replace('@', "@other_"),
        )
        .unwrap();
        let server = Server::start(&folder, "");
        Self { folder, server }
    }

    fn write_policy(&self, text: &str) {
        fs::write(self.folder.path().join("subtarget.toml"), text).unwrap();
    }

    /// `check` and `merge` must agree on the status, and each must print the same through a server.
    #[track_caller]
    fn expect(&self, status: i32, options: &str, files: &str, parts: &[&str]) -> Run {
        let ask = |command: &str, server: &str| {
            let line = format!("subtarget {command} {server} {options} -- ../app.ll {files}");
            run(self.folder.path().join("build"), &line).expect(status, parts)
        };
        let server = format!("--server {}", self.server.address);
        assert_eq!(ask("merge", "").stdout, ask("merge", &server).stdout);
        let local = ask("check", "");
        assert_eq!(local.stdout, ask("check", &server).stdout);
        local
    }
}

#[test]
fn the_baseline_is_that_of_the_files_architecture_unless_one_is_given() {
    let project = Project::new();
    project.write_policy(&format!("\u{feff}{}", BASELINES.replace('\n', "\r\n")));
    project.expect(1, "", "../dsp.ll", &["which the baseline rv64gc lacks"]);
    project.expect(0, "--baseline rva22u64", "../dsp.ll", &[]);
    project.expect(0, "--policy /dev/null", "../dsp.ll", &[]);
    project.expect(
        2,
        "--policy absent.toml",
        "",
        &["absent.toml: No such file"],
    );
    let mut merge = command(&project.folder, "subtarget merge dsp.ll");
    feed(merge.env("SUBTARGET_BASELINE", "rva22u64"), b"").expect(0, &[]);

    let nearer = project.folder.path().join("build/subtarget.toml");
    fs::write(nearer, "baselines.aarch64 = 'armv8-a'").unwrap();
    project.expect(0, "", "../dsp.ll", &[]);
}

#[test]
fn an_exception_covers_its_files_and_gives_way_to_a_flag() {
    let project = Project::new();
    project.write_policy(&format!("{BASELINES}{EXCEPTION}files = ['build/other.ll']"));
    let reason = "a note because of subtarget.toml: chosen by hand";
    project.expect(0, "", "other.ll", &[reason]);
    project.expect(1, "", "../dsp.ll", &[]);
    project.expect(1, "", "other.ll ../dsp.ll", &["--> ../dsp.ll\n"]);
    project.expect(1, "--deny exceeds-baseline", "other.ll", &[]);

    project.write_policy(&format!("{BASELINES}{EXCEPTION}files = []"));
    project.expect(1, "", "other.ll", &[]);
    project.write_policy(&format!("{BASELINES}{EXCEPTION}"));
    project.expect(0, "", "other.ll ../dsp.ll", &[reason]);
}

#[test]
fn patterns_and_deny_hold_until_a_flag_overrides_them() {
    let project = Project::new();
    let keys = "dispatched = ['dsp.ll', 'elsewhere.o']\ndeny = ['nearest-release']";
    project.write_policy(&format!("{keys}\n{BASELINES}"));
    let checked = project.expect(0, "", "../dsp.ll", &[]);
    assert!(!checked.stdout.contains("elsewhere.o"));
    project.expect(1, "--dispatched other.ll", "other.ll ../dsp.ll", &[]);
    project.expect(1, "--toolchain llvm-99", "", &["`deny` in subtarget.toml"]);
    project.expect(0, "--toolchain llvm-99 --allow nearest-release", "", &[]);
}

#[test]
fn a_mistake_stops_a_link_and_no_compile() {
    let project = Project::new();
    project.write_policy("\nserver = '127.0.0.1:1'");
    project.expect(
        2,
        "",
        "",
        &["subtarget.toml: line 2: unknown field `server`"],
    );
    run(
        &project.folder,
        "subtarget check --run -- cc -c -x c /dev/null",
    )
    .expect(0, &[]);
}
