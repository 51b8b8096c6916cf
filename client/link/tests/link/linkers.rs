//! Where the linkers differ in finding files. GNU ld 2.40, gold 1.16, ld.lld 22 and mold 1.10 do as
//! each case says.

use crate::support::{ARCHIVE, OBJECT, archive_of, check, elf, thin};

const GNU: &str = "/absent/ld.bfd";
const GOLD: &str = "/absent/ld.gold";
const LLD: &str = "/absent/ld.lld";
const MOLD: &str = "/absent/mold-1.10";

#[track_caller]
fn check_each(files: &[(&str, &str)], line: &str, expected: [&str; 4]) {
    for (linker, expected) in [GNU, GOLD, LLD, MOLD].into_iter().zip(expected) {
        check(files, &format!("env -C ~/ {linker} {line}"), expected);
    }
}

#[test]
fn only_lld_takes_a_library_for_another_machine() {
    let (narrow, wide, object) = (elf(32, 3), elf(64, 3), elf(64, 1));
    let archive = archive_of(&elf(32, 1));
    let files = [
        ("32/libx.so", narrow.as_str()),
        ("mixed/libx.so", &narrow),
        ("mixed/libx.a", ARCHIVE),
        ("archive/libx.a", &archive),
        ("script/libx.so", "OUTPUT_FORMAT(elf32-i386)"),
        ("64/libx.so", &wide),
        ("a.o", &object),
    ];
    let (right, skipped) = ("64/libx.so", "a.o 32/libx.so:skipped");
    let line = |folder| format!("-m elf_x86_64 -L{folder} -L64 -lx");
    check_each(&files, &line("32"), [right, right, "32/libx.so", right]);
    check_each(
        &files,
        &line("archive"),
        [right, right, "archive/libx.a", right],
    );
    check_each(&files, &line("script"), [right, right, "", right]);
    check_each(
        &files,
        &line("mixed"),
        ["mixed/libx.a", right, "mixed/libx.so", "mixed/libx.a"],
    );
    check_each(
        &files,
        "a.o -L32 -lx",
        [skipped, skipped, "a.o 32/libx.so", skipped],
    );
}

#[test]
fn only_gnu_ld_and_gold_gain_by_a_repeated_archive() {
    let files = [("a.o", OBJECT), ("x.a", ARCHIVE)];
    let (all, once) = ("x.a a.o x.a a.o", "x.a a.o a.o");
    check_each(&files, "x.a a.o x.a a.o", [all, all, once, once]);
}

#[test]
fn groups_within_groups_are_one() {
    let files = [
        ("x.a", ARCHIVE),
        ("g.ld", "GROUP(x.a AS_NEEDED(y.so))"),
        ("y.so", &elf(64, 3)),
    ];
    check(
        &files,
        &format!("{GNU} -( ~/x.a ~/g.ld ~/x.a -) ~/g.ld ~/x.a"),
        "x.a:group1 x.a:group1 y.so:as-needed:group1 x.a:group1 x.a:group2 y.so:as-needed:group2 x.a",
    );
}

#[test]
fn each_refuses_a_shared_library_in_its_own_places() {
    let library = elf(64, 3);
    let files = [("x.so", library.as_str())];
    let refused = "x.so:static";
    check_each(&files, "-static x.so", [refused, refused, refused, "x.so"]);
    check_each(&files, "-Bstatic x.so", [refused, "x.so", refused, "x.so"]);
}

#[test]
fn only_gnu_ld_opens_a_file_that_sections_name() {
    let script = "SECTIONS { .text : { KEEP(a.o(.text)) b.o *(.text) } }";
    let files = [("s.ld", script), ("a.o", OBJECT), ("b.o", OBJECT)];
    let mold = "b.o [mold does not read SECTIONS in s.ld]";
    check_each(
        &files,
        "-T s.ld b.o",
        ["a.o b.o [s.ld]", "b.o [s.ld]", "b.o [s.ld]", mold],
    );
}

#[test]
fn the_folder_of_a_script_is_searched_by_some() {
    let files = [
        ("sub/s.ld", "INPUT(a.o)"),
        ("sub/a.o", OBJECT),
        ("a.o", OBJECT),
    ];
    check_each(&files, "sub/s.ld", ["sub/a.o", "sub/a.o", "sub/a.o", "a.o"]);
    check_each(&files, "-T sub/s.ld", ["a.o", "a.o", "sub/a.o", "a.o"]);
}

#[test]
fn gnu_ld_reads_a_script_when_it_meets_the_option() {
    let files = [("sub/s.ld", "SEARCH_DIR(~/lib)"), ("lib/libx.a", ARCHIVE)];
    check(&files, &format!("{GNU} -lx -L~/sub -T s.ld"), "lib/libx.a");
    check(
        &files,
        &format!("{GNU} -T s.ld -L~/sub"),
        "cannot find s.ld; searched sub",
    );
}

#[test]
fn forms_that_only_gnu_linkers_read_are_rejected_for_the_others() {
    let outer = thin(&["x.a"]);
    let files = [
        ("t.a", outer.as_str()),
        ("x.a", ARCHIVE),
        ("s.ld", "INPUT(x.a , x.a)"),
    ];
    check(&files, &format!("{GNU} ~/s.ld ~/t.a"), "x.a x.a t.a(x.a)");
    check(
        &files,
        &format!("{LLD} ~/s.ld ~/t.a"),
        "x.a t.a(x.a) [ld.lld does not read a comma between the inputs of s.ld] \
         [ld.lld does not read t.a(x.a), an archive within a thin archive]",
    );
}

#[test]
fn assignments_keep_their_place_among_the_inputs() {
    let files = [
        ("a.o", OBJECT),
        ("s.ld", "h = f + g; i = DEFINED(j) ? j : 0;"),
    ];
    let line = "--defsym a@b=c ~/a.o ~/s.ld";
    check(
        &files,
        &format!("{GNU} {line}"),
        "a.o a@b=c@0 h=f+g@1 i=@1 [s.ld]",
    );
    check(
        &files,
        &format!("{LLD} {line}"),
        "a.o -uj a@b=c@0 h=f+g@1 i=@1 [s.ld]",
    );
}

#[test]
fn embedded_data_defines_symbols() {
    check(
        &[("a-1.png", "")],
        &format!("env --chdir=~/ {GNU} -b binary a-1.png"),
        "_binary_a_1_png_start=@0 _binary_a_1_png_end=@0 _binary_a_1_png_size=@0",
    );
}

#[test]
fn wrappers_are_seen_through() {
    let files = [("a.o", OBJECT), ("s.ld", "ENTRY(e)")];
    for wrapper in [
        "env -i A=b -u C",
        "nice -n 5 env",
        "timeout -s KILL 9",
        "/usr/bin/time -f %e",
    ] {
        check(&files, &format!("{wrapper} {LLD} ~/a.o"), "a.o");
    }
    let expected = "-ee [mold does not read ENTRY in s.ld]";
    check(&files, &format!("/absent/mold -run {GNU} ~/s.ld"), expected);
    for line in [
        "ccache -s",
        "mold -run make",
        "env ar rc x.a a.o",
        "ccache my-compiler -c a.c",
    ] {
        check(&files, line, "nothing");
    }
}

#[test]
fn a_file_that_the_caller_holds_is_found_though_absent() {
    check(&[], "-L~/held -lh", "held/libh.a");
}
