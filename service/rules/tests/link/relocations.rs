//! Position-dependent code. Expectations are in the order GNU ld, gold, ld.lld, mold.

use subtarget_rules::check::link::{Linker, Options, OutputKind};

use crate::linkers::{SOUND, main, names, run, verdicts_with};
use crate::support::{File, object, shared};

const REFUSED: &str = "fails not-position-independent(main.o)";

fn x86<const N: usize>(files: [File; N]) -> [File; N] {
    const EM_X86_64: u16 = 62;
    files.map(|file| file.elf(|elf| (elf.machine, elf.flags) = (EM_X86_64, 0)))
}

fn output(output: OutputKind) -> Options<'static> {
    Options {
        output,
        ..Options::default()
    }
}

#[test]
fn ignoring_a_missing_symbol_does_not_excuse_its_absolute_address() {
    let options = Options {
        reports_in_objects: Some(false),
        ..output(OutputKind::Pie)
    };
    let files = x86([main(">d:absolute"), shared("s.so", "g")]);
    assert_eq!(run(Linker::Lld, &files, options).summary, REFUSED);
}

#[test]
fn an_absolute_address_needs_a_fixed_output() {
    let files = x86([main(">d:absolute"), object("d.o", "d")]);
    verdicts_with(&files, output(OutputKind::Executable), SOUND);
    verdicts_with(&files, output(OutputKind::Pie), [REFUSED; 4]);
    let outcome = verdicts_with(&files, output(OutputKind::Shared), [REFUSED; 4]);
    assert_eq!(
        outcome.lines,
        [
            "main.o is not position-independent, as a shared library must be: main.o has Absolute against 'd'",
            "rebuild main.o with -fPIC"
        ]
    );
}

#[test]
fn a_distance_needs_a_target_that_cannot_be_preempted() {
    let library = output(OutputKind::Shared);
    for (definition, expected) in [
        ("d", [REFUSED; 4]),
        ("d:function", [REFUSED, REFUSED, REFUSED, "sound"]),
        ("d:hidden", SOUND),
        ("d:protected", SOUND),
    ] {
        let files = x86([main(">d:relative"), object("d.o", definition)]);
        verdicts_with(&files, library, expected);
        verdicts_with(&files, output(OutputKind::Pie), SOUND);
    }
    let files = x86([main(">d:relative"), object("d.o", "d")]);
    verdicts_with(
        &files,
        Options {
            selects_exports: true,
            ..library
        },
        ["sound not-position-independent(main.o)"; 4],
    );
    verdicts_with(
        &x86([main(">_GLOBAL_OFFSET_TABLE_:relative")]),
        library,
        SOUND,
    );
    verdicts_with(
        &x86([main(">d:relative"), shared("d.so", "d")]),
        output(OutputKind::Pie),
        SOUND,
    );
}

#[test]
fn only_lld_refuses_text_relocations_by_default() {
    let files = x86([main(">d:pointer"), object("d.o", "d")]);
    let library = output(OutputKind::Shared);
    verdicts_with(
        &files,
        library,
        [
            "sound not-position-independent(main.o)",
            "sound",
            REFUSED,
            "sound",
        ],
    );
    verdicts_with(
        &files,
        Options {
            z_keywords: &names("notext text"),
            ..library
        },
        [REFUSED; 4],
    );
    verdicts_with(
        &files,
        Options {
            z_keywords: &names("notext"),
            ..library
        },
        SOUND,
    );
}

#[test]
fn local_exec_variables_belong_to_programs() {
    let files = x86([main("t:tls")]);
    verdicts_with(&files, output(OutputKind::Pie), SOUND);
    verdicts_with(&files, output(OutputKind::Shared), [REFUSED; 4]);
}

#[test]
fn a_collected_section_may_have_any_relocation() {
    let files = x86([main("| dead:hidden:absolute")]);
    verdicts_with(&files, output(OutputKind::Shared), [REFUSED; 4]);
    verdicts_with(
        &files,
        Options {
            gc_sections: true,
            ..output(OutputKind::Shared)
        },
        SOUND,
    );
}
