//! ELF files that no assembler would write, built here.

use crate::{check, check_refusal, fixture};

pub(crate) const RISCV: u16 = 243;
const ARM: u16 = 40;
const MIPS: u16 = 8;
const NOTE: u32 = 7;
pub(crate) const ATTRIBUTES: u32 = 0x7000_0003;

/// A 32-bit little-endian object with these types and contents of sections, each listed `copies`
/// times. The first section holds all strings; a note's name begins at its second byte.
pub(crate) fn object(machine: u16, sections: &[(u32, &[u8])], copies: usize) -> Vec<u8> {
    let (mut contents, mut headers) = (Vec::new(), vec![0; 40]);
    for (kind, data) in sections {
        let place = (52 + contents.len() as u32, data.len() as u32);
        headers.extend(
            words(&[
                (*kind == NOTE).into(),
                *kind,
                0,
                0,
                place.0,
                place.1,
                1,
                0,
                4,
                0,
            ])
            .repeat(copies),
        );
        contents.extend_from_slice(data);
    }
    let (table, count) = (52 + contents.len() as u32, headers.len() as u32 / 40);
    let kind_and_machine = 1 | u32::from(machine) << 16;
    let header = words(&[
        kind_and_machine,
        1,
        0,
        0,
        table,
        0,
        52,
        40 << 16,
        count | 1 << 16,
    ]);
    [
        b"\x7fELF\x01\x01\x01",
        &[0; 9][..],
        &header,
        &contents,
        &headers,
    ]
    .concat()
}

pub(crate) fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(crate) fn with_symbols(names: &[u8], symbols: &[u8]) -> Vec<u8> {
    object(RISCV, &[(3, names), (2, symbols)], 1)
}

/// A global symbol.
pub(crate) fn symbol(name: u32, section: u32) -> Vec<u8> {
    words(&[name, 0, 0, 0x10 | section << 16])
}

pub(crate) fn subsection(vendor: &str, scope: u8, list: &[u8]) -> Vec<u8> {
    let list = [&[scope], &words(&[list.len() as u32 + 5])[..], list].concat();
    let length = words(&[(5 + vendor.len() + list.len()) as u32]);
    [&length, vendor.as_bytes(), &[0], &list].concat()
}

#[track_caller]
fn check_attributes(machine: u16, subsections: &[Vec<u8>], expected: &[&str]) {
    let section = [b"A", &subsections.concat()[..]].concat();
    let object = object(machine, &[(ATTRIBUTES, &section)], 1);
    check(object, &["attributes", "flaw"], expected);
}

#[test]
fn attributes_are_the_machines_own_for_the_whole_file() {
    let subsections = [
        subsection("gnu", 1, b"\x01\x01"),
        subsection("RISCV", 1, b"\x04\x10\x04\x08\x21odd\0\x80\x01\x81\x01"),
        subsection("aeabi", 2, b"\x01\0\x1c\0"),
        subsection("aeabi", 1, b"\x20\x01gnu\0\x1c\x01"),
    ];
    let riscv = [r#"attributes riscv 4=16 4=8 33="odd" 128=129"#];
    check_attributes(RISCV, &subsections, &riscv);
    let arm = ["attributes aeabi", "attributes aeabi 32=1 28=1"];
    check_attributes(ARM, &subsections, &arm);
    check_attributes(MIPS, &subsections, &[]);
}

#[test]
fn a_flaw_ends_the_section_and_keeps_what_came_before() {
    let cases: [(&[u8], &str); 3] = [
        (b"\x07\x01\x06\x01", "flaw UnknownTag(7)"),
        (
            b"\x05rv64",
            r#"flaw Malformed("an attribute is cut short")"#,
        ),
        (
            &[0xff; 11],
            r#"flaw Malformed("an attribute is cut short")"#,
        ),
    ];
    for (rest, flaw) in cases {
        let flawed = subsection("riscv", 1, &[b"\x04\x10", rest].concat());
        let subsections = [flawed, subsection("riscv", 1, b"\x06\x01")];
        check_attributes(RISCV, &subsections, &["attributes riscv 4=16", flaw]);
    }
}

#[test]
fn properties_are_found_among_other_notes() {
    let gnu = u32::from_le_bytes(*b"GNU\0");
    let notes = words(&[4, 4, 1, gnu, 9, 4, 20, 5, gnu, 7, 4, 1, 7, 0]);
    let with = |notes: &[u8]| object(RISCV, &[(3, b"\0.note.gnu.property\0"), (NOTE, notes)], 1);
    let expected = ["property 0x7 [1, 0, 0, 0]", "property 0x7 []"];
    check(with(&notes), &["property"], &expected);
    check_refusal(with(&notes[..notes.len() - 4]), "GNU property note");
}

#[test]
fn a_library_without_section_headers_keeps_its_properties() {
    for name in ["versions.so", "sectionless.so"] {
        let expected = [
            "elf Shared machine=62 flags=0x0 abi=0.0 64-bit code",
            "property 0xc0000002 [3, 0, 0, 0]",
        ];
        check(fixture(name), &["elf", "property"], &expected);
    }
}

#[test]
fn only_versions_other_than_the_default_are_part_of_a_name() {
    let symbols = [symbol(0, 1), symbol(6, 0)].concat();
    let expected = [r#"symbol "a" Defined @@V2"#, r#"symbol "b@V1" Undefined"#];
    check(
        with_symbols(b"a@@V2\0b@V1\0", &symbols),
        &["symbol"],
        &expected,
    );
}

#[test]
fn garbage_in_the_null_section_is_ignored() {
    let mut bytes = with_symbols(b"a\0", &symbol(0, 1));
    let table = bytes.len() - 3 * 40;
    bytes[table..][..24].copy_from_slice(&words(&[0, 2, 0, 0, 1 << 30, 16]));
    check(bytes, &["symbol"], &[r#"symbol "a" Defined"#]);
}

#[test]
fn a_name_outside_the_string_table_is_refused() {
    check_refusal(with_symbols(b"a\0", &symbol(9, 1)), "string table");
}
