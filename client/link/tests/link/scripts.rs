use subtarget_link::script::{self, Command, Node, Place};

pub(crate) const FIRMWARE: &str = r#"
    # INPUT(commented.o)
    SEARCH_DIR("=/opt/my libs"); STARTUP(boot.o) INCLUDE memory.ld
    MEMORY { RAM (rwx) : ORIGIN = 0x2000, LENGTH = 4K }
    EXTERN(vectors, reset)
    stack = DEFINED(top) ? top : ORIGIN(RAM) + 4K;
    SECTIONS {
        ENTRY(reset)
        .text base : AT(load) { *(.text*) */*.o(INPUT) KEEP(SORT(rom.o)(.a)) end = .; } >RAM AT>ROM :all =0xff
        .bss (NOLOAD) : ALIGN(4) { . += size; LONG(sum) *(EXCLUDE_FILE(x.o) .bss) lib.a:m.o(.b) }
        OVERLAY : { .a { one.o } .b { PROVIDE_HIDDEN("a b" = SEGMENT_START("text", low)); } } >RAM
        /DISCARD/ : { INCLUDE x }
    }
    ASSERT(stack > SIZEOF(.bss), "INPUT(x) )")
    INSERT AFTER .text;
"#;

fn commands(text: &str) -> String {
    let show = |name: &[u8]| name.escape_ascii().to_string();
    let commands = script::parse(text.as_bytes(), Place::Top).unwrap();
    let spelled = commands.into_iter().filter_map(|command| {
        Some(match command {
            Command::Keyword(_) => return None,
            Command::Input { name, as_needed } => show(name) + if as_needed { "?" } else { "" },
            Command::Startup(name) => format!("startup:{}", show(name)),
            Command::Include(name, place) => format!("include:{}:{place:?}", show(name)),
            Command::SearchDir(name) => format!("-L{}", show(name)),
            Command::Entry(name) => format!("-e{}", show(name)),
            Command::Extern(name) => format!("-u{}", show(name)),
            Command::Mention(name) => format!("&{}", show(name)),
            Command::SectionFile(name) => format!("file:{}", show(name)),
            Command::OutputFormat(names) => show(&names.join(&b'|')),
            Command::Assign(assignment) => {
                let operator = if assignment.is_provided { "?=" } else { "=" };
                show(assignment.symbol)
                    + operator
                    + &show(&assignment.references.symbols.join(&b'+'))
            }
            Command::Versions(nodes) => format!("versions:{}", show(nodes[0].name)),
            other => format!("{other:?}"),
        })
    });
    spelled.collect::<Vec<_>>().join(" ")
}

#[test]
fn scripts_give_their_inputs_and_symbols() {
    for (text, expected) in [
        (
            "/* INPUT(x) */ OUTPUT_FORMAT(\"a\", b,c) OUTPUT_ARCH(i386:x86-64)",
            "a|b|c",
        ),
        (
            "GROUP ( /a.so.6 AS_NEEDED ( b.so ) -lc )",
            "StartGroup /a.so.6 b.so? -lc EndGroup",
        ),
        ("INPUT(a.o,\r\n\"b c.o\")", "a.o, b c.o"),
        (
            "a=b*2;c<<=MAX(d,0x1F)/*e*/;VERSION{V{f;};}",
            "a=b c=d versions:V",
        ),
        (
            FIRMWARE,
            "-L=/opt/my libs startup:boot.o include:memory.ld:Top -uvectors -ureset stack=top -ereset \
             &base &load file:rom.o end= &size &sum file:one.o a b?=low Discard \
             include:x:OutputSection &stack",
        ),
    ] {
        assert_eq!(commands(text), expected, "{text}");
    }
}

#[test]
fn version_scripts_give_their_nodes() {
    let text = br#"V1 { a; global:"b c"; extern "C" { d* }; local : *; }; # V3 {
        V2 { extern "C++" { ns::*; "f(int)"; }; local; } V1;"#;
    let expected = [
        Node {
            name: b"V1",
            globals: vec![b"a", b"b c", b"d*"],
            locals: vec![b"*"],
            ..Node::default()
        },
        Node {
            name: b"V2",
            globals: vec![b"local"],
            has_demangled: true,
            parents: vec![b"V1"],
            ..Node::default()
        },
    ];
    assert_eq!(script::parse_versions(text).unwrap(), expected);
    for text in [
        "{ global f };",
        "{ f; }",
        "{ f;",
        "V;",
        "{ extern \"C++\" f; };",
        "}",
    ] {
        assert!(script::parse_versions(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn malformed_scripts_name_the_line() {
    for (text, expected) in [
        ("\nGROUP(a.o", "line 2: expected `)`"),
        ("INPUT a.o", "line 1: expected `(`"),
        ("\n\n/* open", "line 3: a comment is never closed"),
        ("INPUT(\"a.o)", "line 1: a quote is never closed"),
        ("SECTIONS { )", "line 1: a bracket closes nothing"),
        ("SECTIONS {", "line 1: a bracket is never closed"),
        ("a = (b;", "line 1: the brackets do not match"),
        ("INCLUDE", "line 1: INCLUDE lacks a file name"),
    ] {
        let error = script::parse(text.as_bytes(), Place::Top).unwrap_err();
        assert_eq!(error.to_string(), expected);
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
        "\"a b\"=4;",
        "; ENTRY(a)",
        ";;top = 4;",
    ] {
        assert!(script::is_script(text.as_bytes()), "{text}");
    }
    for text in [
        "; ModuleID = 'a;b'",
        "; RUN: llc",
        "; x = 3\ndefine",
        "source_filename = \"a\"",
        "target triple = \"x\"",
        "$c = comdat any",
        "@g = global i8 0",
        "MZ\0",
    ] {
        assert!(!script::is_script(text.as_bytes()), "{text}");
    }
}

#[test]
fn deep_nesting_needs_no_stack() {
    let (open, close) = ("AS_NEEDED(".repeat(100_000), ")".repeat(100_000));
    assert_eq!(
        commands(&format!("INPUT({open}a{close}) b = {open}c{close};")),
        "a? b=c"
    );
}
