//! What `check` decides from the command itself, beside the answer of `CheckLink`.

use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use crate::support::{Run, Server, command, feed, run, workspace};

/// A little-endian ELF file without sections.
fn elf(bits: u8, kind: u8, machine: u8) -> Vec<u8> {
    let mut file = vec![0; 64];
    file[..7].copy_from_slice(&[0x7f, b'E', b'L', b'F', bits / 32, 1, 1]);
    file[16..21].copy_from_slice(&[kind, 0, machine, 0, 1]);
    file
}

/// The examples, some ELF files, and a linker `./ld` that prints its arguments.
fn folder() -> TempDir {
    let folder = workspace();
    for (name, content) in [
        ("x86.o", elf(64, 1, 62)),
        ("avr.o", elf(32, 1, 83)),
        ("libx.so", elf(64, 3, 62)),
        ("script.ld", b"INPUT(libx.so)".to_vec()),
    ] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    symlink("/bin/echo", folder.path().join("ld")).unwrap();
    folder
}

fn check(arguments: &str) -> Run {
    let folder = folder();
    run(&folder, &format!("subtarget check {arguments}"))
}

#[test]
fn a_static_link_refuses_shared_libraries() {
    for line in [
        "-static libx.so",
        "-Bstatic -L. -l:libx.so",
        "-N libx.so",
        "-static script.ld",
        "libx.so -r",
        "-r -Bdynamic libx.so",
    ] {
        check(&format!("-- x86.o {line}")).expect(1, &["libx.so is shared, and cannot"]);
    }
    for line in ["libx.so -static", "-static -Bdynamic libx.so"] {
        check(&format!("-- x86.o {line}")).expect(0, &["no fault found"]);
    }
}

#[test]
fn the_emulation_must_suit_the_inputs() {
    for (emulation, target) in [
        ("aarch64linux", "aarch64"),
        ("aarch64elfb_fbsd", "aarch64_be"),
        ("elf32_x86_64", "x32"),
    ] {
        let message = format!("x86.o is for x86_64, but -m {emulation} links for {target}");
        check(&format!("-- -m {emulation} x86.o"))
            .expect(1, &["will not link", "error[target-mismatch]", &message]);
    }
    for emulation in ["elf_x86_64", "elf_amd64_fbsd", "unheard_of"] {
        check(&format!("-- -m{emulation} x86.o")).expect(0, &["no fault found"]);
    }
}

#[test]
fn an_unjudged_link_runs_only_on_request() {
    let folder = folder();
    let server = Server::start(&folder, "");
    for remote in [String::new(), format!("--server {}", server.address)] {
        let line = |options: &str| format!("subtarget check {remote} {options} -- ./ld avr.o");
        let refused = run(&folder, &line("--run")).expect(2, &["avr.o: ", "--run-unjudged"]);
        assert_eq!(refused.stdout, "");

        let mut allowed = command(&folder, &line("--run"));
        let ran = feed(allowed.env("SUBTARGET_RUN_UNJUDGED", "1"), b"")
            .expect(0, &["warning[input-unjudged]: avr.o: "]);
        assert_eq!(ran.stdout, "avr.o\n");
        run(&folder, &line("--run-unjudged")).expect(2, &[]);
    }
    for typo in ["--baseline x86-65", "--toolchain llvm-3"] {
        check(&format!("--run --run-unjudged {typo} -- ./ld x86.o")).expect(2, &[]);
    }
}

#[test]
fn the_name_of_an_unjudged_file_makes_no_difference() {
    let folder = folder();
    for name in ["plain.o", "cafe\u{301}.o", "tab\t.o"] {
        fs::write(folder.path().join(name), elf(32, 1, 83)).unwrap();
        let line = format!("subtarget check --run --run-unjudged -- ./ld '{name}'");
        assert_eq!(
            run(&folder, &line).expect(0, &[]).stdout,
            format!("{name}\n")
        );
    }
}

#[test]
fn a_mach_o_member_is_refused_in_a_thin_archive_as_in_an_ordinary_one() {
    let folder = folder();
    let object = [&[0xcf, 0xfa, 0xed, 0xfe][..], &[0; 28]].concat();
    fs::write(folder.path().join("mac.o"), object).unwrap();
    for (flags, archive) in [("rcS", "plain.a"), ("rcST", "thin.a")] {
        run(&folder, &format!("ar {flags} {archive} x86.o mac.o")).expect(0, &[]);
        let cause = format!("{archive}(mac.o): it is a Mach-O file");
        run(&folder, &format!("subtarget merge {archive}")).expect(2, &[&cause]);
    }
}

#[test]
fn an_unknown_release_gets_the_default_toolchain() {
    check("-- ld.lld-3 x86.o").expect(0, &["is sound"]);
}

#[test]
fn a_pattern_that_matches_nothing_is_a_note() {
    let note = "note[pattern-unmatched]: --dispatched avx* matches no input";
    check("--dispatched 'x*.o,avx*' -- x86.o").expect(0, &[note]);
}

#[test]
fn lto_options_matter_only_with_bitcode() {
    for (inputs, status) in [("x86.o", 0), ("app.ll", 1)] {
        check(&format!(
            "--deny option-unmodelled -- -plugin-opt=mcpu=z --lto=thin {inputs}"
        ))
        .expect(status, &[]);
    }
    check("-- -plugin-opt=mcpu=z --fat-lto-objects x86.o").expect(0, &["mcpu=z"]);
}

#[test]
fn an_allowed_refusal_is_explained() {
    check("--allow abi-mismatch,module-flag-conflict -- app.ll soft-float.ll").expect(
        0,
        &["will not link: the linker refuses what --allow lets pass"],
    );
}

#[test]
fn a_command_that_only_informs_gets_no_verdict() {
    let folder = folder();
    for line in [
        "cc --version",
        "cc --help",
        "cc -v",
        "cc -print-search-dirs",
        "cc -Wl,--version",
        "./ld app.ll soft-float.ll --version",
    ] {
        let checked = check(&format!("--run --all -- {line}")).expect(0, &[]);
        assert_eq!(
            checked.stderr.lines().count(),
            run(&folder, line).stderr.lines().count(),
            "{checked:?}"
        );
    }
}

#[test]
fn inline_says_that_a_file_is_elf() {
    let folder = folder();
    run(&folder, "subtarget inline x86.o:main x86.o:f").expect(2, &["x86.o: it holds ELF code"]);
}

#[test]
fn a_modules_own_libraries_matter_only_where_the_linker_follows_them() {
    let folder = folder();
    let module = r#"target triple = "x86_64-linux" !llvm.dependent-libraries = !{!0} !0 = !{!"m"}"#;
    fs::write(folder.path().join("a.ll"), module).unwrap();
    for (options, warns) in [
        ("", true),
        ("-r", false),
        ("--no-dependent-libraries", false),
    ] {
        let report = run(&folder, &format!("subtarget check -- a.ll {options}")).expect(0, &[]);
        assert_eq!(report.stdout.contains("libraries-unverified"), warns);
    }
}
