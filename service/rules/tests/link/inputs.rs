//! What each linker can read, and what a verdict leaves unchecked. Expectations are in the order
//! GNU ld, gold, ld.lld, mold.

use subtarget_rules::Text;
use subtarget_rules::check::link::{Effect, Linker, Options, OutputKind, Plugin, Unfollowed};
use subtarget_rules::summary::{ElfKind, EmbeddedLto, Gap, GnuProperty, LtoCompiler};

use crate::linkers::{SOUND, main, run, verdicts, verdicts_with};
use crate::notation;
use crate::support::{self, File, archive, bitcode, link, object, shared};

const LOONGARCH: u16 = 258;
const WITH_ZBB: &str = "rv64i2p1_zbb1p0";

fn gnu() -> support::Options<'static> {
    support::Options {
        linker: Some(Linker::Gnu),
        ..support::Options::default()
    }
}

fn slim(name: &str, symbols: &str, version: (u16, u16)) -> File {
    let code = EmbeddedLto {
        compiler: LtoCompiler::Gcc {
            version: Some(version),
            options: Vec::new(),
        },
        symbols: notation::parse(symbols).0,
    };
    object(name, "")
        .elf(|elf| elf.kind = ElfKind::SlimLto)
        .with(|file| file.symbols[0].lto = Some(code.into()))
}

#[test]
fn gnu_linkers_never_look_at_a_foreign_member_that_they_do_not_pull() {
    const MISMATCH: &str = "fails target-mismatch(main.o a(f.o))";
    let library = || archive("a", [object("f.o", "f").elf(|elf| elf.is_64_bit = false)]);
    verdicts(
        &[main(""), library()],
        ["sound", "sound", MISMATCH, MISMATCH],
    );
    verdicts(&[main(">f"), library()], [MISMATCH; 4]);
    let outcome = verdicts(
        &[main(""), library().with(|file| file.state.skipped = true)],
        ["fails target-mismatch(a)"; 4],
    );
    assert!(outcome.linker_decides);
}

#[test]
fn an_option_fixes_the_machine() {
    const MISMATCH: &str = "fails target-mismatch(main.o)";
    let outcome = link(
        &[main("")],
        support::Options {
            emulation: "elf_x86_64",
            ..gnu()
        },
    )
    .unwrap();
    assert_eq!(
        outcome.lines[0],
        "main.o is for riscv64, but -m elf_x86_64 links for x86_64"
    );
    let options = Options {
        output_format: "elf32-littleriscv",
        ..Options::default()
    };
    const UNSURE: &str = "sound option-unmodelled()";
    verdicts_with(&[main("")], options, [MISMATCH, UNSURE, MISMATCH, UNSURE]);
}

#[test]
fn only_a_library_for_another_machine_is_left_to_the_linker() {
    let narrow = |file: File| file.elf(|elf| elf.is_64_bit = false);
    for (file, is_left) in [
        (narrow(shared("f.so", "f")), true),
        (archive("a", [narrow(object("f.o", "f"))]), true),
        (narrow(object("f.o", "f")), false),
    ] {
        let outcome = run(Linker::Lld, &[main(">f"), file], Options::default());
        assert!(outcome.summary.starts_with("fails target-mismatch"));
        assert_eq!(outcome.linker_decides, is_left);
    }
}

#[test]
fn a_protection_counts_only_in_a_file_with_code() {
    let on_x86 = |file: File| file.elf(|elf| (elf.machine, elf.flags) = (62, 0));
    let shadow_stack = GnuProperty {
        tag: 0xc000_0002,
        data: vec![2, 0, 0, 0],
    };
    let marked = on_x86(object("marked.o", "")).elf(|elf| elf.properties = vec![shadow_stack]);
    let summary = |file| run(Linker::Gnu, &[on_x86(main("")), file], Options::default()).summary;
    assert_eq!(summary(marked.clone()), "sound protection-dropped(main.o)");
    assert_eq!(summary(marked.elf(|elf| elf.has_code = false)), "sound");
}

#[test]
fn bitcode_needs_a_reader_that_is_new_enough() {
    const UNREAD: &str = "fails lto-plugin-missing(a(f.o))";
    let library = || archive("a", [bitcode("f.o", "f")]);
    verdicts(&[main(""), library()], ["sound", "sound", "sound", UNREAD]);
    let files = [main(">f"), library()];
    assert!(
        run(Linker::Gnu, &files, Options::default())
            .summary
            .starts_with(UNREAD)
    );
    let plugin = |release| Options {
        llvm_plugin: Some(Plugin {
            release: Some(release),
        }),
        ..Options::default()
    };
    assert_eq!(
        run(Linker::Gnu, &files, plugin(22)).summary,
        "sound libcalls-unverified()"
    );
    assert!(
        run(Linker::Gnu, &files, plugin(16))
            .summary
            .starts_with("fails bitcode-too-new(a(f.o))")
    );
    let old_lld = support::Options {
        linker: Some(Linker::Lld),
        linker_version: Some((16, 0)),
        ..gnu()
    };
    assert!(
        link(&files, old_lld)
            .unwrap()
            .summary
            .starts_with("fails bitcode-too-new(a(f.o))")
    );
}

#[test]
fn gccs_plugin_reads_its_own_release() {
    let options = Options {
        gcc_plugin: Some(Plugin { release: Some(12) }),
        ..Options::default()
    };
    let summary = |version| {
        run(
            Linker::Gnu,
            &[
                main(">f"),
                slim("g.o", "", (12, 0)),
                archive("a", [slim("f.o", "f", version)]),
            ],
            options,
        )
        .summary
    };
    assert_eq!(summary((12, 0)), "sound libcalls-unverified()");
    for other in [(11, 2), (12, 1)] {
        assert_eq!(
            summary(other),
            "fails lto-version-mismatch(a(f.o)) libcalls-unverified()"
        );
    }
}

#[test]
fn a_slim_object_that_alone_defines_a_wanted_symbol_needs_the_plugin() {
    let library = || archive("a", [slim("f.o", "f", (12, 0))]);
    verdicts(
        &[main(""), library()],
        [
            "sound",
            "sound",
            "sound",
            "fails lto-plugin-missing(a(f.o))",
        ],
    );
    for (user, options, verdict, linker_decides) in [
        (">f", Options::default(), "fails", true),
        (
            "| dead >f",
            Options {
                gc_sections: true,
                ..Options::default()
            },
            "unsound",
            true,
        ),
        (
            ">f",
            Options {
                output: OutputKind::Shared,
                ..Options::default()
            },
            "unsound",
            false,
        ),
    ] {
        let outcome = run(Linker::Lld, &[main(user), library()], options);
        assert_eq!(
            outcome.summary,
            format!("{verdict} lto-plugin-missing(a(f.o) main.o)")
        );
        assert_eq!(outcome.linker_decides, linker_decides);
    }
    let refusal = link(&[library()], support::Options::default()).unwrap_err();
    assert!(refusal.contains("-ffat-lto-objects"), "{refusal}");
}

#[test]
fn programs_and_shared_libraries_after_static_are_refused() {
    verdicts(
        &[
            main(""),
            object("a.out", "").elf(|elf| elf.kind = ElfKind::Executable),
        ],
        ["fails input-refused(a.out)"; 4],
    );
    verdicts(
        &[
            main(""),
            shared("f.so", "").with(|file| file.state.static_only = true),
        ],
        ["fails input-refused(f.so)"; 4],
    );
}

#[test]
fn an_input_without_rules_hides_no_fault_of_the_others() {
    let unreadable = &[(1, Text::from("x.o: it is Mach-O"))];
    let files = [main(">f").arch(WITH_ZBB), archive("x.o", [])];
    let outcome = link(
        &files,
        support::Options {
            baseline: "rv64i",
            unreadable,
            ..gnu()
        },
    )
    .unwrap();
    assert_eq!(
        outcome.summary,
        "unsound exceeds-baseline(main.o) input-unjudged(x.o) undefined-symbol(main.o)"
    );
    assert!(outcome.unjudged);

    let outcome = link(&[main(">f").elf(|elf| elf.machine = LOONGARCH)], gnu()).unwrap();
    assert_eq!(
        outcome.summary,
        "fails undefined-symbol(main.o) input-unjudged(main.o)"
    );
}

#[test]
fn what_the_request_does_not_show_turns_undefined_symbols_into_notes() {
    for effect in [Effect::Sources, Effect::Absent, Effect::Unread] {
        let unfollowed = &[Unfollowed {
            effect,
            spelling: "x",
        }];
        let outcome = link(
            &[main(">f")],
            support::Options {
                unfollowed,
                ..gnu()
            },
        )
        .unwrap();
        assert_eq!(
            outcome.summary,
            "sound undefined-symbol(main.o) option-unmodelled()"
        );
        assert!(
            outcome.is_quiet && outcome.unchecked.len() == 2,
            "{outcome:?}"
        );
    }
    let assembly = object("s.o", "").with(|file| file.symbols[0].gaps.push(Gap::ModuleAssembly));
    verdicts(
        &[main(">f"), assembly],
        ["sound undefined-symbol(main.o) input-unverified(s.o)"; 4],
    );
}

#[test]
fn only_a_link_with_a_named_linker_is_wholly_checked() {
    assert_eq!(verdicts(&[main("")], SOUND).unchecked, [""; 0]);
    assert_eq!(
        link(&[main("")], support::Options::default())
            .unwrap()
            .unchecked,
        ["symbols and relocations"]
    );
}

#[test]
fn the_baseline_binds_the_libraries_that_the_program_runs_with() {
    let summary = |wanted| {
        let outer = shared("outer.so", "g")
            .arch("rv64i2p1")
            .needing("inner.so")
            .with(|file| (file.state.needed, file.state.as_needed) = (&[2], true));
        let inner = shared("inner.so", "")
            .arch(WITH_ZBB)
            .with(|file| file.state.indirect = true);
        crate::linkers::ALL.map(|linker| {
            let options = support::Options {
                baseline: "rv64i",
                linker: Some(linker),
                ..gnu()
            };
            link(
                &[main(wanted).arch("rv64i2p1"), outer.clone(), inner.clone()],
                options,
            )
            .unwrap()
            .summary
        })
    };
    assert_eq!(summary(">g"), ["unsound exceeds-baseline(inner.so)"; 4]);
    assert_eq!(summary(""), SOUND);
}
