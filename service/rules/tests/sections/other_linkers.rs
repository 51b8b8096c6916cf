//! What GNU ld and mold merge, and what the keywords of `-z` ask for.

use subtarget_rules::Toolchain;
use subtarget_rules::check::attributes::resolve;
use subtarget_rules::check::link::Linker::{self, Gnu, Lld, Mold};
use subtarget_rules::check::link::{InputState, Link, LinkInput, Options, Version};
use subtarget_rules::summary::{DecodedCode, ModuleSummary, Symbols};

use crate::modules::*;
use crate::{files, outline};

const OLD: Version = (2, 40);
const NEW: Version = (2, 45);

#[test]
#[rustfmt::skip]
fn each_linker_merges_in_its_own_way() {
    let base = || arch("rv64i2p1");
    let blob = || riscv(0).with(|elf| elf.has_code = false);
    let cases: Vec<(Linker, Version, Vec<ModuleSummary>, &str)> = vec![
        (Gnu, OLD, files![arch("rv64i2p1_zbb1p0_m2p0")], "0x0; 5=rv64i2p1_zbb1p0_m2p0"),
        (Gnu, OLD, files![arch("rv64i2p0m2p0_zba2p0"), arch("rv64i2p1_d2p2_zba1p0_zca1p0")],
            "0x0; 5=rv64i2p1_m2p0_d2p2_zca1p0_zba2p0"),
        (Gnu, OLD, files![base().tag(4, 0).tag(6, 1), base().tag(4, 32)], "0x0; 4=32; 5=rv64i2p1; 6=1"),
        (Gnu, OLD, files![base().tag(8, 1).tag(10, 13), base().tag(8, 1).tag(10, 11)],
            "0x0; 5=rv64i2p1; 8=1; 10=11"),
        (Gnu, OLD, files![base(), arch("rv64gc")], "Error invalid-arch(b)"),
        (Gnu, OLD, files![base(), base().tag(14, 2)], "Error unknown-attribute(b)"),
        (Gnu, NEW, files![base(), base().tag(14, 2)], "Warning unknown-attribute(b); 0x0; 5=rv64i2p1"),
        (Gnu, OLD, files![riscv(0), riscv(RVC | TSO)], "0x11"),
        (Gnu, OLD, files![blob(), riscv(DOUBLE)], "0x4"),
        (Gnu, OLD, files![riscv(DOUBLE), riscv(0).shared()], "Error abi-mismatch(b)"),
        (Mold, (2, 40), files![riscv(DOUBLE), blob()], "Error abi-mismatch(b)"),
        (Mold, (1, 10), files![riscv(DOUBLE), riscv(0)], "Warning abi-mismatch(b); 0x4"),
        (Gnu, OLD, files![x86().word(X86_NEEDED, 1), x86(), x86().word(X86_NEEDED, 4)], "0x0; 0xc0008002=5"),
        (Gnu, OLD, files![aarch64().pauth(7, 1), aarch64().pauth(7, 2)], "Warning pauth-mismatch(b); 0x0"),
        (Mold, (2, 40), files![aarch64().word(FEATURES, 3)], "0x0"),
    ];
    for (linker, version, files, expected) in cases {
        let resolved = resolve(linker, Some(version), Toolchain::default(), &modules(&files), Default::default());
        assert_eq!(outline(&resolved.unwrap()), expected, "{linker:?} {version:?}");
    }
}

/// `words` are keywords of `-z`, and `runtime` or `dispatched` for the last file.
fn link(linker: Linker, words: &str, files: &[ModuleSummary]) -> String {
    let z_keywords: Vec<_> = words.split(' ').map(str::to_owned).collect();
    let symbols = [Symbols::default()];
    let inputs = modules(files)
        .into_iter()
        .zip(1..)
        .map(|(summary, count)| LinkInput {
            summary,
            symbols: &symbols,
            references: &[],
            functions: &[],
            state: InputState {
                runtime: count == files.len() && words == "runtime",
                dispatched: count == files.len() && words == "dispatched",
                ..InputState::default()
            },
        });
    let is_about_levels = words == "dispatched" || words.starts_with("x86-64");
    let link = Link {
        linker: Some(linker),
        inputs: &Vec::from_iter(inputs),
        baseline: if is_about_levels { "x86-64-v2" } else { "" },
        options: Options {
            z_keywords: &z_keywords,
            ..Options::default()
        },
        ..Link::default()
    };
    let code = DecodedCode::default();
    let verdict = link.check(&code).unwrap();
    let mut said = verdicts(&verdict.diagnostics);
    said.retain(|it| it.contains("protection-dropped") || it.contains("exceeds-baseline"));
    said.extend((!verdict.links).then(|| "refused".to_owned()));
    said.join("; ")
}

#[test]
#[rustfmt::skip]
fn protections_and_levels_matter_only_where_someone_asks() {
    let (ibt, bti) = (|| x86().word(X86_FEATURES, 1), || aarch64().word(FEATURES, 1));
    let level = |bits| x86().word(X86_NEEDED, bits);
    let cases: Vec<(Linker, &str, Vec<ModuleSummary>, &str)> = vec![
        (Gnu, "", files![x86(), ibt()], "Warning protection-dropped(a)"),
        (Gnu, "runtime", files![x86(), ibt()], ""),
        (Gnu, "runtime", files![ibt(), x86()], "Warning protection-dropped(b)"),
        (Mold, "cet-report=error", files![ibt()], "Error protection-dropped(a); refused"),
        (Gnu, "cet-report=error shstk", files![ibt()], "Warning protection-dropped(a)"),
        (Lld, "cet-report=error cet-report=none", files![ibt()], ""),
        (Lld, "force-bti", files![aarch64()], "Warning protection-dropped(a)"),
        (Lld, "bti-report=error", files![bti(), aarch64()], "Error protection-dropped(b); refused"),
        (Gnu, "bti-report=error", files![aarch64()], ""),
        (Lld, "pauth-report=error", files![aarch64().pauth(7, 1), aarch64()], "Error protection-dropped(b); refused"),
        (Lld, "pauth-report=error", files![aarch64()], ""),
        (Gnu, "dispatched", files![level(1), level(7)], "Error exceeds-baseline(b)"),
        (Gnu, "dispatched", files![level(1), level(3)], ""),
        (Lld, "dispatched", files![level(1), level(7)], ""),
        (Lld, "dispatched", files![level(1), level(7).shared()], "Error exceeds-baseline(b)"),
        (Gnu, "x86-64-v3", files![level(1)], "Error exceeds-baseline()"),
        (Gnu, "x86-64-v2", files![level(1)], ""),
    ];
    for (linker, words, files, expected) in cases {
        assert_eq!(link(linker, words, &files), expected, "{linker:?} {words}");
    }
}
