//! `check` beside each real linker: which one it finds, and whether the two agree.

use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use crate::support::{run, workspace};

fn built(steps: &[&str]) -> TempDir {
    let folder = workspace();
    for step in ["gcc -fPIC -c main.c bits.c", "ar rcs libbits.a bits.o"]
        .iter()
        .chain(steps)
    {
        run(&folder, step).expect(0, &[]);
    }
    folder
}

/// Asserts that `check` finds a fault in exactly those links that fail.
#[track_caller]
fn assert_agrees(folder: &TempDir, line: &str) {
    let links = run(folder, line).status == Some(0);
    let checked = run(folder, &format!("subtarget check -- {line}"));
    assert_eq!(checked.status == Some(0), links, "{checked:?}");
}

#[test]
#[ignore = "needs gcc, clang-22, lld-22, gold and mold"]
fn the_linker_is_worked_out_from_the_command() {
    let folder = built(&["mkdir tools"]);
    symlink("/usr/bin/mold", folder.path().join("tools/ld")).unwrap();
    // Only GNU ld and gold refuse an archive that stands before its user.
    for driver in [
        "gcc",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=mold",
        "gcc -Btools",
        "mold -run gcc",
        "clang-22",
        "clang-22 -fuse-ld=lld",
        "clang-22 --ld-path=tools/ld",
    ] {
        assert_agrees(&folder, &format!("{driver} libbits.a main.o"));
    }
    for (arguments, status) in [
        ("--linker mold -- gcc", 0),
        ("--linker gnu -- clang-22 -fuse-ld=lld", 1),
        ("-- gcc -fuse-ld=lld", 0),
        ("-- clang-22 -fuse-ld=lld-99", 0),
    ] {
        run(
            &folder,
            &format!("subtarget check {arguments} libbits.a main.o"),
        )
        .expect(status, &[]);
    }
}

#[test]
#[ignore = "needs gcc, clang-22, lld-22, gold and mold"]
fn options_and_scripts_are_read_as_each_linker_reads_them() {
    let folder = built(&[
        "mkdir inner",
        "ar rc libmixed.a bits.o bits.c",
        "gcc -shared bits.o -o inner/libinner.so",
        "gcc -shared main.o -Linner -linner -o libouter.so",
    ]);
    for (name, script) in [
        ("provide.ld", "PROVIDE(bits_set = main);"),
        ("stale.map", "V1 { global: main; gone; local: *; };"),
        ("orphan.map", "V2 { main; } V1;"),
        ("group.ld", "GROUP(libbits.a main.o)"),
        (
            "insert.ld",
            "SECTIONS { .more : { bits.o(.text) } } INSERT AFTER .text;",
        ),
    ] {
        fs::write(folder.path().join(name), script).unwrap();
    }
    for linker in ["bfd", "gold", "lld", "mold"] {
        for arguments in [
            "main.o provide.ld",
            "group.ld",
            "main.o -Wl,-T,insert.ld",
            "main.o -Wl,--defsym,bits_set=main",
            "-Wl,--whole-arch libbits.a -Wl,--no-whole-archive main.o",
            "main.o bits.o -Wl,--icf=all",
            "main.o -Wl,--start-lib bits.o -Wl,--end-lib",
            "main.o bits.o -Wl,--version-script,stale.map",
            "main.o bits.o -Wl,--version-script,orphan.map",
            "main.o bits.o -Wl,-z,x86-64-v2",
            "main.o bits.o -Wl,--end-group",
            "main.o -Wl,--whole-archive libmixed.a -Wl,--no-whole-archive",
            "-L. -louter -Linner -linner libbits.a -Wl,--exclude-libs,ALL",
            "-L. -louter",
            "-L. -louter -Wl,-rpath-link,inner",
        ] {
            assert_agrees(&folder, &format!("clang-22 -fuse-ld={linker} {arguments}"));
        }
    }
}
