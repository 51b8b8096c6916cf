//! Small files that ask for much time, memory or stack.

use subtarget_readers::{Kinds, Reader};

use crate::bitstream::{Part, Stream};
use crate::elf::{ATTRIBUTES, RISCV, object, subsection, symbol, with_symbols};
use crate::{check, check_refusal, read};

const EXPANDS: &str = "times its size";
const LONG: usize = 20_000;
const MANY: usize = 1_000;

fn stream() -> Stream {
    Stream::default()
}

/// The record of a defined function whose name begins the string table.
fn function(module: Stream, name_size: u64, attribute_list: u64) -> Stream {
    let mut operands = [0; 15];
    (operands[1], operands[6]) = (name_size, attribute_list);
    module.record(8, &operands)
}

#[test]
fn malformed_bitstreams_are_refused() {
    use Part::*;
    let huge = 1 << 60;
    let with_tail = |tail: &[Part]| stream().abbreviation(&[&[Literal(2)], tail].concat());
    let cases = [
        (
            stream().fixed(4, 3).vbr(6, 2).vbr(6, huge),
            "longer than its block",
        ),
        (
            with_tail(&[Blob]).fixed(4, 4).vbr(6, huge),
            "longer than its block",
        ),
        (
            with_tail(&[Array, Fixed(1)]).fixed(4, 4).vbr(6, huge),
            "longer than its block",
        ),
        (with_tail(&[Array, Fixed(0)]), "malformed array"),
        (with_tail(&[Array, Literal(7)]), "malformed array"),
        (with_tail(&[Array, Array]), "malformed array"),
        (with_tail(&[Fixed(33)]), "wider than 32 bits"),
        (stream().abbreviation(&[]), "no record code"),
        (stream().fixed(4, 2).vbr(5, 9), "unknown encoding"),
        (stream().fixed(4, 2).vbr(5, huge), EXPANDS),
        (stream().fixed(4, 9), "abbreviation is not defined"),
        (function(stream(), huge, 0), "outside the string table"),
        (function(stream(), 0, huge), "is not defined"),
        (
            stream().block(15, Stream::blob(&[35, huge, 0], b"")),
            "strings are damaged",
        ),
        (
            stream().block(15, stream().record(38, &[huge, huge])),
            "past the end",
        ),
    ];
    for (module, cause) in cases {
        check_refusal(module.into_file(b""), cause);
    }
}

#[test]
fn nested_blocks_are_never_entered() {
    let nested = stream().repeat(MANY as u64, |inner, _| stream().block(12, inner));
    let module = function(nested, 1, 0);
    check(
        module.into_file(b"f"),
        &["function"],
        &[r#"function "f" 0"#],
    );
}

#[test]
fn bitcode_cannot_repeat_long_things_without_bound() {
    let many = MANY as u64;
    let names = stream().repeat(many, |module, _| function(module, LONG as u64, 0));
    check_refusal(names.into_file(&[b'n'; LONG]), EXPANDS);

    let literals = stream().abbreviation(&[Part::Literal(0); LONG]);
    let records = literals.repeat(many, |module, _| module.fixed(4, 4));
    check_refusal(records.into_file(b""), EXPANDS);

    let flags = "llvm.module.flags".bytes().map(u64::from);
    let metadata = stream().record(3, &[0; LONG]);
    let metadata = metadata.record(4, &flags.collect::<Vec<_>>());
    let module = stream().block(15, metadata.record(10, &[0; MANY]));
    check_refusal(module.into_file(b""), EXPANDS);
}

#[test]
fn a_long_attribute_group_is_decoded_once_for_all_its_lists() {
    let (many, key) = (MANY as u64, [u64::from(b'k'); LONG]);
    let group = [&[1, u32::MAX.into(), 3], &key[..], &[0]].concat();
    let module = stream()
        .block(10, stream().record(3, &group))
        .block(9, stream().repeat(many, |lists, _| lists.record(2, &[1])))
        .repeat(many, |module, list| function(module, 0, list + 1));
    let expected = format!("group 0 {}=", "k".repeat(LONG));
    check(module.into_file(b""), &["group"], &[&expected]);
}

/// A module of one function, whose attribute group lies `shift` records of 22 bits into its block.
fn with_attributes(shift: u64, values: &[u64]) -> Vec<u8> {
    let group = [&[1, u32::MAX.into()], values].concat();
    let groups = stream().repeat(shift, |groups, _| groups.record(0, &[0]));
    let module = stream()
        .block(10, groups.record(3, &group))
        .block(9, stream().record(2, &[1]));
    function(module, 0, 1).into_file(b"")
}

#[test]
fn remembered_attributes_are_never_taken_for_others_that_differ_in_one_letter() {
    const NO_INLINE: [u64; 2] = [0, 14];
    const STRICT_FP: [u64; 2] = [0, 54];
    let mut reader = Reader::default();
    let letters = (0..40).flat_map(|at| [(at, b'k'), (at, b'j'), (at, 7)]);
    for (shift, (at, letter)) in (0..4).flat_map(|it| letters.clone().map(move |of| (it, of))) {
        let mut key = [u64::from(b'k'); 40];
        key[at] = letter.into();
        let string = [&[3], &key[..], &[0]].concat();
        for parts in [
            [&string[..], &[]],
            [&NO_INLINE, &string],
            [&STRICT_FP, &string],
            [&string, &NO_INLINE],
        ] {
            let file = with_attributes(shift, &parts.concat());
            assert_eq!(reader.read(&file, Kinds::ALL), Ok(read(&file).unwrap()));
        }
    }
}

#[test]
fn attributes_read_the_same_with_an_abbreviation() {
    let values = [1, u32::MAX.into(), 0, 14, 4, 107, 0, 118, 0, 0, 54];
    let parts = [&[3], &values[..]].concat().into_iter().map(Part::Literal);
    let group = stream().abbreviation(&Vec::from_iter(parts)).fixed(4, 4);
    let module = stream().block(10, group).block(9, stream().record(2, &[1]));
    let expected = ["group 0 k=v strictfp=", r#"function "" 0 noinline"#];
    let abbreviated = function(module, 0, 1).into_file(b"");
    for file in [abbreviated, with_attributes(0, &values[2..])] {
        check(file, &["group", "function"], &expected);
    }
}

#[test]
fn elf_files_and_archives_cannot_repeat_long_things_without_bound() {
    let name = [&[b'n'; LONG][..], b"\0"].concat();
    check_refusal(with_symbols(&name, &symbol(0, 1).repeat(MANY)), EXPANDS);

    let section = [b"A", &subsection("riscv", 1, &[4; LONG])[..]].concat();
    check_refusal(object(RISCV, &[(ATTRIBUTES, &section)], MANY), EXPANDS);

    let header = |name: &str, size: usize| format!("{name:<48}{size:<10}`\n");
    let archive = |name_size: usize| {
        let names = header("//", name_size + 2) + &"n".repeat(name_size) + "/\n";
        format!("!<arch>\n{names}{}", header("/0", 0).repeat(2 * MANY))
    };
    check_refusal(archive(4096), EXPANDS);
    check_refusal(archive(4098), "name is longer than 4096 bytes");
}

#[test]
fn text_cannot_repeat_long_things_without_bound() {
    let long = "x".repeat(LONG);
    let functions = (0..MANY).map(|n| format!("define void @f{n}() \"{n}\" #0 {{}}\n"));
    let group = format!("attributes #0 = {{ \"{long}\" }}");
    check_refusal(functions.collect::<String>() + &group, EXPANDS);

    let empty_keys = r#""""#.repeat(5 * LONG);
    check_refusal(format!("attributes #0 = {{{empty_keys}}}"), EXPANDS);

    let listed = ["!0"; MANY].join(",");
    let flags = format!("!llvm.module.flags = !{{{listed}}} !0 = !{{i32 1, !\"k\", !\"{long}\"}}");
    check_refusal(flags, EXPANDS);
}

/// A flag whose value is `depth` tuples deep, each of which names the next twice.
fn doubling_flag(depth: usize) -> String {
    let tuples = (1..depth).map(|n| format!("!{n} = !{{!{0}, !{0}}}\n", n + 1));
    let flag = "!llvm.module.flags = !{!0} !0 = !{i32 1, !\"k\", !1}";
    format!("{flag} {} !{depth} = !{{}}", tuples.collect::<String>())
}

#[test]
fn nesting_is_limited_and_shared_nodes_are_read_once() {
    let read = |limit, text: &str| Reader::new(limit).read(text.as_bytes(), Kinds::ALL);
    assert!(read(200, &doubling_flag(200)).is_ok());
    let error = read(199, &doubling_flag(200)).unwrap_err();
    assert!(error.to_string().contains("nested more than 199 deep"));

    let deep = format!("{}i8{}", "{".repeat(LONG), "}".repeat(LONG));
    let kernel = format!("define amdgpu_kernel void @k({deep} %a) {{}}");
    check_refusal(kernel, "nested more than 256 deep");
    let ordinary = format!("define {deep} @f() {deep}");
    check(ordinary, &["function"], &[r#"function "f" 0"#]);
}
