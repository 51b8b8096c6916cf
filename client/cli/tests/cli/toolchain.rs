//! Comparisons with the real toolchain.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{run, workspace};

const RISCV: &str = "clang-22 --target=riscv64-linux-gnu";
const SCREEN_LINES: usize = 24;

const CXX_PROGRAM: &str = "#include <iostream>\n#include <string>\n\
    int main(int, char **argv) { std::cout << std::string(argv[0]) << std::endl; }\n";

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// Runs `steps`, then `link`, and compares what ld.lld extracted with what `check` predicts.
#[track_caller]
fn compare_link(steps: &[&str], link: &str) {
    let folder = workspace();
    fs::write(folder.path().join("program.cpp"), CXX_PROGRAM).unwrap();
    for step in steps {
        run(&folder, step).expect(0, &[]);
    }
    let link = format!("{link} -fuse-ld=lld -Wl,--why-extract=why.tsv,--no-demangle");
    run(&folder, &link).expect(0, &[]);

    let why = fs::read_to_string(folder.path().join("why.tsv")).unwrap();
    let mut late = BTreeSet::new();
    let mut expected = BTreeSet::new();
    for row in why.lines().skip(1) {
        let (needed_by, rest) = row.split_once('\t').unwrap();
        let (member, _) = rest.split_once('\t').unwrap();
        // Code generation pulled it, or one that code generation pulled did.
        let is_late = needed_by.contains(".lto.") || late.contains(needed_by);
        if is_late { &mut late } else { &mut expected }.insert(member.to_owned());
    }
    assert!(!expected.is_empty());

    let json = run(&folder, &format!("subtarget check --json -- {link}"))
        .expect(0, &[])
        .json();
    let predicted: BTreeSet<_> = list(&json["extracted"])
        .map(|row| text(&row["member"]))
        .collect();
    assert_eq!(
        Vec::from_iter(predicted.symmetric_difference(&expected)),
        [""; 0]
    );

    let verdict = match link.contains("-flto") {
        true => "not checked: the code that LTO generates",
        false => "links and is sound",
    };
    let report = run(&folder, &format!("subtarget check -- {link}"))
        .expect(0, &[verdict])
        .stdout;
    assert!(report.lines().count() <= SCREEN_LINES, "{report}");
}

#[test]
#[ignore = "needs clang-22, lld-22 and riscv64 glibc"]
fn a_static_c_link_extracts_what_lld_does() {
    compare_link(
        &[&format!("{RISCV} -c main.c bits.c")],
        &format!("{RISCV} -static main.o bits.o -lm"),
    );
}

#[test]
#[ignore = "needs clang-22, lld-22 and riscv64 glibc"]
fn a_thin_lto_link_extracts_what_lld_does() {
    let compile = format!("{RISCV} -O2 -flto=thin -c main.c bits.c");
    let link = format!("{RISCV} -O2 -flto=thin -static main.o libbits.a");
    compare_link(&[&compile, "llvm-ar-22 rcT libbits.a bits.o"], &link);
}

#[test]
#[ignore = "needs clang-22, lld-22 and libstdc++"]
fn a_dynamic_cxx_link_extracts_what_lld_does() {
    compare_link(
        &["clang++-22 -c program.cpp"],
        "clang++-22 -static-libstdc++ program.o",
    );
}

#[test]
#[ignore = "needs gcc and GNU ld"]
fn the_folders_built_into_gnu_ld_are_searched() {
    let folder = workspace();
    run(&folder, "gcc -c main.c").expect(0, &[]);
    for program in ["gcc", "ld.bfd"] {
        run(
            &folder,
            &format!("subtarget check -- {program} main.o -lnowhere"),
        )
        .expect(2, &["searched /usr/local/lib\n"]);
    }
}

#[test]
#[ignore = "needs lld-22"]
fn every_separate_value_that_lld_takes_is_passed_over() {
    let folder = workspace();
    let help = run(&folder, "ld.lld-22 --help").expect(0, &[]).stdout;
    let usages = help
        .lines()
        .filter_map(|line| line.strip_prefix("  -")?.split_once(['=', ' ']));
    let with_values = usages
        .filter(|(_, rest)| rest.starts_with(['<', '[']) || rest.starts_with(char::is_lowercase));
    let options: BTreeSet<_> = with_values.map(|(name, _)| format!("-{name}")).collect();
    assert!(options.len() > 80, "{options:?}");

    let is_misread = |option: &&String| {
        let theirs = run(&folder, &format!("ld.lld-22 {option}"))
            .stderr
            .contains("missing argument");
        let ours = run(&folder, &format!("subtarget check -- {option}"))
            .stderr
            .contains("lacks its value");
        // --threads takes the next argument only if that is a number.
        theirs && !ours && *option != "--threads"
    };
    assert_eq!(Vec::from_iter(options.iter().filter(is_misread)), [""; 0]);
}

fn defined_name(line: &str) -> &str {
    line.split_once('@').unwrap().1.split_once('(').unwrap().0
}

/// Each defined function's general and f32 denormal modes, as result and operand.
fn denormal_modes(ir: &str) -> BTreeMap<&str, Vec<&str>> {
    let groups: BTreeMap<_, _> = ir
        .lines()
        .filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = "))
        .collect();
    let definitions = ir.lines().filter(|line| line.starts_with("define "));
    definitions
        .map(|line| {
            let group = line
                .split(' ')
                .find_map(|word| groups.get(word))
                .copied()
                .unwrap_or_default();
            let value = |key: &str| {
                group
                    .split_once(&format!("\"{key}\"=\""))?
                    .1
                    .split('"')
                    .next()
            };
            let general = value("denormal-fp-math").unwrap_or("ieee");
            let modes = [general, value("denormal-fp-math-f32").unwrap_or(general)];
            (
                defined_name(line),
                modes
                    .into_iter()
                    .flat_map(|mode| mode.split(',').cycle().take(2))
                    .collect(),
            )
        })
        .collect()
}

/// Returns how many functions' modes change. clang links only what is referenced, so all are.
fn compare_library(folder: &Path, library: &str) -> usize {
    let before = run(folder, &format!("llvm-dis-22 {library} -o -"))
        .expect(0, &[])
        .stdout;
    let is_public = |line: &&str| {
        line.starts_with("define ") && !line.contains(" internal ") && !line.contains(" private ")
    };
    let names = before.lines().filter(is_public).map(defined_name);
    let references: String = names
        .enumerate()
        .map(|(index, name)| {
            format!("void f{index}(void) __asm__(\"{name}\"); void *p{index} = f{index};\n")
        })
        .collect();
    fs::write(folder.join("user.c"), references).unwrap();

    let clang =
        "clang-22 -cc1 -triple amdgcn-amd-amdhsa -emit-llvm -disable-llvm-passes -o - user.c";
    let after = run(
        folder,
        &format!("{clang} -fdenormal-fp-math-f32=preserve-sign -mlink-builtin-bitcode {library}"),
    );
    let after = after.expect(0, &[]).stdout;
    let (before, after) = (denormal_modes(&before), denormal_modes(&after));
    assert_eq!(before.len(), after.len());
    let has_changed = |name: &&&str| {
        before[**name]
            .iter()
            .zip(&after[**name])
            .any(|(old, new)| *old != "dynamic" && old != new)
    };
    let expected: BTreeSet<_> = before
        .keys()
        .filter(has_changed)
        .map(|name| name.to_string())
        .collect();

    let json = run(
        folder,
        &format!("subtarget library --json --denormal-f32 preserve-sign {library}"),
    )
    .expect(0, &[])
    .json();
    let changed = list(&json["groups"]).filter(|group| group["denormal_changed"] == true);
    assert_eq!(
        changed
            .flat_map(|group| list(&group["functions"]))
            .map(text)
            .collect::<BTreeSet<_>>(),
        expected
    );
    expected.len()
}

#[test]
#[ignore = "needs clang-22, llvm-22 and rocm-device-libs"]
fn library_names_the_functions_whose_mode_clang_changes() {
    let folder = workspace();
    run(&folder, "llvm-as-22 device-library.ll").expect(0, &[]);
    assert_eq!(compare_library(folder.path(), "device-library.bc"), 1);

    let installed = run(&folder, "dpkg -L rocm-device-libs")
        .expect(0, &[])
        .stdout;
    let ocml = installed
        .lines()
        .find(|path| path.ends_with("/ocml.bc"))
        .unwrap();
    assert!(compare_library(folder.path(), ocml) > 0);
}

#[test]
#[ignore = "needs clang-22, lld-22 and riscv64 glibc"]
fn the_ir_that_a_driver_compiles_is_checked() {
    let folder = workspace();
    for options in ["-flto=thin", "", "-save-temps", "-fno-integrated-as"] {
        let link = format!("{RISCV} -fuse-ld=lld -nostdlib {options} app.ll dsp.ll");
        let checked = run(
            &folder,
            &format!("subtarget check --baseline rv64gc -- {link}"),
        )
        .expect(1, &["error[exceeds-baseline]", "--> dsp.ll"]);
        assert!(!checked.stdout.contains("unmodelled"), "{checked:?}");
    }
}

#[test]
#[ignore = "needs clang and lld, 19 and 22"]
fn the_toolchain_follows_the_linker_and_then_the_driver() {
    let folder = workspace();
    run(&folder, "clang-22 -flto -c bits.c").expect(0, &[]);
    for (arguments, is_too_new) in [
        ("-- ld.lld-19", true),
        ("-- ld.lld-22", false),
        ("--toolchain llvm-22 -- ld.lld-19", false),
        ("-- clang-19 -nostdlib -fuse-ld=lld", true),
        ("-- clang-19 -nostdlib -fuse-ld=lld-22", false),
        ("-- clang-22 -nostdlib -fuse-ld=lld-19", true),
    ] {
        let expected = if is_too_new {
            "error[bitcode-too-new]"
        } else {
            "no fault found"
        };
        run(
            &folder,
            &format!("subtarget check {arguments} -shared bits.o"),
        )
        .expect(is_too_new.into(), &[expected]);
    }
}
