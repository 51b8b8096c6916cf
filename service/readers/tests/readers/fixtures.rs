//! What the fixtures read as, and the guard on the records' versions.

use std::{env, fs};

use subtarget_readers::{
    Facts, Kind, Kinds, Part, PartVisitor, ReadErrorKind, Reader, SUMMARY_VERSION, ThinArchive,
};
use subtarget_rules::summary::to_bytes;

use crate::{FIXTURES, check, check_refusal, describe, fixture, fixture_path, read};

/// Gives the stored form of a kind of record.
struct Stored(Facts);

impl PartVisitor for Stored {
    type Output = Vec<u8>;

    fn visit<P: Part>(mut self) -> Vec<u8> {
        to_bytes(&P::take(&mut self.0))
    }
}

/// Caches trust a record for as long as its version stays the same.
#[test]
fn records_change_only_with_their_version() {
    let mix = |sum: u32, byte: &u8| sum.wrapping_mul(31).wrapping_add((*byte).into());
    let mut now = Vec::new();
    for name in FIXTURES {
        let facts = read(fixture(name)).unwrap();
        let summary = (
            format!("Summary {SUMMARY_VERSION}"),
            to_bytes(&facts.summary),
        );
        let others = Kind::ALL.map(|kind| {
            let stored = kind.visit(Stored(facts.clone()));
            (format!("{kind:?} {}", kind.version()), stored)
        });
        for (record, stored) in [summary].into_iter().chain(others) {
            now.push(format!(
                "{name}: {record} = {:08x}",
                stored.iter().fold(0, mix)
            ));
        }
        now.extend(
            describe::lines(&facts)
                .iter()
                .map(|line| format!("    {line}")),
        );
    }
    let path = fixture_path("recorded.txt");
    let recorded = fs::read_to_string(&path).unwrap_or_default();
    for (record, checksum) in now.iter().filter_map(|line| line.split_once(" = ")) {
        let mut lines = recorded.lines().filter(|line| !line.starts_with(' '));
        let before = lines.find_map(|line| line.strip_prefix(record)?.strip_prefix(" = "));
        assert!(
            before.is_none_or(|before| before == checksum),
            "{record} has changed: raise that version. If only a fixture has, delete its lines."
        );
    }
    if env::var_os("SUBTARGET_RECORD").is_some() {
        return fs::write(path, now.join("\n") + "\n").unwrap();
    }
    let difference = now.iter().zip(recorded.lines()).find(|(a, b)| a != b);
    assert!(
        now.iter().eq(recorded.lines()),
        "now and recorded: {difference:#?}\nRun this test with SUBTARGET_RECORD=1."
    );
}

#[test]
fn bitcode_reads_like_its_text() {
    for stem in ["module", "kernels"] {
        let [text, bitcode] = ["ll", "bc"].map(|extension| {
            let mut lines =
                describe::lines(&read(fixture(&format!("{stem}.{extension}"))).unwrap());
            lines.retain(|line| !line.starts_with("form"));
            lines
        });
        assert_eq!(bitcode, text);
    }
}

#[test]
fn a_part_is_the_same_whatever_else_is_asked_for_or_was_read_before() {
    let mut reader = Reader::default();
    for (asked, name) in Kind::ALL
        .into_iter()
        .flat_map(|kind| FIXTURES.map(|name| (kind, name)))
    {
        let bytes = fixture(name);
        let all = read(&bytes).unwrap();
        let some = reader.read(&bytes, Kinds::of(&[asked])).unwrap();
        assert_eq!(some.summary, all.summary);
        for kind in Kind::ALL {
            let expected = if kind == asked {
                all.clone()
            } else {
                Facts::default()
            };
            assert_eq!(
                kind.visit(Stored(some.clone())),
                kind.visit(Stored(expected))
            );
        }
    }
}

#[test]
fn functions_are_grouped_by_their_string_attributes() {
    let expected = [
        "group 0 target-cpu=x86-64 target-features=+sse2,+avx2",
        "group 1 (resolvers)",
        "group 2 _ZGVdM4v_borrowed= note=café strictfp=",
        r#"function "plain" 0"#,
        r#"function "choose" 1 local"#,
        r#"function "shared" 0 noinline optnone comdat"#,
        r#"function "\u{1}borrowed" 2 alwaysinline"#,
    ];
    check(fixture("module.bc"), &["group", "function"], &expected);
}

#[test]
fn kernels_come_with_the_types_that_they_use_and_no_others() {
    let expected = [
        "kernel scale(ptr addrspace(1), <3 x float>, i17) 0",
        "kernel gather(byref(%pair) align Some(2), { i64, %pair }) 1",
        "kernel empty() 0",
        "type inner type = <{ half, [3 x double] }>",
        r#"type pair = { i8, %"inner type" }"#,
    ];
    check(fixture("kernels.bc"), &["kernel", "type"], &expected);
}

#[test]
fn a_split_unit_lists_each_function_once() {
    let expected = [
        r#"function "_ZNK5Shape5sidesEv" 0"#,
        r#"function "_Z5countRK5Shape" 0"#,
    ];
    check(fixture("split.bc"), &["function"], &expected);
}

#[test]
fn a_module_says_how_it_takes_part_in_a_link() {
    let summary = r#"^0 = module: (path: "a", hash: (0, 0, 0, 0, 0))"#;
    let full = r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"ThinLTO", i32 0}"#;
    for (file, expected) in [
        (fixture("module.bc"), "lto Full libraries"),
        (fixture("debug.bc"), "lto Thin"),
        (fixture("split.bc"), "lto Split"),
        (summary.into(), "lto Thin"),
        (format!("{full} {summary}").into(), "lto Full"),
        (
            "$a = comdat any !llvm.dependent-libraries = !{}".into(),
            "lto Full",
        ),
    ] {
        check(file, &["lto"], &[expected]);
    }
}

#[test]
fn profile_summaries_can_be_compared_although_they_hold_a_double() {
    let flag = |count: u32, ratio: &str| {
        let text = format!(
            r#"!llvm.module.flags = !{{!0}} !0 = !{{i32 1, !"k", !{{i64 {count}, double {ratio}}}}}"#
        );
        let summary = read(text).unwrap().summary;
        let ir = summary.modules_at(0).next().unwrap().ir().unwrap();
        ir.flags[0].value.clone()
    };
    assert_eq!(flag(1, "5.000000e-01"), flag(1, "0x3FE0000000000000"));
    assert_ne!(flag(1, "0.5"), flag(2, "0.5"));
    assert_ne!(flag(1, "0.5"), flag(1, "0.25"));
}

#[test]
fn symbols_can_be_derived_where_the_prepared_table_is_of_another_version() {
    for name in ["debug.bc", "darwin.bc", "split.bc"] {
        let original = fixture(name);
        // The table begins with its version. Its fourth word is the size of its header.
        let is_header = |words: &[[u8; 4]]| (words[0], words[3]) == ([3, 0, 0, 0], [76, 0, 0, 0]);
        let table = original.as_chunks().0.windows(4).position(is_header);
        let mut changed = original.clone();
        changed[table.unwrap() * 4] = 99;
        assert_eq!(read(changed).unwrap(), read(original).unwrap(), "{name}");
    }
}

#[test]
fn archives_list_their_objects_and_bitcode() {
    let members = ["member riscv.o", "member darwin.bc"];
    check(fixture("gnu.a"), &["member"], &members);
    check(fixture("bsd.a"), &["member"], &["member aarch64.o"; 2]);
    check("!<arch>\n", &[""], &[]);
}

#[test]
fn an_error_in_an_archive_names_the_member() {
    let archive = fixture("gnu.a");
    let error = read(&archive[..archive.len() - 10]).unwrap_err();
    assert_eq!(error.member(), Some("darwin.bc"));
    check_refusal(&archive[..80], "the archive is truncated");
}

#[test]
fn other_formats_are_refused_by_name() {
    let cases: [(&[u8], &str); 9] = [
        (b"", "it is empty"),
        (b"!<thin>\n", "thin archive"),
        (b"\xcf\xfa\xed\xfe\x07\0\0\x01", "a Mach-O file"),
        (b"\0asm\x01\0\0\0", "WebAssembly"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (
            b"/* GNU ld script */\nGROUP ( libc.so.6 )",
            "a linker script",
        ),
        (b"int main(void) { return 0; }", "an unknown format"),
        (&[0; 64], "an unknown format"),
        (b"d\0e\0f\0", "UTF-16 without a byte order mark"),
    ];
    for (bytes, cause) in cases {
        check_refusal(bytes, cause);
    }
}

#[test]
fn an_unsupported_file_is_not_a_damaged_one() {
    let header = |name: &str, size: usize| format!("!<arch>\n{name:48}{size:<10}`\n");
    let mach_o = [header("m.o/", 4).as_bytes(), b"\xcf\xfa\xed\xfe"].concat();
    for (bytes, kind) in [
        (&mach_o[..], ReadErrorKind::Unsupported),
        (b"int main;", ReadErrorKind::Unsupported),
        (b"!<thin>\n", ReadErrorKind::ThinArchive),
        (b"", ReadErrorKind::Damaged),
        (b"define void @f() {", ReadErrorKind::Damaged),
        (&fixture("riscv.o")[..100], ReadErrorKind::Damaged),
    ] {
        assert_eq!(read(bytes).unwrap_err().kind(), kind);
    }
}

#[test]
fn a_thin_archive_lists_each_file_once() {
    let header = |name: &str, size: usize| format!("{name:48}{size:<10}`\n");
    let names = "sub/a.o/\n/abs/lib.a/\n";
    let members = ["/0", "b.o/", "/9:8", "/9:968"].map(|name| header(name, 900));
    let (index, table) = (header("/", 4), header("//", names.len()));
    let archive = format!(
        "!<thin>\n{index}\0\0\0\0{table}{names}\n{}",
        members.concat()
    );
    let parsed = ThinArchive::parse(archive.as_bytes()).unwrap();
    assert_eq!(parsed.members, [&b"sub/a.o"[..], b"b.o", b"/abs/lib.a"]);
    assert!(parsed.has_index);
    let error = ThinArchive::parse(&archive.as_bytes()[..70]).unwrap_err();
    assert_eq!(error.to_string(), "the thin archive is damaged at offset 8");
}
