use subtarget_link::Flavor;
use subtarget_link::link_line::{self, Item, LinkLine, Mode};
use subtarget_link::response_file::{self, SyntaxError};
use subtarget_proto::v1::LinkOptions;
use subtarget_proto::v1::link_options::Output;
use subtarget_proto::v1::link_options::Unresolved::{Ignore, Report, Unspecified};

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

pub(crate) fn parse(
    arguments: &[Vec<u8>],
    flavor: Flavor,
) -> Result<LinkLine<'_>, link_line::Error> {
    link_line::parse(arguments, flavor, &|_| false, &|_| false)
}

fn items(line: &str) -> String {
    items_for(Flavor::Lld, line)
}

/// The inputs of a link line, each with the modes that are on.
fn items_for(flavor: Flavor, line: &str) -> String {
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
            Item::Script(name, _) => format!("-T{}{modes}", show(name)),
            other => format!("{other:?}"),
        }
    };
    parse(&arguments, flavor)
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
        (
            "-( a.a -) --start-group b.a --end-group -",
            "StartGroup a.a EndGroup StartGroup b.a EndGroup -",
        ),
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
        ("-e main -u a -ub --undefined=c", Some("main"), "a b c"),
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
        let parsed = parse(&arguments, Flavor::Lld).unwrap();
        assert_eq!(parsed.options.entry, entry.unwrap_or_default(), "{line}");
        assert_eq!(parsed.undefined.join(" "), undefined, "{line}");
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
        (
            "-Ttext=0x80 -z zicfiss-report=error",
            "--Ttext=0x80 -z zicfiss-report=error",
        ),
        ("-pie -no-pie -shared -r", "-r"),
        ("-mllvm -mattr=+v", "--mllvm=-mattr=+v"),
        (
            "--just-symbols rom.elf --wrap malloc",
            "--just-symbols=rom.elf",
        ),
    ] {
        let arguments = split(line);
        let options = parse(&arguments, Flavor::Lld).unwrap().unfollowed;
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
            parse(&split(line), Flavor::Lld).unwrap_err().to_string(),
            expected
        );
    }
}

#[test]
fn gnu_ld_alone_takes_abbreviations() {
    let line =
        "--whole-arch a.a -no-whole b.a --start-g --scr s.ld --undefined-v --trace c.o -Map m";
    let spelled = items_for(Flavor::Gnu, line);
    assert_eq!(spelled, "a.a:whole b.a StartGroup -Ts.ld c.o");
    assert_eq!(items("--whole-arch a.a"), "a.a");
}

#[test]
fn an_option_takes_a_value_only_in_the_linkers_that_say_so() {
    for (flavor, expected) in [(Flavor::Gnu, "x a.o"), (Flavor::Mold, "a.o")] {
        assert_eq!(items_for(flavor, "--unique x -G 8 a.o"), expected);
    }
}

#[test]
fn later_options_undo_earlier_ones() {
    let options = |line| parse(&split(line), Flavor::Gnu).unwrap().options;
    let undone =
        "-pie -no-pie --gc-sections --no-gc-sections -E --no-export-dynamic --fatal-warnings -w";
    assert_eq!(options(undone), LinkOptions::default());
    assert_eq!(options("-shared -no-pie").output(), Output::Shared);
    for (line, objects, libraries) in [
        ("--no-undefined", Report, Unspecified),
        (
            "-z defs -zundefs --no-allow-shlib-undefined",
            Ignore,
            Report,
        ),
        ("-z defs --unresolved-symbols=ignore-all", Ignore, Ignore),
        ("--unresolved-symbols ignore-in-shared-libs", Report, Ignore),
        ("--no-undefined-version", Unspecified, Unspecified),
    ] {
        let options = options(line);
        let actual = (
            options.unresolved_in_objects(),
            options.unresolved_in_libraries(),
        );
        assert_eq!(actual, (objects, libraries), "{line}");
    }
}

#[test]
fn a_plugins_folder_tells_its_release() {
    let line =
        split("-plugin /absent/gcc/13.2/liblto_plugin.so --plugin=/absent/llvm-19/lib/LLVMgold.so");
    let options = parse(&line, Flavor::Gnu).unwrap().options;
    let releases = [options.gcc_plugin, options.llvm_plugin].map(|plugin| plugin.unwrap().release);
    assert_eq!(releases, [13, 19]);
}
