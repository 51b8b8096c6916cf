//! Freshly compiled files, against what LLVM's own tools say of them.

use std::fs;
use std::path::Path;
use std::process::Command;

use subtarget_rules::summary::SymbolKind;

use crate::{describe, fixture_path, read};

const TARGETS: [&str; 4] = [
    "riscv64-linux-gnu",
    "x86_64-linux-gnu",
    "aarch64-linux-gnu",
    "armv7a-none-eabihf",
];

fn run(command: &str, input: &Path, output: Option<&Path>) -> String {
    let mut words = command.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).arg(input);
    if let Some(output) = output {
        command.arg("-o").arg(output);
    }
    let done = command.output().unwrap();
    assert!(done.status.success(), "{command:?}: {done:?}");
    String::from_utf8(done.stdout).unwrap()
}

#[track_caller]
fn check_symbols(file: &Path) {
    let listed = run(
        "llvm-nm-22 --no-sort --extern-only --portability",
        file,
        None,
    );
    let expected = listed.lines().map(|line| {
        let mut columns = line.split(' ');
        let name = columns.next().unwrap();
        let kind = match columns.next().unwrap() {
            "U" => SymbolKind::Undefined,
            "w" | "v" => SymbolKind::WeakUndefined,
            "W" | "V" => SymbolKind::WeakDefined,
            "C" => SymbolKind::Common,
            _ => SymbolKind::Defined,
        };
        (name, kind)
    });
    let facts = read(fs::read(file).unwrap()).unwrap();
    let symbols = facts.link_symbols[0].table.iter();
    let symbols = symbols.map(|(name, symbol)| (name, symbol.kind));
    assert_eq!(Vec::from_iter(symbols), Vec::from_iter(expected));
}

#[track_caller]
fn check_against_disassembly(bitcode: &Path) {
    let text = bitcode.with_extension("ll");
    run("llvm-dis-22", bitcode, Some(&text));
    let [from_bitcode, from_text] = [bitcode, &text].map(|file| {
        let mut lines = describe::lines(&read(fs::read(file).unwrap()).unwrap());
        lines.retain(|line| !line.starts_with("form"));
        lines
    });
    assert_eq!(from_bitcode, from_text);
}

#[test]
#[ignore = "needs clang-22 and llvm-22"]
fn compiled_files_read_as_llvm_reads_them() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("unit.o");
    let forms = [
        "-fcommon",
        "-flto -O2 -fcommon",
        "-flto=thin -g",
        "-emit-llvm -O2 -g",
    ];
    for (target, form) in TARGETS.iter().flat_map(|it| forms.map(|form| (it, form))) {
        for source in ["unit.c", "split.cpp"] {
            let compile = format!("clang-22 -c --target={target} {form}");
            run(&compile, &fixture_path(source), Some(&file));
            check_symbols(&file);
            if form != forms[0] {
                check_against_disassembly(&file);
            }
        }
    }
}

/// Its bodies are large enough to be jumped over, with the ThinLTO summary right behind them.
#[test]
#[ignore = "needs llvm-22"]
fn a_large_module_reads_as_llvm_reads_it() {
    let directory = tempfile::tempdir().unwrap();
    let [source, file] = ["source.ll", "large.bc"].map(|name| directory.path().join(name));
    let body = "store volatile i32 0, ptr %p\n".repeat(500);
    let function = |n| {
        format!(
            "define void @f{n}(ptr %p) \"n\"=\"{}\" {{ {body} ret void }}\n",
            n % 7
        )
    };
    fs::write(&source, (0..1200).map(function).collect::<String>()).unwrap();
    for (command, is_thin) in [("opt-22 --module-summary", true), ("llvm-as-22", false)] {
        run(command, &source, Some(&file));
        let bytes = fs::read(&file).unwrap();
        assert!(bytes.len() > 3 << 19);
        let summary = read(bytes).unwrap().summary;
        let module = summary.modules_at(0).next().unwrap();
        assert_eq!(module.ir().unwrap().is_thin(), is_thin);
        check_symbols(&file);
        check_against_disassembly(&file);
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_pragma_for_a_library_shows_in_every_form() {
    let directory = tempfile::tempdir().unwrap();
    let [source, file] = ["source.c", "unit.o"].map(|name| directory.path().join(name));
    for (text, is_named) in [
        ("#pragma comment(lib, \"m\")\nint a;", true),
        ("int a;", false),
    ] {
        fs::write(&source, text).unwrap();
        for form in ["-c", "-c -flto=thin -g", "-S -emit-llvm"] {
            run(&format!("clang-22 {form}"), &source, Some(&file));
            let lines = describe::lines(&read(fs::read(&file).unwrap()).unwrap());
            let is_shown = lines.iter().any(|line| line.ends_with(" libraries"));
            assert_eq!(is_shown, is_named, "{form}");
        }
    }
}

#[test]
#[ignore = "needs llvm-22"]
fn many_kernels_of_one_signature_are_not_too_many() {
    let directory = tempfile::tempdir().unwrap();
    let [source, file] = ["source.ll", "kernels.bc"].map(|name| directory.path().join(name));
    let parameters = ["ptr addrspace(1) noundef readonly align 4"; 48].join(", ");
    let kernel = |n| format!("define amdgpu_kernel void @k{n}({parameters}) {{ ret void }}\n");
    fs::write(&source, (0..2000).map(kernel).collect::<String>()).unwrap();
    run("llvm-as-22", &source, Some(&file));
    let facts = read(fs::read(file).unwrap()).unwrap();
    assert_eq!(facts.interfaces[0].kernels.len(), 2000);
}
