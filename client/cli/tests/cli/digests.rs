//! A node that has only a list of digests.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Run, Server, run, workspace};

/// A worker with the examples, a server, and a node with no file but the list.
struct Farm {
    worker: TempDir,
    node: TempDir,
    server: Server,
}

impl Farm {
    fn new() -> Self {
        let (worker, node) = (workspace(), tempfile::tempdir().unwrap());
        let server = Server::start(&worker, "");
        Self {
            worker,
            node,
            server,
        }
    }

    fn run_in(&self, folder: impl AsRef<Path>, line: &str, options: &str) -> Run {
        let (command, rest) = line.split_once(' ').unwrap();
        let server = &self.server.address;
        run(
            folder,
            &format!("subtarget {command} --server {server} {options} {rest}"),
        )
    }

    fn build(&self, sources: &[(&str, &str)], steps: &[&str]) {
        for (name, text) in sources {
            fs::write(self.worker.path().join(name), text).unwrap();
        }
        for step in steps {
            run(&self.worker, step).expect(0, &[]);
        }
    }

    fn upload(&self, files: &str) -> String {
        let list = self.run_in(&self.worker, &format!("upload {files}"), "");
        let list = list.expect(0, &[]).stdout;
        self.put("list", &list);
        list
    }

    fn put(&self, name: &str, text: &str) {
        fs::write(self.node.path().join(name), text).unwrap();
    }

    fn decide(&self, line: &str) -> Run {
        self.run_in(&self.node, line, "--digests list")
    }

    /// The node's answer, which must be the one that the worker finds without a server.
    #[track_caller]
    fn agree(&self, status: i32, line: &str) -> Value {
        let line = line.replacen(' ', " --json ", 1);
        let local = run(&self.worker, &format!("subtarget {line}"));
        let mut answer = self.decide(&line).expect(status, &[]).json();
        answer.as_object_mut().unwrap().shift_remove("cache");
        assert_eq!(answer, local.expect(status, &[]).json(), "{line}");
        answer
    }
}

#[test]
fn every_command_that_takes_files_takes_the_list() {
    let farm = Farm::new();
    let files = "app.ll dsp.ll inline.ll kernel.ll device-library.ll soft-float.ll";
    let list = farm.upload(files);
    farm.agree(1, "merge --baseline rv64gc ./app.ll dsp.ll");
    farm.agree(
        0,
        "merge --baseline rv64gc --dispatched d*.ll app.ll dsp.ll",
    );
    farm.agree(
        1,
        "check --baseline rv64gc -- app.ll --start-lib dsp.ll --end-lib",
    );
    farm.agree(1, "attributes app.ll soft-float.ll");
    farm.agree(0, "inspect app.ll");
    farm.agree(1, "inline inline.ll:sum inline.ll:square_avx2");
    farm.agree(0, "kernels kernel.ll");
    farm.agree(0, "library device-library.ll");
    assert_eq!(
        farm.decide(&format!("upload {files}"))
            .expect(0, &[])
            .stdout,
        list
    );
}

#[test]
fn a_present_file_is_read_and_an_unknown_one_is_named() {
    let farm = Farm::new();
    let list = farm.upload("app.ll dsp.ll");
    farm.put("dsp.ll", "target triple = \"riscv64\"");
    farm.decide("merge --baseline rv64gc dsp.ll").expect(0, &[]);
    farm.decide("merge other.ll")
        .expect(2, &["other.ll: No such file"]);
    run(&farm.node, "subtarget merge --digests list app.ll")
        .expect(2, &["app.ll: a digest needs --server"]);

    farm.put(
        "list",
        &format!("{list}\r\nsha256:{:064}/5  my app.ll\r\n", 1),
    );
    farm.decide("merge 'my app.ll'")
        .expect(2, &["my app.ll: unknown digest"]);
    farm.decide("upload 'my app.ll'")
        .expect(2, &["my app.ll: it is absent"]);
    farm.put("list", &format!("{list}\napp.ll\n"));
    farm.decide("check -- dsp.ll")
        .expect(2, &["list: line 4: expected sha256:"]);
}

#[test]
fn libraries_are_found_by_searches_scripts_and_other_libraries() {
    let farm = Farm::new();
    let sources = [
        (
            "main.c",
            "int a(void), t(void), s(void); int main(void) { return a() + t() + s(); }",
        ),
        ("a.c", "int a(void) { return 1; }"),
        ("t.c", "int t(void) { return 1; }"),
        ("s.c", "int behind(void); int s(void) { return behind(); }"),
        ("behind.c", "int behind(void) { return 1; }"),
        ("libs.ld", "INPUT(-la lib/libt.a)"),
    ];
    let steps = [
        "mkdir lib",
        "cc -fPIC -c main.c a.c t.c",
        "ar rcs lib/liba.a a.o",
        "ar rcsT lib/libt.a t.o",
        "cc -fPIC -shared behind.c -o lib/libbehind.so",
        "cc -fPIC -shared s.c -Llib -lbehind -Wl,-rpath,$ORIGIN -o lib/libs.so",
    ];
    farm.build(&sources, &steps);
    farm.put(sources[5].0, sources[5].1);
    farm.upload("main.o lib/liba.a lib/libt.a lib/libs.so lib/libbehind.so");

    for libraries in ["-la -lt -ls", "libs.ld lib/libs.so"] {
        let answer = farm.agree(0, &format!("check -- cc main.o -Llib {libraries}"));
        assert_eq!(answer["extracted"][1]["member"], "lib/libt.a(../t.o)");
    }
    farm.agree(1, "check -- cc -Llib -la main.o -ls");
    farm.agree(0, "inspect lib/libt.a");
}

#[test]
fn a_decision_is_printed_with_the_status_that_it_had() {
    let farm = Farm::new();
    let dsp = "--baseline rv64gc -- app.ll dsp.ll";
    for (status, line, shown) in [
        (1, format!("check {dsp}"), "#1 needs zba"),
        (
            0,
            format!("check --allow exceeds-baseline {dsp}"),
            "note[exceeds-baseline]",
        ),
        (
            1,
            "check --deny warnings -- app.ll --chroot=x".into(),
            "error[option-unmodelled]",
        ),
        (1, format!("merge {dsp}"), "FIRST NEEDED BY"),
        (0, "kernels kernel.ll".into(), "OFFSET"),
        (
            1,
            "inline inline.ll:sum inline.ll:square_avx2".into(),
            "error[inline-",
        ),
    ] {
        let asked = farm
            .run_in(&farm.worker, &line, "--json")
            .expect(status, &[])
            .json();
        let decision = format!("decision {}", asked["cache"]["key"].as_str().unwrap());
        farm.run_in(&farm.node, &decision, "")
            .expect(status, &[shown]);
        if shown.starts_with('#') {
            let named = farm.run_in(&farm.node, &format!("{decision} a b"), "--json");
            assert_eq!(
                named.json()["check_link"]["diagnostics"][0]["modules"][0],
                "b"
            );
        }
    }
    let unknown = format!("decision {:064}", 0);
    farm.run_in(&farm.node, &unknown, "")
        .expect(2, &["no decision is stored"]);
    farm.run_in(&farm.node, "decision 12", "")
        .expect(2, &["64 lower-case hex digits"]);
}
