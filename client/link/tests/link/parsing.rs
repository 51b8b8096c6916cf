use subtarget_link::link_line::{self, Item, Mode};
use subtarget_link::response_file::{self, SyntaxError};
use subtarget_link::script::{self, Command};

fn split(text: &str) -> Vec<Vec<u8>> {
    response_file::split(text.as_bytes()).unwrap()
}

fn show(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

#[test]
fn arguments_split_as_in_gnu_tools() {
    for (text, expected) in [
        ("", &[][..]),
        (" a\tb\r\n\r\nc\r", &["a", "b", "c"]),
        (r#""a b" 'c "d' e\ f"#, &["a b", "c \"d", "e f"]),
        (
            r#"-L"my dir"/lib "" "\$x\\""#,
            &["-Lmy dir/lib", "", "$x\\"],
        ),
        ("a\\", &["a\\"]),
    ] {
        let expected: Vec<_> = expected
            .iter()
            .map(|argument| argument.as_bytes())
            .collect();
        assert_eq!(split(text), expected, "{text}");
    }
    assert_eq!(
        response_file::split(b"a\nit's\nb"),
        Err(SyntaxError::OpenQuote(2))
    );
    assert_eq!(response_file::split(b"a\0.\0o\0"), Err(SyntaxError::Nul(1)));
}

/// The inputs of a link line, each with the modes that are on.
fn items(line: &str) -> String {
    let arguments = split(line);
    let spell = |(item, mode): (Item<'_>, Mode)| {
        let modes = [
            (mode.static_only, ":static"),
            (mode.whole_archive, ":whole"),
            (mode.lazy, ":lazy"),
            (mode.binary, ":binary"),
        ];
        let modes: String = modes
            .iter()
            .filter(|(on, _)| *on)
            .map(|(_, name)| *name)
            .collect();
        match item {
            Item::File(name) => show(name) + &modes,
            Item::Library(name) => format!("-l{}{modes}", show(name)),
            Item::Script(name) => format!("-T{}{modes}", show(name)),
        }
    };
    link_line::parse(&arguments)
        .unwrap()
        .items
        .into_iter()
        .map(spell)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn link_lines_give_inputs_with_their_modes() {
    for (line, expected) in [
        (
            "a.o -lm -l c --library=z --library x -l:y.a",
            "a.o -lm -lc -lz -lx -l:y.a",
        ),
        (
            "-lz -lentry -library-path d -lfoo-1.0",
            "-lz -lentry -lfoo-1.0",
        ),
        ("a.o '' --sysroot '' b.o", "a.o b.o"),
        (
            "-o out -m elf_x86_64 -z now -soname s -rpath r -Map m -h n -O 1 a.o",
            "a.o",
        ),
        (
            "-plugin p.so -plugin-opt x --hash-style gnu -dynamic-linker ld.so a.o",
            "a.o",
        ),
        (
            "--build-id a.o --threads b.o --threads 4 -flavor gnu -oout",
            "a.o b.o",
        ),
        ("-( a.a -) --start-group b.a --end-group -", "a.a b.a -"),
        (
            "-la -Bstatic -lb -Bdynamic -lc -static -ld",
            "-la -lb:static -lc -ld:static",
        ),
        ("-Bdynamic -la -r", "-la:static"),
        ("--whole-archive a.a -no-whole-archive b.a", "a.a:whole b.a"),
        ("--start-lib a.o --end-lib b.o", "a.o:lazy b.o"),
        (
            "-dn --push-state -dy --whole-archive -la --pop-state -lb",
            "-la:whole -lb:static",
        ),
        (
            "-b binary logo.png --format=elf a.o -bbinary x",
            "logo.png:binary a.o x:binary",
        ),
        (
            "-T a.ld -Tb.ld --script=c.ld -Ttext 0 -Tbss=0",
            "-Ta.ld -Tb.ld -Tc.ld",
        ),
        ("-dT default.ld a.o", "a.o -Tdefault.ld"),
        ("-dT default.ld -T own.ld", "-Town.ld"),
    ] {
        assert_eq!(items(line), expected, "{line}");
    }
}

#[test]
fn long_options_with_one_dash_are_not_symbols() {
    for (line, entry, undefined) in [
        (
            "-e main -u a -ub --undefined=c --require-defined d",
            Some("main"),
            "a b c d",
        ),
        ("-emain -undefined a", Some("main"), "a"),
        ("-e first -entry=last", Some("last"), ""),
        (
            "-export-dynamic -eh-frame-hdr -emit-relocs -end-group",
            None,
            "",
        ),
        (
            "-unique -undefined-version -unresolved-symbols=ignore-all",
            None,
            "",
        ),
    ] {
        let arguments = split(line);
        let parsed = link_line::parse(&arguments).unwrap();
        assert_eq!(parsed.entry.map(show).as_deref(), entry, "{line}");
        assert_eq!(show(&parsed.undefined.join(&b' ')), undefined, "{line}");
    }
}

#[test]
fn options_that_change_the_verdict_are_listed() {
    for (line, expected) in [
        (
            "-plugin-opt=mcpu=x86-64 -plugin-opt=mcpu=generic-rv64 -plugin-opt=O2",
            "",
        ),
        ("-z now -z bti-report=warning --gc-sections --icf=all", ""),
        ("-plugin-opt=mcpu=haswell", "--plugin-opt=mcpu=haswell"),
        ("-mllvm -mattr=+v", "--mllvm=-mattr=+v"),
        ("--wrap malloc -defsym=a=b", "--wrap=malloc --defsym=a=b"),
        ("--fat-lto-objects", "--fat-lto-objects"),
        ("--fat-lto-objects --no-fat-lto-objects", ""),
        (
            "-zforce-bti -z cet-report=error",
            "-z force-bti -z cet-report=error",
        ),
    ] {
        let arguments = split(line);
        let options = link_line::parse(&arguments).unwrap().unfollowed;
        let spellings: Vec<_> = options.into_iter().map(|option| option.spelling).collect();
        assert_eq!(spellings.join(" "), expected, "{line}");
    }
}

#[test]
fn malformed_link_lines_name_the_option() {
    for (line, expected) in [
        ("a.o -L", "the linker option -L lacks its value"),
        (
            "--pop-state",
            "the linker option --pop-state has no --push-state before it",
        ),
        (
            "--end-lib",
            "the linker option --end-lib has no --start-lib before it",
        ),
    ] {
        assert_eq!(
            link_line::parse(&split(line)).unwrap_err().to_string(),
            expected
        );
    }
}

const FIRMWARE_SCRIPT: &str = r#"
    # INPUT(commented.o)
    SEARCH_DIR("=/opt/my libs"); STARTUP(boot.o) INCLUDE memory.ld
    EXTERN(vectors reset)
    stack = DEFINED(top) ? top : 4K;
    SECTIONS { ENTRY(reset) .text : { *(.text*) */*.o(INPUT) } /DISCARD/ : { INCLUDE x } }
    ASSERT(stack > 0, "INPUT(x) )")
"#;

#[test]
fn scripts_give_the_commands_that_change_inputs() {
    use Command::{Entry, Extern, Include, Input, SearchDir, Startup};
    for (text, expected) in [
        ("/* INPUT(x) */ OUTPUT_FORMAT(elf64-x86-64)", &[][..]),
        (
            "GROUP ( /a.so.6 AS_NEEDED ( b.so ) -lc )",
            &[Input(b"/a.so.6"), Input(b"b.so"), Input(b"-lc")],
        ),
        (
            "INPUT(a.o,\r\n\"b c.o\")",
            &[Input(b"a.o"), Input(b"b c.o")],
        ),
        (
            FIRMWARE_SCRIPT,
            &[
                SearchDir(b"=/opt/my libs"),
                Startup(b"boot.o"),
                Include(b"memory.ld"),
                Extern(b"vectors"),
                Extern(b"reset"),
                Entry(b"reset"),
            ],
        ),
    ] {
        assert_eq!(script::parse(text.as_bytes()).unwrap(), expected, "{text}");
    }
}

#[test]
fn malformed_scripts_name_the_line() {
    for (text, expected) in [
        ("\nGROUP(a.o", "line 2: expected a name or `)`"),
        ("INPUT a.o", "line 1: expected `(`"),
        ("\n\n/* open", "line 3: a comment is never closed"),
        ("INPUT(\"a.o)", "line 1: a quote is never closed"),
        ("SECTIONS { )", "line 1: a bracket closes nothing"),
        ("SECTIONS {", "line 1: a bracket is never closed"),
        ("INCLUDE", "line 1: INCLUDE lacks a file name"),
    ] {
        assert_eq!(
            script::parse(text.as_bytes()).unwrap_err().to_string(),
            expected
        );
    }
}

#[test]
fn scripts_are_told_from_ir_text() {
    for text in [
        "",
        "/* cut off",
        "/* GNU ld script */ GROUP(a)",
        "INPUT(-lm)",
        "top = 4;",
        "top=4;",
    ] {
        assert!(script::is_script(text.as_bytes()), "{text}");
    }
    for text in [
        "; ModuleID",
        "source_filename = \"a\"",
        "target triple = \"x\"",
        "@g = global i8 0",
        "MZ\0",
    ] {
        assert!(!script::is_script(text.as_bytes()), "{text}");
    }
}

/// Calls `accepts` on damaged copies of `seed`, of which it must take some and refuse some.
fn mutate(seed: &[u8], accepts: impl Fn(&[u8]) -> bool) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut outcomes = [0; 2];
    for _ in 0..2000 {
        let mut bytes = seed.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=bytes.len());
            let end = bytes.len().min(at + random.usize(..4));
            match random.u8(..8) {
                0 => bytes.truncate(at),
                1..4 => drop(bytes.splice(at..end, [random.u8(..)])),
                _ => drop(bytes.splice(at..end, random.choice(seed).copied())),
            }
        }
        outcomes[usize::from(accepts(&bytes))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

#[test]
fn damaged_link_lines_are_read_or_refused() {
    let seed = br#"-m elf -L"a b" --push-state -l:c -e d --wrap=e -z x --pop-state -T f -"#;
    mutate(seed, |bytes| {
        let arguments = response_file::split(bytes);
        arguments.is_ok_and(|arguments| link_line::parse(&arguments).is_ok())
    });
}

#[test]
fn damaged_scripts_are_read_or_refused() {
    mutate(FIRMWARE_SCRIPT.as_bytes(), |bytes| {
        script::is_script(bytes) & script::parse(bytes).is_ok()
    });
}

#[test]
fn deep_nesting_needs_no_stack() {
    let script = format!(
        "INPUT({}a{})",
        "AS_NEEDED(".repeat(100_000),
        ")".repeat(100_000)
    );
    assert_eq!(
        script::parse(script.as_bytes()).unwrap(),
        [Command::Input(b"a")]
    );
}
