//! Input as people give it, and output wherever they send it.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use crate::support::{command, examples, feed, run, workspace};

#[test]
fn response_files_read_alike_however_they_were_saved() {
    let folder = workspace();
    fs::rename(
        folder.path().join("dsp.ll"),
        folder.path().join("my dsp.ll"),
    )
    .unwrap();
    let expected = run(
        &folder,
        "subtarget merge --baseline rv64gc app.ll 'my dsp.ll'",
    )
    .expect(1, &[])
    .stdout;

    let text = "\u{feff}--baseline rv64gc\r\n\r\napp.ll\r\n\"my dsp.ll\"\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for saved in [text.as_bytes(), &little, &big] {
        fs::write(folder.path().join("arguments"), saved).unwrap();
        assert_eq!(run(&folder, "subtarget merge @arguments").stdout, expected);
        assert_eq!(
            feed(&mut command(&folder, "subtarget merge @-"), saved).stdout,
            expected
        );
    }
}

#[test]
fn a_dash_is_standard_input() {
    let dsp = fs::read(examples().join("dsp.ll")).unwrap();
    for line in [
        "subtarget merge --baseline rv64gc app.ll -",
        "subtarget check --baseline rv64gc -- app.ll -",
    ] {
        feed(&mut command(examples(), line), &dsp).expect(1, &["--> <stdin>"]);
    }
}

#[test]
fn options_read_variables_that_are_not_empty() {
    let mut merge = command(examples(), "subtarget merge dsp.ll");
    for name in ["SERVER", "ALLOW", "TIMEOUT", "TLS_CA", "TOOLCHAIN"] {
        merge.env(format!("SUBTARGET_{name}"), "");
    }
    feed(merge.env("SUBTARGET_BASELINE", "rv64gc"), b"").expect(1, &["exceeds-baseline"]);
}

#[test]
fn only_json_keeps_a_roundabout_path() {
    let folder = workspace();
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir(root.join("gcc")).unwrap();
    let root = root.display();
    let check = |options: &str| {
        run(
            &folder,
            &format!("subtarget check {options} --baseline rv64gc -- '{root}/gcc/../dsp.ll'"),
        )
    };
    check("").expect(1, &[&format!("--> {root}/dsp.ll")]);
    check("--json").expect(1, &["/gcc/../dsp.ll"]);
}

#[test]
fn file_names_need_not_be_utf8() {
    let folder = workspace();
    let name = OsStr::from_bytes(b"caf\xe9.ll");
    fs::rename(folder.path().join("dsp.ll"), folder.path().join(name)).unwrap();
    fs::write(folder.path().join("list"), name.as_bytes()).unwrap();
    feed(command(&folder, "subtarget inspect").arg(name), b"").expect(0, &["caf\u{fffd}.ll"]);
    run(&folder, "subtarget check -- app.ll @list").expect(0, &["2 files"]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let folder = workspace();
    let name = "a\x1b]0;title\x07\u{9b}\u{202e}\x7f.ll";
    fs::rename(folder.path().join("dsp.ll"), folder.path().join(name)).unwrap();
    for (arguments, status) in [
        ("inspect NAME", 0),
        ("inspect --json NAME", 0),
        ("merge --baseline rv64gc NAME", 1),
        ("merge missing-NAME", 2),
        ("merge --NAME", 2),
        ("check -- app.ll -lNAME", 2),
        ("check -- app.ll --chroot=NAME", 0),
        ("demangle _ZGVbN2v_NAME", 0),
    ] {
        let line = format!(
            "subtarget {}",
            arguments.replace("NAME", &format!("'{name}'"))
        );
        let ran = run(&folder, &line).expect(status, &["202e"]);
        let printed = ran.stdout + &ran.stderr;
        assert!(
            !printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\x7f']),
            "{printed:?}"
        );
    }
    let json = run(&folder, &format!("subtarget inspect --json '{name}'")).json();
    assert_eq!(json["modules"][0]["name"], name);
}

#[test]
fn a_usage_error_hides_a_password() {
    for arguments in ["", "--listen"] {
        let line = format!("subtarget serve {arguments} redis://:s3cret@store");
        let refused = run(examples(), &line).expect(2, &["redis://…@store"]);
        assert!(!refused.stderr.contains("s3cret"), "{refused:?}");
    }
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let has_colour = |variables: &[&str]| {
        let mut command = command(examples(), "subtarget merge app.ll");
        feed(command.envs(variables.iter().map(|name| (name, "1"))), b"")
            .stdout
            .contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_verdict() {
    for (line, status) in [
        ("merge app.ll soft-float.ll", 1),
        ("demangle", 0),
        ("completions bash", 0),
        ("--help", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = feed(
            command(examples(), &format!("subtarget {line}")).stdout(writer),
            b"text\n",
        );
        assert_eq!(ran.expect(status, &[]).stderr, "");
    }
}

#[test]
fn the_filter_changes_only_vector_names() {
    let described = run(examples(), "subtarget demangle _ZGVdN4v_sin").stdout;
    let meaning = described.trim_end().strip_prefix("_ZGVdN4v_sin: ").unwrap();
    // Long enough for names to straddle the filter's reads.
    let text = |name: &str| {
        format!("\tU {name}@GLIBC _ZGVZN6v_sin55N2v_fEfE1n _ZGV é\r\n").repeat(6000) + name
    };
    let filtered = feed(
        &mut command(examples(), "subtarget demangle"),
        text("_ZGVdN4v_sin").as_bytes(),
    );
    assert!(filtered.expect(0, &[]).stdout == text(meaning));

    let json = feed(
        &mut command(examples(), "subtarget demangle --json"),
        b"U _ZGVdN4v_sin\n",
    )
    .json();
    assert_eq!(json["functions"][0]["lanes"], 4);
}

#[test]
fn the_filter_answers_before_its_input_ends() {
    let mut filter = command(examples(), "subtarget demangle").spawn().unwrap();
    filter
        .stdin
        .as_mut()
        .unwrap()
        .write_all(b"\xff _ZGVbN2v_cos\n")
        .unwrap();
    let mut line = Vec::new();
    BufReader::new(filter.stdout.take().unwrap())
        .read_until(b'\n', &mut line)
        .unwrap();
    assert!(filter.wait().unwrap().success());
    assert!(line.starts_with(b"\xff ") && !line.ends_with(b"_ZGVbN2v_cos\n"));
}

#[test]
fn thin_archives_are_expanded() {
    let folder = workspace();
    for line in [
        "cc -c main.c bits.c",
        "ar rcT thin.a bits.o",
        "ar rc plain.a bits.o",
        "ar rcT outer.a main.o plain.a",
    ] {
        run(&folder, line).expect(0, &[]);
    }
    run(&folder, "subtarget inspect thin.a outer.a").expect(
        0,
        &["thin.a(bits.o), outer.a(main.o), outer.a(plain.a)(bits.o)"],
    );
    let json = run(&folder, "subtarget check --json -- thin.a main.o")
        .expect(0, &[])
        .json();
    assert_eq!(json["extracted"][0]["member"], "thin.a(bits.o)");
}

#[test]
fn run_starts_the_command_only_after_a_sound_verdict() {
    let folder = workspace();
    symlink("/bin/echo", folder.path().join("ld.lld")).unwrap();
    fs::write(folder.path().join("inputs"), "app.ll dsp.ll").unwrap();

    let sound = run(&folder, "subtarget check --run -- ./ld.lld @inputs -o app").expect(0, &[]);
    assert_eq!(
        (sound.stdout.as_str(), sound.stderr.as_str()),
        ("@inputs -o app\n", "")
    );
    let unsound = run(
        &folder,
        "subtarget check --baseline rv64gc --run -- ./ld.lld @inputs",
    );
    assert_eq!(unsound.expect(1, &["error[exceeds-baseline]"]).stdout, "");
}

#[test]
fn a_driver_is_asked_for_its_link_line() {
    let folder = workspace();
    run(&folder, "subtarget check --run -- cc -c main.c bits.c").expect(0, &[]);
    fs::write(folder.path().join("objects"), "main.o bits.o").unwrap();
    let json = run(&folder, "subtarget check --json -- cc @objects -lm")
        .expect(0, &[])
        .json();
    assert_eq!(json["links"], true);

    run(&folder, "subtarget check -- cc main.c bits.o").expect(0, &["also compiles source files"]);
    run(&folder, "subtarget check -- cc -c main.c").expect(2, &["links no files"]);
    run(&folder, "subtarget check -- cc --no-such-option main.o").expect(2, &["--no-such-option"]);
    run(&folder, "subtarget check --run -- cc @objects -o app").expect(0, &[]);
    assert!(folder.path().join("app").exists());
}
