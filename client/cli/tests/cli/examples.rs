//! Every command on the files in `examples/`.

use crate::support::{Server, command, examples, feed, run, workspace};

/// The arguments, the exit status, and parts of the output.
const QUERIES: &[(&str, i32, &[&str])] = &[
    (
        "merge app.ll dsp.ll",
        0,
        &["sound: no errors", "lp64d", "zba, zbb"],
    ),
    (
        "merge --baseline rv64gc app.ll dsp.ll",
        1,
        &["error[exceeds-baseline]", "--> dsp.ll", "= help:"],
    ),
    (
        "merge --toolchain llvm-19 app.ll soft-float.ll",
        1,
        &["error[abi-mismatch]"],
    ),
    (
        "merge --baseline rv64gc --allow exceeds-baseline app.ll dsp.ll",
        0,
        &["note[exceeds-baseline]"],
    ),
    (
        "attributes app.ll dsp.ll",
        0,
        &["ld.lld accepts this", "Tag_RISCV_arch", "zba1p0", "0x5"],
    ),
    (
        "attributes app.ll soft-float.ll",
        1,
        &["ld.lld refuses this", "error[abi-mismatch]"],
    ),
    (
        "attributes --linker gnu app.ll soft-float.ll",
        1,
        &["GNU ld refuses this", "error[abi-mismatch]"],
    ),
    (
        "attributes --linker mold-1.10 app.ll soft-float.ll",
        1,
        &["mold refuses this", "warning[abi-mismatch]"],
    ),
    (
        "abi --triple riscv64-linux-gnu --arch rv64gc",
        0,
        &["lp64d", "fingerprint"],
    ),
    (
        "abi --triple riscv64 --arch rv64gc --features '-d , +zba'",
        0,
        &["lp64f", "zba"],
    ),
    (
        "abi --triple x86_64-linux-gnu --cpu native",
        1,
        &["error[native-cpu]"],
    ),
    (
        "inspect app.ll inline.ll",
        0,
        &["IR text", "riscv64-unknown-linux-gnu", "square_avx2"],
    ),
    (
        "demangle --type 'double (double)' _ZGVdN4v_sin",
        0,
        &["<4 x double> (<4 x double>)"],
    ),
    (
        "demangle _ZGVdN4v_sin _ZGVdN0v_sin",
        1,
        &["error[invalid-vector-name]"],
    ),
    (
        "inline inline.ll:sum inline.ll:square_avx2",
        1,
        &["not inlinable", "error[inline-features-missing]"],
    ),
    (
        "inline inline.ll:sum ./inline.ll:square_strict",
        0,
        &["warning[fast-math-dropped]"],
    ),
    (
        "library device-library.ll --denormal-f32 preserve-sign",
        0,
        &["tiny_product (mode changed)", "changes in 1"],
    ),
    (
        "library device-library.ll --step relax --unsafe-math",
        0,
        &["less-precise-fpmad"],
    ),
    (
        "kernels kernel.ll",
        0,
        &["1 kernel", "\n  1         16      16\n"],
    ),
    (
        "check -- app.ll dsp.ll -o app",
        0,
        &["no fault found", "not checked: symbols"],
    ),
    (
        "check -- ld.lld app.ll soft-float.ll",
        1,
        &["will not link"],
    ),
    (
        "check --baseline rv64gc -- app.ll --start-lib dsp.ll",
        1,
        &["links, but is unsound", "scale → dsp.ll"],
    ),
    (
        "check --all -- app.ll --start-lib dsp.ll soft-float.ll",
        0,
        &["dsp.ll  scale   app.ll"],
    ),
    (
        "check --baseline rv64gc --dispatched 'd*.ll' -- app.ll ./dsp.ll",
        0,
        &["no fault found"],
    ),
    (
        "check -- app.ll --chroot=root",
        0,
        &["warning[option-unmodelled]", "--chroot=root"],
    ),
    (
        "check --deny warnings -- app.ll --chroot=root",
        1,
        &["error[option-unmodelled]"],
    ),
    (
        "check --deny warnings --allow option-unmodelled -- app.ll --chroot=root",
        0,
        &["note[option-unmodelled]"],
    ),
];

const REFUSALS: &[(&str, &str)] = &[
    ("merge missing.o", "missing.o: No such file"),
    ("merge app.ll symbols.txt", "symbols.txt: "),
    ("merge --toolchain llvm-3 app.ll", "llvm-3"),
    ("merge --allow exceeds-basline app.ll", "exceeds-baseline"),
    (
        "merge --allow warnings --deny warnings app.ll",
        "both allowed and denied",
    ),
    ("merge sha256:12/3", "a digest is 64 hex digits"),
    ("merge - -", "only once"),
    ("merge @missing.rsp", "missing.rsp: No such file"),
    ("kernels app.ll", "app.ll"),
    ("library device-library.ll --denormal flush", "flush"),
    ("inline inline.ll inline.ll:sum", "a colon"),
    (
        "inline inline.ll:sum inline.ll:square",
        "did you mean `square_avx2`?",
    ),
    (
        "inline inline.ll:sum dsp.ll:scale",
        "but dsp.ll is for riscv64",
    ),
    ("check -- app.ll -L link -lmissing", "searched link"),
    ("check -- -o app", "links no files"),
    ("check --run -- app.ll", "--run needs a command"),
    ("check -- ./missing-gcc app.ll", "cannot run ./missing-gcc"),
];

fn with_options(arguments: &str, options: &str) -> String {
    let (subcommand, rest) = arguments.split_once(' ').unwrap();
    format!("subtarget {subcommand} {options} {rest}")
}

#[test]
fn queries_give_the_same_answers_with_and_without_a_server() {
    let folder = workspace();
    let server = Server::start(&folder, "");
    let remote = format!("--server {}", server.address);
    for &(arguments, status, parts) in QUERIES {
        let run = |options: &str| run(examples(), &with_options(arguments, options));
        let local = run("").expect(status, parts);
        assert_eq!(
            run(&remote).expect(status, &[]).stdout,
            local.stdout,
            "{arguments}"
        );

        let mut cached = run(&format!("{remote} --json")).expect(status, &[]).json();
        let cache = cached.as_object_mut().unwrap().remove("cache").unwrap();
        assert_eq!(cache["hit"], true, "{arguments}");
        assert_eq!(
            cached,
            run("--json").expect(status, &[]).json(),
            "{arguments}"
        );
    }
}

#[test]
fn bad_usage_and_bad_input_exit_with_2() {
    let folder = workspace();
    let server = Server::start(&folder, "");
    for &(arguments, cause) in REFUSALS {
        for options in [String::new(), format!("--server {}", server.address)] {
            let refused = run(examples(), &with_options(arguments, &options)).expect(2, &[cause]);
            assert_eq!(refused.stdout, "", "{arguments}");
        }
    }
}

#[test]
fn json_has_proto_names_and_default_values() {
    let json = run(examples(), "subtarget merge --json app.ll soft-float.ll")
        .expect(1, &[])
        .json();
    assert_eq!(json["ok"], false);
    assert_eq!(json["function_overrides"], serde_json::json!([]));
    assert_eq!(json["diagnostics"][0]["severity"], "SEVERITY_ERROR");

    let allowed = "subtarget merge --json --allow exceeds-baseline --baseline rv64gc dsp.ll";
    assert_eq!(run(examples(), allowed).expect(0, &[]).json()["ok"], true);
}

#[test]
fn json_lists_the_keys_of_a_map_in_order() {
    let keys = Vec::from_iter(('a'..='l').map(|letter| format!("\"{letter}\"")));
    let text = format!("define void @f() {} {{ ret void }}", keys.join(" "));
    let mut inspect = command(examples(), "subtarget inspect --json -");
    let json = feed(&mut inspect, text.as_bytes()).expect(0, &[]).stdout;
    assert!(keys.iter().map(|key| json.find(key).unwrap()).is_sorted());
}

#[test]
fn each_commands_help_begins_as_the_list_describes_it() {
    let list = run(examples(), "subtarget --help").expect(0, &[]).stdout;
    let commands = list.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = commands.map_while(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|name| *name != "help"));
    assert!(names.contains(&"merge"));
    for name in names {
        let help = run(examples(), &format!("subtarget {name} --help")).stdout;
        assert!(list.contains(help.lines().next().unwrap()), "{help}");
    }
}

#[test]
fn the_version_names_the_toolchains_and_the_store_format() {
    run(examples(), "subtarget --version").expect(
        0,
        &[
            "toolchains: llvm-22, llvm-21, llvm-20, llvm-19, llvm-18",
            "store format: 2",
        ],
    );
}

#[test]
fn completions_know_the_options_and_the_codes() {
    for shell in ["bash", "zsh", "fish"] {
        run(examples(), &format!("subtarget completions {shell}"))
            .expect(0, &["fallback-local", "abi-mismatch"]);
    }
}
