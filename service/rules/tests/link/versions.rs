//! Version scripts and exports. Expectations are in the order GNU ld, gold, ld.lld, mold.

use subtarget_rules::check::link::{Options, OutputKind, Symbolic, VersionNode};

use crate::linkers::{SOUND, main, names, verdicts, verdicts_with};
use crate::support::{archive, object, shared};

fn library<'a>(versions: &'a [VersionNode<'a>]) -> Options<'a> {
    Options {
        output: OutputKind::Shared,
        versions,
        ..Options::default()
    }
}

fn node<'a>(name: &'a str, globals: &'a [String], locals: &'a [String]) -> [VersionNode<'a>; 1] {
    [VersionNode {
        name,
        globals,
        locals,
        has_demangled: false,
    }]
}

#[test]
fn a_librarys_versions_need_their_nodes() {
    for definition in ["f:default=V1", "f@V1"] {
        let files = [main(definition)];
        let refused = ["fails undefined-version(main.o)"; 4];
        verdicts_with(&files, library(&node("V2", &[], &[])), refused);
        verdicts_with(&files, library(&node("V1", &[], &[])), SOUND);
        verdicts(&files, SOUND);
    }
}

#[test]
fn even_a_library_cannot_leave_a_version_undefined() {
    const REFUSED: &str = "fails undefined-symbol(f.so main.o)";
    let files = [main(">f@V2"), shared("f.so", "f:default=V1")];
    verdicts_with(&files, library(&[]), [REFUSED, REFUSED, REFUSED, "sound"]);
}

#[test]
fn by_default_only_lld_wants_a_definition_for_each_name_in_a_script() {
    const REFUSED: &str = "fails undefined-version()";
    let globals = names("f g h*");
    let nodes = node("", &globals, &[]);
    let reporting = |is_on| Options {
        reports_in_versions: Some(is_on),
        ..library(&nodes)
    };
    let files = [main("f")];
    verdicts_with(
        &files,
        library(&nodes),
        ["sound", "sound", REFUSED, "sound"],
    );
    verdicts_with(&files, reporting(false), SOUND);
    let files = [main("f"), archive("a", [object("g.o", "g")])];
    let outcome = verdicts_with(
        &files,
        reporting(true),
        [REFUSED, REFUSED, "sound", "sound"],
    );
    assert_eq!(
        outcome.lines[0],
        "a version script names 'g', which no object defines"
    );
}

#[test]
fn a_library_cannot_reach_what_a_program_keeps_local() {
    const REFUSED: &str = "fails undefined-symbol(g.o user.so)";
    let expected = [REFUSED, "sound", REFUSED, "sound"];
    let mut files = [main(""), shared("user.so", ">g"), object("g.o", "g")];
    for (globals, locals, expected) in [
        ("", "*", expected),
        ("*", "g*", expected),
        ("g", "g*", SOUND),
        ("[fg]", "*", SOUND),
    ] {
        let (globals, locals) = (names(globals), names(locals));
        let options = Options {
            versions: &node("", &globals, &locals),
            ..Options::default()
        };
        verdicts_with(&files, options, expected);
    }
    files[2].state.unexported = true;
    verdicts(&files, expected);
}

#[test]
fn what_is_local_may_be_collected() {
    let (files, everything) = ([main("| unused >missing")], names("*"));
    let collecting = |versions| Options {
        gc_sections: true,
        reports_in_objects: Some(true),
        ..library(versions)
    };
    let nodes = node("", &[], &everything);
    verdicts_with(&files, collecting(&nodes), SOUND);
    verdicts_with(
        &files,
        collecting(&[]),
        ["fails undefined-symbol(main.o)"; 4],
    );
}

#[test]
fn what_is_local_or_symbolic_lies_at_a_fixed_distance() {
    let files = [main(">d:relative"), object("d.o", "d:data")];
    let files = files.map(|file| file.elf(|elf| (elf.machine, elf.flags) = (62, 0)));
    let symbolic = |symbolic| Options {
        symbolic,
        ..library(&[])
    };
    verdicts_with(&files, library(&node("", &[], &names("d"))), SOUND);
    verdicts_with(&files, symbolic(Symbolic::All), SOUND);
    let refused = ["fails not-position-independent(main.o)"; 4];
    verdicts_with(&files, symbolic(Symbolic::Functions), refused);
}
