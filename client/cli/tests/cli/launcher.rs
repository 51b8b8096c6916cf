//! `check --run` in front of a real compiler: what it prints, what it runs, and how it ends.

use std::fs;

use tempfile::TempDir;

use crate::support::{command, feed, run, workspace};

/// The examples, with `main.o`, `bits.o` and `libbits.a` built for this machine.
fn built() -> TempDir {
    let folder = workspace();
    for line in ["cc -c main.c bits.c", "ar rcs libbits.a bits.o"] {
        run(&folder, line).expect(0, &[]);
    }
    folder
}

/// Asserts that `line` prints, writes to `app` and ends behind the launcher as it does alone.
#[track_caller]
fn assert_unchanged(folder: &TempDir, line: &str, input: &[u8]) {
    let outcome = |launcher: &str| {
        let ran = feed(&mut command(folder, &format!("{launcher} {line}")), input);
        let app = folder.path().join("app");
        let written = fs::read(&app).ok().map(|bytes| blake3::hash(&bytes));
        let _ = fs::remove_file(app);
        (ran.status, ran.stdout, ran.stderr, written)
    };
    assert_eq!(
        outcome("subtarget check --dispatched 'no*' --run --"),
        outcome(""),
        "{line}"
    );
}

#[test]
fn a_sound_link_is_as_it_would_be_alone() {
    let folder = built();
    for line in [
        "cc main.o libbits.a -lm -o app",
        "cc main.c bits.o -o app",
        "cc -shared -fPIC bits.c -o app",
        "cc -r main.o -o app",
        "cc main.o bits.o -Wl,-rpath,@loader_path/../lib -o app",
        "cc '-DTWO=a\n b' main.c bits.o -o app",
        "env -u TERM LIBRARY_PATH=. nice -n 1 cc main.o -lbits -o app",
    ] {
        assert_unchanged(&folder, line, b"");
    }
}

#[test]
fn a_command_that_links_nothing_or_is_rejected_ends_as_it_would_alone() {
    let folder = built();
    fs::write(folder.path().join("bad.c"), "int main(void) { return }").unwrap();
    for line in [
        "cc -c bits.c -o app",
        "cc -E -x c -",
        "cc -M bits.c",
        "cc -x c-header bits.c -o app.gch",
        "cc --no-such-option main.o",
        "cc -fuse-ld=no-such-linker main.o",
        "cc bad.c -o app",
        "cc",
        "ar rcD app bits.o",
    ] {
        assert_unchanged(&folder, line, b"int i;");
    }
    run(&folder, "subtarget check --run -- ./no-such-cc main.o").expect(127, &["no-such-cc"]);
}

#[test]
fn pipes_are_left_for_the_command() {
    let folder = built();
    let script = b"SECTIONS { .extra : { LONG(7) } } INSERT AFTER .text;";
    assert_unchanged(&folder, "cc main.o bits.o -Wl,-T,/dev/stdin -o app", script);
    assert_unchanged(
        &folder,
        "cc main.o -x c - -o app",
        b"int bits_set(void) { return 0; }",
    );
    assert_unchanged(
        &folder,
        "cc main.o bits.o -Wl,@/dev/stdin -o app",
        b"-z now",
    );
    assert_unchanged(&folder, "cc main.o @/dev/stdin -o app", b"bits.o");
}

#[test]
fn a_line_beyond_the_systems_limit_is_checked() {
    let folder = built();
    let long = format!("{}libbits.a\n", "./".repeat(1500));
    fs::write(
        folder.path().join("inputs"),
        format!("main.o {}", long.repeat(2200)),
    )
    .unwrap();
    let json = run(&folder, "subtarget check --json -- cc @inputs")
        .expect(0, &[])
        .json();
    assert_eq!(json["extracted"][0]["symbol"], "bits_set");
}

#[test]
fn the_linker_has_the_last_word_on_what_it_will_refuse() {
    let folder = built();
    for (inputs, status, explanation) in [
        ("main.o", 1, "error[undefined-symbol]"),
        ("main.o bits.o bits.o", 1, "error[duplicate-symbol]"),
        ("main.o bits.o -lnowhere", 2, "error: cannot find -lnowhere"),
    ] {
        let line = |options| format!("subtarget check {options} -- cc {inputs} -o app");
        run(&folder, &line("")).expect(status, &[explanation]);
        let alone = run(&folder, &format!("cc {inputs} -o app")).expect(1, &[]);
        let launched = run(&folder, &line("--run")).expect(1, &[explanation]);
        assert!(launched.stderr.starts_with(&alone.stderr), "{launched:?}");
    }
}

#[test]
#[ignore = "needs gcc"]
fn a_doubt_is_silent_until_the_linker_fails() {
    let folder = built();
    run(&folder, "gcc -flto -c main.c -o lto.o").expect(0, &[]);
    let link = |inputs| {
        run(
            &folder,
            &format!("subtarget check --run -- gcc -flto {inputs}"),
        )
    };
    assert_eq!(link("lto.o libbits.a").expect(0, &[]).stderr, "");
    link("libbits.a lto.o").expect(1, &["will not link", "the archive stands before its user"]);
}

#[test]
fn a_linker_that_accepts_after_all_is_not_contradicted() {
    let folder = built();
    std::os::unix::fs::symlink("/bin/true", folder.path().join("ld.lld")).unwrap();
    for inputs in ["main.o", "main.o -lnowhere"] {
        let ran = run(
            &folder,
            &format!("subtarget check --run -- ./ld.lld {inputs}"),
        );
        assert_eq!(ran.expect(0, &[]).stderr, "");
    }
}

#[test]
fn an_input_that_cannot_be_judged_hides_no_fault_of_the_others() {
    let folder = workspace();
    fs::write(folder.path().join("other.wasm"), b"\0asm\x01\0\0\0").unwrap();
    fs::write(folder.path().join("cut.o"), b"\x7fELF\x02").unwrap();
    for other in ["other.wasm", "cut.o", "-lnowhere"] {
        for options in ["", "--run", "--run --run-unjudged"] {
            let link = format!("./ld.lld {other} app.ll dsp.ll");
            run(
                &folder,
                &format!("subtarget check --baseline rv64gc {options} -- {link}"),
            )
            .expect(1, &["error[exceeds-baseline]", "--> dsp.ll"]);
        }
    }
}

#[test]
fn only_a_link_that_was_checked_in_full_is_called_sound() {
    let folder = built();
    run(&folder, "subtarget check -- cc main.o bits.o").expect(0, &["links and is sound"]);
    let partly = run(&folder, "subtarget check -- cc main.c bits.o").expect(0, &["source files"]);
    assert!(partly.stdout.starts_with("no fault found"), "{partly:?}");
}

#[test]
fn a_limit_of_the_check_fails_no_build() {
    let folder = built();
    std::os::unix::fs::symlink("/bin/echo", folder.path().join("ld.lld")).unwrap();
    fs::write(folder.path().join("self.ld"), "INCLUDE self.ld").unwrap();
    let ran = run(&folder, "subtarget check --run -- ./ld.lld -T self.ld");
    assert_eq!(
        ran.expect(0, &["the link is not checked"]).stdout,
        "-T self.ld\n"
    );
}
