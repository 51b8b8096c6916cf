use crate::support::{ARCHIVE, OBJECT, check, thin};

#[test]
fn libraries_are_searched_folder_by_folder() {
    let files = [
        ("a/libx.a", ARCHIVE),
        ("b/libx.so", OBJECT),
        ("b/libx.a", ARCHIVE),
    ];
    check(&files, "-lx -L~/a -L~/b", "a/libx.a");
    check(&files, "/absent/ld.lld -L~/b -L~/a -lx", "b/libx.so");
    check(&files, "-L~/b -Bstatic -lx", "b/libx.a");
    check(&files, "-L~/a -L~/b -static -l:libx.so", "b/libx.so");
    check(&files, "--sysroot=~ -L=/b -lx", "b/libx.so");
    check(&files, "-r -L~/b -lx", "b/libx.a");
    check(
        &files,
        "-L~/a -L~/b -ly",
        "cannot find -ly (liby.so or liby.a); searched a; searched b",
    );
    check(
        &files,
        "-static -ly",
        "cannot find -ly (liby.a); no folder was searched; name one with -L",
    );
}

#[test]
fn modes_reach_only_the_files_they_apply_to() {
    let files = [("a.o", OBJECT), ("x.a", ARCHIVE)];
    check(
        &files,
        "-r --whole-archive --start-lib ~/a.o ~/x.a",
        "a.o:lazy x.a:whole",
    );
    check(
        &files,
        "-r ~/x.a ~/a.o ~/x.a --whole-archive ~/x.a",
        "x.a a.o x.a:whole",
    );
    check(&files, "-r ~/a.o ~/a.o", "a.o");
}

#[test]
fn scripts_name_inputs() {
    let files = [
        (
            "lib/libc.so",
            "GROUP ( ~/c.so.6 beside.a AS_NEEDED ( far.so ) -lx )",
        ),
        ("c.so.6", OBJECT),
        ("lib/beside.a", ARCHIVE),
        ("far/far.so", OBJECT),
        ("far/libx.a", ARCHIVE),
    ];
    check(
        &files,
        "-L~/lib -L~/far -lc",
        "c.so.6:runtime:group1 lib/beside.a:runtime:group1 far/far.so:runtime:group1 far/libx.a:runtime:group1",
    );
    check(
        &files,
        "-L~/lib -lc",
        "cannot find far.so; searched lib; reached through the linker script lib/libc.so",
    );
}

#[test]
fn scripts_inside_the_sysroot_stay_inside_it() {
    let files = [
        ("root/lib/libc.so", "GROUP(/lib/c.so.6)"),
        ("root/lib/c.so.6", OBJECT),
        ("outside.ld", "INPUT(~/a.o =/lib/c.so.6)"),
        ("a.o", OBJECT),
    ];
    check(
        &files,
        "--sysroot ~/root -L=/lib -lc",
        "root/lib/c.so.6:runtime:group1",
    );
    check(
        &files,
        "--sysroot=~/root ~/outside.ld",
        "a.o root/lib/c.so.6",
    );
}

#[test]
fn scripts_set_symbols_and_folders() {
    let files = [
        (
            "main.ld",
            "SEARCH_DIR(~/lib) INCLUDE part.ld STARTUP(boot.o)",
        ),
        ("lib/part.ld", "ENTRY(reset) EXTERN(vectors) "),
        ("lib/boot.o", OBJECT),
        ("lib/libx.a", ARCHIVE),
        ("a.o", OBJECT),
    ];
    check(
        &files,
        "~/a.o -T ~/main.ld -lx",
        "lib/boot.o a.o lib/libx.a -uvectors -ereset",
    );
    check(
        &files,
        "-T ~/main.ld -e mine -u extra",
        "lib/boot.o -uextra -uvectors -emine",
    );
}

#[test]
fn thin_archives_stand_for_their_members() {
    let (outer, inner) = (thin(&["a.o", "notes", "sub/in.a", "x.a"]), thin(&["b.o"]));
    let files = [
        ("t.a", outer.as_str()),
        ("sub/in.a", &inner),
        ("a.o", OBJECT),
        ("sub/b.o", OBJECT),
        ("x.a", ARCHIVE),
        ("notes", "text"),
    ];
    check(
        &files,
        "-r ~/t.a",
        "t.a(a.o):lazy sub/in.a(b.o):lazy t.a(x.a)",
    );
    check(
        &files,
        "-r --whole-archive ~/t.a",
        "t.a(a.o) sub/in.a(b.o) t.a(x.a):whole",
    );
    check(
        &files[..1],
        "~/t.a",
        "a.o: No such file or directory (os error 2); the thin archive t.a names it",
    );
}

#[test]
fn response_files_nest() {
    let files = [
        ("outer", "\u{feff}-r\r\n\r\n@~/inner\r\n"),
        ("inner", "'~/a b.o'"),
        ("a b.o", OBJECT),
    ];
    check(&files, "@~/outer -rpath @loader_path", "a b.o");
}

#[test]
fn cycles_are_refused() {
    check(
        &[("a", "@~/b"), ("b", "@~/./a")],
        "@~/a",
        "./a: the file includes itself",
    );
    check(
        &[("t.a", &thin(&["t.a"]))],
        "~/t.a",
        "t.a: the file includes itself",
    );
    let expected = "s.ld: the file includes itself; reached through the linker script s.ld";
    check(&[("s.ld", "INCLUDE ~/s.ld")], "-T~/s.ld", expected);
    check(&[("s.ld", "INPUT(s.ld)")], "~/s.ld", expected);
}

#[test]
fn depth_and_repetition_are_bounded() {
    let check_chain = |length: usize, repeats: usize, expected: &str| {
        let next = |index| {
            if index < length {
                format!("@~/{} ", index + 1).repeat(repeats)
            } else {
                String::new()
            }
        };
        let files: Vec<_> = (0..=length)
            .map(|index| (index.to_string(), next(index)))
            .collect();
        let files: Vec<_> = files
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
            .collect();
        check(&files, "@~/0", expected);
    };
    check_chain(63, 1, "nothing");
    check_chain(64, 1, "64: files nest more than 64 deep");
    check_chain(4, 20_000, "4: files include each other too many times");
}
