//! What a link's verdict takes from files.

use subtarget_readers::{Dynamic, Kinds, Reader, module_ranges};
use subtarget_rules::summary::{Gap, Listing};

use crate::{check, describe, fixture, read};

#[test]
fn an_object_gives_each_symbols_visibility_type_and_group() {
    let expected = [
        r#"symbol "entry" Defined"#,
        r#"symbol "wanted" Undefined"#,
        r#"symbol "shared_data" Undefined"#,
        r#"symbol "counter" Undefined ThreadLocal"#,
        r#"symbol "inline" WeakDefined Hidden Function in inline"#,
        r#"symbol "from_inline" Undefined"#,
        r#"symbol "paired" Defined in pair"#,
        r#"symbol "plugin" Undefined"#,
        r#"symbol "only_in_debug_information" Undefined"#,
        r#"symbol "address" Defined Protected at 0x1000"#,
    ];
    check(fixture("references.o"), &["symbol"], &expected);
}

#[test]
fn sections_list_each_reference_once_with_its_addressing() {
    let expected = [
        "section 0 Collected:",
        "section 1 Collected defines entry: wanted, 4 R_X86_64_32, 4, \
         shared_data R_X86_64_PC32, counter R_X86_64_TPOFF32",
        "section 2 Collected in inline defines inline: from_inline",
        "section 3 Collected in pair defines paired:",
        "section 4 Collected: entry R_X86_64_64",
        "section 5 Kept: inline",
        "section 6 Uncertain: plugin",
        "section 7 Uncertain:",
    ];
    check(fixture("references.o"), &["section"], &expected);
    let symbols = read(fixture("references.o")).unwrap().link_symbols;
    assert_eq!(symbols[0].named_sections, ["plugins".into()]);
}

#[test]
fn ir_qualifies_its_symbols_alike_in_both_forms() {
    let expected = [
        r#"symbol "inline" WeakDefined in inline"#,
        r#"symbol "current" Defined"#,
        r#"symbol "local" Defined ThreadLocal"#,
        r#"symbol "guard" WeakDefined Hidden in inline"#,
        r#"symbol "counters" Defined Protected"#,
        "symbol \"caf\u{fffd}e9\" Undefined",
        "symbol \"caf\u{fffd}e8\" Undefined",
    ];
    for name in ["qualified.ll", "qualified.bc"] {
        let lines = describe::lines(&read(fixture(name)).unwrap());
        let symbols = lines.iter().filter(|line| line.starts_with("symbol"));
        assert!(
            symbols.clone().take(expected.len()).eq(expected),
            "{lines:#?}"
        );
        let mut versioned = symbols.filter(|line| line.starts_with(r#"symbol "api" Defined"#));
        assert!(versioned.any(|line| line.ends_with("@@V2")), "{lines:#?}");
    }
}

#[test]
fn module_assembly_says_when_it_may_hide_names() {
    let versions = r#"module asm ".symver old, f@@@V1; .symver new, g@@@V2" define void @new() {}"#;
    let expected = [
        r#"symbol "new" Defined"#,
        r#"symbol "f@V1" Undefined"#,
        r#"symbol "g" Defined @@V2"#,
    ];
    check(versions, &["symbol", "gap"], &expected);
    check(r#"module asm "call f""#, &["gap"], &["gap ModuleAssembly"]);
}

#[test]
fn a_library_names_itself_and_those_behind_it() {
    let bytes = fixture("needs.so");
    let expected = Dynamic {
        soname: Some(b"libneeds.so.1"),
        needed: vec![b"versions.so"],
        runpath: Some(b"/opt/lib:/lib"),
        ..Dynamic::default()
    };
    assert_eq!(Dynamic::parse(&bytes).unwrap(), expected);
    check(bytes, &["symbol"], &[r#"symbol "current@V2" Undefined"#]);
}

#[test]
fn a_library_reads_the_same_without_its_section_headers() {
    for name in ["needs.so", "versions.so"] {
        let mut bytes = fixture(name);
        let mut expected = read(&bytes).unwrap().link_symbols;
        expected[0].dynamic.as_mut().unwrap().is_sectionless = true;
        // These are `e_shoff`, and `e_shnum` with `e_shstrndx`.
        bytes[0x28..0x30].fill(0);
        bytes[0x3c..0x40].fill(0);
        assert_eq!(read(&bytes).unwrap().link_symbols, expected);
    }
}

#[test]
fn intermediate_code_has_the_symbols_of_the_machine_code() {
    let names = |name: &str, topic: &str| {
        let lines = describe::lines(&read(fixture(name)).unwrap());
        let symbols = lines.iter().filter_map(|line| line.strip_prefix(topic));
        let symbols = symbols.map(|line| Vec::from_iter(line.split(' ').take(2)).join(" "));
        std::collections::BTreeSet::from_iter(symbols)
    };
    // GCC does not list what top-level assembly defines.
    let mut expected = names("riscv.o", "symbol ");
    assert!(expected.remove(r#""in_assembly" Defined"#));
    assert_eq!(names("slim.o", "embedded symbol "), expected);
    assert_eq!(
        names("fat.o", "embedded symbol "),
        names("debug.bc", "symbol ")
    );
    assert_eq!(
        names("thin-link.bc", "symbol "),
        names("debug.bc", "symbol ")
    );
    let lines = describe::lines(&read(fixture("slim.o")).unwrap()).join("\n");
    for part in [
        "elf SlimLto",
        "version: Some((12, 0))",
        r#""-march=haswell""#,
        "gap ModuleAssembly",
    ] {
        assert!(lines.contains(part), "{lines}");
    }
    let expected = ["lto SummaryOnly", "triple x86_64-unknown-linux-gnu"];
    check(fixture("thin-link.bc"), &["lto", "triple"], &expected);
}

#[test]
fn joined_modules_are_a_gap_but_a_split_unit_is_none() {
    let gaps = |bytes: &[u8]| read(bytes).unwrap().link_symbols[0].gaps.clone();
    let joined = [&fixture("module.bc"), &fixture("qualified.bc")[4..]].concat();
    assert_eq!(gaps(&joined), [Gap::SeveralModules]);
    assert_eq!(gaps(&fixture("split.bc")), []);
}

#[test]
fn a_member_knows_whether_the_index_lists_it() {
    let listings = |bytes: &[u8]| {
        let members = read(bytes).unwrap().link_symbols.into_iter();
        Vec::from_iter(members.map(|symbols| symbols.listing))
    };
    let object = fixture("references.o");
    let header = format!("{:48}{:<10}`\n", "late.o/", object.len());
    let member = [header.as_bytes(), &object].concat();
    let (listed, unlisted) = (Listing::Listed, Listing::Unlisted);
    let appended = [&fixture("gnu.a")[..], &member].concat();
    assert_eq!(listings(&appended), [listed, listed, unlisted]);
    let bare = [&b"!<arch>\n"[..], &member].concat();
    assert_eq!(listings(&bare), [Listing::NoIndex]);
}

#[test]
fn a_member_can_be_read_by_itself() {
    let archive = fixture("gnu.a");
    let ranges = module_ranges(&archive).unwrap().into_iter();
    let read_alone = |range| Reader::default().read(&archive[range], Kinds::ALL).unwrap();
    let alone = ranges.flat_map(|range: std::ops::Range<usize>| read_alone(range).references);
    assert_eq!(Vec::from_iter(alone), read(&archive).unwrap().references);
}
