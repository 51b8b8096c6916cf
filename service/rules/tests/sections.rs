#[path = "sections/cases.rs"]
mod cases;
#[path = "merge/modules.rs"]
mod modules;
#[path = "sections/other_linkers.rs"]
mod other_linkers;
#[path = "sections/real_linker.rs"]
mod real_linker;

use modules::*;
use subtarget_rules::check::attributes::{Resolved, Value, resolve};
use subtarget_rules::summary::{ElfKind, ModuleSummary};
use subtarget_rules::{Toolchain, is_sound};

fn resolved(toolchain: Toolchain, files: &[ModuleSummary]) -> Resolved {
    resolve(
        Default::default(),
        None,
        toolchain,
        &modules(files),
        Default::default(),
    )
    .unwrap()
}

fn outline(resolved: &Resolved) -> String {
    let mut parts = verdicts(&resolved.diagnostics);
    if is_sound(&resolved.diagnostics) {
        parts.push(format!("{:#x}", resolved.elf_flags));
    }
    for attribute in resolved
        .sections
        .iter()
        .flat_map(|section| &section.attributes)
    {
        let tag = match attribute.tag {
            tag @ ..256 => format!("{tag}"),
            tag => format!("{tag:#x}"),
        };
        parts.push(match &attribute.value {
            Value::Number(number) => format!("{tag}={number}"),
            Value::Text(text) => format!("{tag}={text}"),
        });
    }
    parts.join("; ")
}

#[test]
fn links_come_out_as_recorded() {
    for (number, (toolchains, files, expected)) in cases::all().enumerate() {
        for &toolchain in toolchains {
            assert_eq!(
                outline(&resolved(toolchain, &files)),
                expected,
                "case {number}, {toolchain}"
            );
        }
    }
}

#[test]
#[ignore = "needs lld and llvm 19 and 22"]
fn the_real_linker_agrees_with_every_case() {
    let contains = |all: &[u8], part: &[u8]| all.windows(part.len()).any(|window| window == part);
    for (toolchains, files, expected) in cases::all() {
        for &toolchain in toolchains {
            let case = format!("{toolchain}: {expected}");
            let ours = resolved(toolchain, &files);
            let real = real_linker::link(toolchain, &files);
            assert_eq!(real.is_some(), is_sound(&ours.diagnostics), "{case}");
            let Some(real) = real else { continue };
            assert_eq!(
                real[real_linker::flags_at(true)],
                ours.elf_flags.to_le_bytes(),
                "{case}"
            );
            for name in [".note.gnu.property", ".riscv.attributes"] {
                let section = ours.sections.iter().find(|section| section.name == name);
                assert_eq!(
                    contains(&real, name.as_bytes()),
                    section.is_some(),
                    "{case}"
                );
                assert!(
                    section.is_none_or(|section| contains(&real, &section.content)),
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn sections_have_the_linkers_bytes() {
    let content = |file: Elf| {
        resolved(Toolchain::Llvm22, &[file.into()])
            .sections
            .remove(0)
            .content
    };
    assert_eq!(
        content(arch("rv64i2p1").tag(4, 256)),
        b"A\x1c\0\0\0riscv\0\x01\x12\0\0\0\x04\x80\x02\x05rv64i2p1\0"
    );
    assert_eq!(
        content(
            x86()
                .word(X86_FEATURES, 3)
                .with(|elf| elf.is_64_bit = false)
        ),
        b"\x04\0\0\0\x0c\0\0\0\x05\0\0\0GNU\0\x02\0\0\xc0\x04\0\0\0\x03\0\0\0"
    );
    assert_eq!(
        content(
            aarch64()
                .word(FEATURES, 1 << 24)
                .with(|elf| elf.is_big_endian = true)
        ),
        b"\0\0\0\x04\0\0\0\x10\0\0\0\x05GNU\0\xc0\0\0\0\0\0\0\x04\0\0\0\x01\0\0\0\0"
    );
}

#[test]
fn finished_files_alone_describe_themselves() {
    for kind in [ElfKind::Shared, ElfKind::Executable] {
        let file = arch("rv64i2p1_zbb1p0")
            .flags(DOUBLE)
            .with(|elf| elf.kind = kind);
        let answer = resolved(Toolchain::Llvm22, &[file.into()]);
        assert_eq!(outline(&answer), "0x4; 5=rv64i2p1_zbb1p0");
    }
}

#[test]
fn questions_without_an_answer_are_refused() {
    for (files, reason) in [
        (files![], "there is no module"),
        (
            files![elf(20, 0).with(|elf| elf.is_64_bit = false)],
            "a: powerpcle is not a supported target",
        ),
        (
            files![
                ir("mipsel-linux-gnu"),
                elf(8, 0).with(|elf| elf.is_64_bit = false)
            ],
            "a: mipsel is not a supported target",
        ),
        (files![x86(), ir("")], "b has no target triple"),
        (
            files![ir("arm64-apple-macosx")],
            "a is not for an ELF system",
        ),
    ] {
        let refusal = render(
            resolve(
                Default::default(),
                None,
                Toolchain::Llvm22,
                &modules(&files),
                Default::default(),
            )
            .unwrap_err()
            .message,
        );
        assert!(refusal.starts_with(reason), "{refusal}");
    }
}

#[test]
fn a_clash_names_both_sides_and_the_fix() {
    let files = files![riscv(DOUBLE), riscv(0), riscv(DOUBLE)];
    let found = resolved(Toolchain::Llvm22, &files).diagnostics.remove(0);
    assert_eq!(
        render(found.message),
        "b uses the ABI lp64, but a and c use the ABI lp64d"
    );
    assert_eq!(render(found.help), "rebuild b with -mabi=lp64d");
}

#[test]
fn many_modules_with_one_cause_are_one_short_diagnostic() {
    let files: Vec<_> = (0..3000)
        .map(|at| riscv(if at % 3 == 0 { 0 } else { DOUBLE }).into())
        .collect();
    let [found] = &resolved(Toolchain::Llvm22, &files).diagnostics[..] else {
        panic!("not one diagnostic");
    };
    assert_eq!(found.modules.len(), 1000);
    assert_eq!(
        render(found.message.clone()),
        "a, d, #6 and 997 more use the ABI lp64, but b, c, e and 1997 more use the ABI lp64d"
    );
}
