//! Undefined and duplicate symbols. Expectations are in the order GNU ld, gold, ld.lld, mold.

use subtarget_rules::check::link::{Assignment, Linker, Options, OutputKind};

use crate::linkers::{SOUND, main, names, run, verdicts, verdicts_with};
use crate::support::{File, archive, bitcode, object, shared};

const UNDEFINED: &str = "fails undefined-symbol(main.o)";
const NOTED: &str = "sound undefined-symbol(main.o)";

fn library_output() -> Options<'static> {
    Options {
        output: OutputKind::Shared,
        ..Options::default()
    }
}

#[test]
fn only_a_strong_reference_with_a_relocation_must_be_defined() {
    let outcome = verdicts(&[main(">f >g")], [UNDEFINED; 4]);
    assert_eq!(
        outcome.lines[0],
        "main.o refers to 'f' and 'g', which no input defines"
    );
    assert!(outcome.linker_decides);
    let outcome = verdicts(&[main("?f >g:unused >_end >_GLOBAL_OFFSET_TABLE_")], SOUND);
    assert_eq!(outcome.unchecked, [""; 0]);
}

#[test]
fn options_decide_what_becomes_of_an_undefined_symbol() {
    let (ignored, default) = (names("f"), Options::default());
    for (options, expected) in [
        (library_output(), "sound"),
        (
            Options {
                reports_in_objects: Some(true),
                ..library_output()
            },
            UNDEFINED,
        ),
        (
            Options {
                reports_in_objects: Some(false),
                ..default
            },
            "sound",
        ),
        (
            Options {
                output: OutputKind::Relocatable,
                ..default
            },
            "sound",
        ),
        (
            Options {
                ignore_unresolved: &ignored,
                ..default
            },
            "sound",
        ),
        (
            Options {
                warn_unresolved: true,
                ..default
            },
            NOTED,
        ),
        (
            Options {
                warn_unresolved: true,
                fatal_warnings: true,
                ..default
            },
            UNDEFINED,
        ),
        (
            Options {
                noinhibit_exec: true,
                ..default
            },
            "unsound undefined-symbol(main.o)",
        ),
    ] {
        verdicts_with(&[main(">f")], options, [expected; 4]);
    }
    verdicts_with(
        &[main(">f:hidden")],
        library_output(),
        [UNDEFINED, UNDEFINED, UNDEFINED, "sound"],
    );
}

#[test]
fn what_the_command_requires_must_be_defined() {
    let wanted = &names("f");
    let missing = ["fails undefined-symbol()"; 4];
    verdicts_with(
        &[main("")],
        Options {
            require_defined: wanted,
            ..Options::default()
        },
        missing,
    );
    for (provide, user, expected) in [
        (false, "", missing),
        (true, "", SOUND),
        (true, ">h", missing),
    ] {
        let assignments = &[Assignment {
            symbol: "h",
            references: wanted,
            provide,
            position: 0,
        }];
        verdicts_with(
            &[main(user)],
            Options {
                assignments,
                ..Options::default()
            },
            expected,
        );
    }
    verdicts_with(
        &[main("")],
        Options {
            entry: "f",
            fatal_warnings: true,
            ..Options::default()
        },
        missing,
    );
}

#[test]
fn a_collected_section_may_refer_to_anything() {
    let collecting = Options {
        gc_sections: true,
        ..Options::default()
    };
    verdicts(&[main("| dead >f")], [UNDEFINED; 4]);
    verdicts_with(&[main("| dead >f")], collecting, SOUND);
    let user = object("u.o", "used >f | dead >g");
    let outcome = verdicts_with(
        &[main(">used"), user],
        collecting,
        ["fails undefined-symbol(u.o)"; 4],
    );
    assert_eq!(
        outcome.lines[0],
        "u.o refers to 'f', which no input defines"
    );
    let exporting = Options {
        gc_sections: true,
        reports_in_objects: Some(true),
        ..library_output()
    };
    verdicts_with(&[main("| exported >f")], exporting, [UNDEFINED; 4]);
    verdicts_with(&[main("| own:hidden >f")], exporting, SOUND);
}

#[test]
fn a_reference_that_may_be_dropped_is_a_note_and_leaves_the_link_unchecked() {
    let scripted = Options {
        gc_sections: true,
        replaces_default_script: true,
        ..Options::default()
    };
    let outcome = verdicts_with(&[main("| vectors >f")], scripted, [NOTED; 4]);
    assert_eq!(outcome.unchecked, ["symbols that may be undefined"]);
    let outcome = run(
        Linker::Lld,
        &[bitcode("main.o", "_start >f")],
        Options::default(),
    );
    assert_eq!(outcome.summary, format!("{NOTED} libcalls-unverified()"));
}

#[test]
fn linkers_define_the_bounds_of_sections_that_exist() {
    let holder = object("s.o", "").with(|file| file.symbols[0].named_sections.push("hooks".into()));
    verdicts(&[main(">__start_hooks >__stop_hooks"), holder], SOUND);
    verdicts(&[main(">__start_hooks")], [UNDEFINED; 4]);
    let scripted = Options {
        replaces_default_script: true,
        ..Options::default()
    };
    verdicts_with(
        &[main(">_end")],
        scripted,
        [UNDEFINED, "sound", "sound", "sound"],
    );
}

#[test]
fn a_file_before_its_user_is_named() {
    let outcome = run(
        Linker::Gnu,
        &[archive("a", [object("f.o", "f")]), main(">f")],
        Options::default(),
    );
    assert_eq!(
        outcome.lines[0],
        "main.o refers to 'f', which a(f.o) defines, but the archive stands before its user, and GNU ld does not go back"
    );
    let optional = shared("f.so", "f").with(|file| file.state.as_needed = true);
    let outcome = verdicts(
        &[optional.clone(), main(">f")],
        [
            "fails undefined-symbol(f.so main.o)",
            "sound",
            "sound",
            "sound",
        ],
    );
    assert!(outcome.lines[0].contains("--as-needed"));
    verdicts(&[main(">f"), optional], SOUND);
}

#[test]
fn twins_are_named_and_demangled() {
    const NEW: &str = "_Z4loadRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
    const LIBCXX: &str = "_Z4loadRKNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEE";
    for (wanted, defined, expected) in [
        (
            NEW,
            "_Z4loadRKSs",
            "defines 'load(std::string const&)', its twin under the other std::string ABI",
        ),
        ("_Z4loadRKSs", NEW, "under the other std::string ABI"),
        (
            "_ZN2io4nameB5cxx11Ev",
            "_ZN2io4nameEv",
            "defines 'io::name()', its twin under the other std::string ABI",
        ),
        (NEW, LIBCXX, "under another C++ library"),
        (
            "_Z4loadi",
            "load",
            "'load(int)', which no input defines, but a(t.o) defines 'load'",
        ),
        ("load", "_Z4loadi", "C and C++ linkage"),
        (
            "_ZN4core3fmt5write17h0123456789abcdefE",
            "other",
            "'core::fmt::write', which no input defines",
        ),
        ("_RNvCs1234_5hello4main", "other", "'hello::main'"),
    ] {
        let files = [
            main(&format!(">{wanted}")),
            archive("a", [object("t.o", defined)]),
        ];
        let line = run(Linker::Gnu, &files, Options::default()).lines.remove(0);
        assert!(line.contains(expected), "{line}");
    }
    let overload = [main(&format!(">{NEW}")), object("t.o", "_Z4loadi")];
    verdicts(&overload, [UNDEFINED; 4]);
}

#[test]
fn a_versioned_reference_needs_that_version() {
    let libm = || shared("libm.so", "fmod:default=V1 fmod@V0");
    verdicts(&[main(">fmod >fmod@V0 >fmod@V1"), libm()], SOUND);
    let missing = "fails undefined-symbol(libm.so new.so)";
    let outcome = verdicts(
        &[main(""), shared("new.so", ">fmod@V2"), libm()],
        [missing, missing, missing, "sound"],
    );
    assert_eq!(
        outcome.lines[0],
        "new.so refers to 'fmod@V2', which no input defines, but libm.so defines 'fmod' in another version"
    );
}

#[test]
fn a_shared_librarys_references_count_in_a_program() {
    const MISSING: &str = "fails undefined-symbol(g.so)";
    let files = [main(""), shared("g.so", ">f")];
    verdicts(&files, [MISSING; 4]);
    verdicts_with(&files, library_output(), SOUND);
    verdicts_with(
        &files,
        Options {
            reports_in_libraries: Some(false),
            ..Options::default()
        },
        SOUND,
    );
    let hidden = "fails undefined-symbol(main.o g.so)";
    verdicts(
        &[main("f:hidden"), shared("g.so", ">f")],
        [hidden, "sound", hidden, "sound"],
    );
}

/// `main.o`, a library, and the library behind that.
fn layered(wanted: &str, inner: &str) -> [File; 3] {
    let outer = shared("outer.so", "g >f")
        .needing("inner.so")
        .with(|file| file.state.needed = &[2]);
    [
        main(wanted),
        outer,
        shared("inner.so", inner).with(|file| file.state.indirect = true),
    ]
}

#[test]
fn a_library_behind_a_library_serves_only_libraries() {
    verdicts(&layered(">g", "f"), SOUND);
    verdicts(
        &layered(">g", ""),
        [
            "fails undefined-symbol(outer.so)",
            "sound",
            "sound",
            "sound",
        ],
    );
    let outcome = verdicts(
        &layered(">f", "f"),
        ["fails undefined-symbol(inner.so main.o)"; 4],
    );
    assert_eq!(outcome.lines[1], "add inner.so to the command");
    let copying = Options {
        copy_dt_needed_entries: true,
        ..Options::default()
    };
    assert_eq!(
        run(Linker::Gnu, &layered(">f", "f"), copying).summary,
        "sound"
    );
}

#[test]
fn gnu_ld_reads_a_dependency_only_while_it_reports_the_symbols_of_libraries() {
    let (asked, default) = (names("f"), Options::default());
    let lenient = Options {
        reports_in_libraries: Some(false),
        ..default
    };
    let requiring = Options {
        entry: &asked[0],
        ..default
    };
    for (own, inner, options, expected) in [
        (
            ">g =v",
            "f v:data",
            default,
            "fails undefined-symbol(inner.so main.o)",
        ),
        (">g =v", "f v:data", lenient, "sound"),
        (">g =v", "f v:function", default, "sound"),
        (
            ">g h:hidden",
            "f >h",
            default,
            "fails undefined-symbol(main.o inner.so)",
        ),
        (">g h:hidden", "f >h", lenient, "sound"),
        (">g", "", requiring, "sound undefined-symbol()"),
    ] {
        let outcome = run(Linker::Gnu, &layered(own, inner), options);
        assert_eq!(outcome.summary, expected, "{own} with {inner}");
    }
}

#[test]
fn for_lld_a_wrapper_is_as_weak_as_the_wrapped_symbol_and_not_as_hidden() {
    let wrap = &names("f");
    let weak = [main(">f"), object("f.o", "~f")];
    let options = Options {
        wrap,
        ..Options::default()
    };
    verdicts_with(&weak, options, [UNDEFINED, UNDEFINED, "sound", UNDEFINED]);
    let options = Options {
        wrap,
        ..library_output()
    };
    assert_eq!(
        run(Linker::Lld, &[main(">f:hidden")], options).summary,
        "sound"
    );
}

#[test]
fn for_lld_a_weak_hidden_reference_after_a_library_weakens_those_before() {
    let files = [main(">f"), shared("f.so", "f"), object("b.o", "?f:hidden")];
    let outcome = run(Linker::Lld, &files, Options::default());
    assert_eq!(outcome.summary, "sound");
}

#[test]
fn a_dependency_for_which_nobody_searched_is_unchecked_and_no_error() {
    let files = [main(">g"), shared("outer.so", "g >f").needing("inner.so")];
    verdicts(&files, ["sound libraries-unverified(outer.so)"; 4]);
}

#[test]
fn two_strong_definitions_are_an_error() {
    const TWICE: &str = "fails duplicate-symbol(main.o b.o)";
    let files = [main("f"), object("b.o", "f")];
    assert_eq!(
        verdicts(&files, [TWICE; 4]).lines[0],
        "main.o and b.o both define 'f'"
    );
    verdicts_with(
        &files,
        Options {
            allow_multiple_definition: true,
            ..Options::default()
        },
        SOUND,
    );
    for other in ["~f", "=f"] {
        verdicts(&[main("f"), object("b.o", other)], SOUND);
    }
    verdicts(
        &[
            main("f"),
            shared("f.so", "f"),
            archive("a", [object("m", "f")]),
        ],
        SOUND,
    );
    let absolute = |name| object(name, "f").with(|file| file.symbols[0].absolutes.push((0, 5)));
    verdicts(
        &[main(""), absolute("a.o"), absolute("b.o")],
        ["sound", "sound", "sound", "fails duplicate-symbol(a.o b.o)"],
    );
}

#[test]
fn a_comdat_group_that_loses_neither_defines_nor_refers() {
    verdicts(
        &[main("| f:comdat"), object("b.o", "f:comdat >missing")],
        SOUND,
    );
    let outcome = verdicts(
        &[main(">g | f:comdat"), object("b.o", "f:comdat g")],
        ["fails undefined-symbol(b.o main.o)"; 4],
    );
    assert!(outcome.lines[0].contains("COMDAT"));
}

#[test]
fn a_symbol_is_thread_local_on_both_sides_or_on_neither() {
    const REFUSED: &str = "fails thread-local-mismatch(main.o libc.so)";
    let libc = || shared("libc.so", "errno:local");
    verdicts(&[main(">errno:local"), libc()], SOUND);
    let outcome = verdicts(
        &[main(">errno"), libc()],
        [
            REFUSED,
            REFUSED,
            REFUSED,
            "sound thread-local-mismatch(main.o libc.so)",
        ],
    );
    assert_eq!(
        outcome.lines[0],
        "'errno' is thread-local in libc.so, but not in main.o"
    );
}

#[test]
fn neither_an_expression_nor_a_linker_can_use_every_shared_definition() {
    const UNUSABLE: &str = "fails undefined-symbol(f.so)";
    let assignments = &[Assignment {
        symbol: "h",
        references: &names("f"),
        ..Assignment::default()
    }];
    verdicts_with(
        &[main(""), shared("f.so", "f")],
        Options {
            assignments,
            ..Options::default()
        },
        [UNUSABLE, UNUSABLE, UNUSABLE, "sound"],
    );
    let stripped = shared("f.so", "f")
        .with(|file| file.symbols[0].dynamic.as_mut().unwrap().is_sectionless = true);
    let outcome = run(Linker::Lld, &[main(">f"), stripped], Options::default());
    assert!(
        outcome.lines[0].contains("no section headers"),
        "{outcome:?}"
    );
}
