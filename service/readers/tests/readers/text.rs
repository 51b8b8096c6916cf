//! IR text as people and old compilers write it.

use crate::{check, check_refusal, fixture, read};

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = String::from_utf8(fixture("module.ll")).unwrap();
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let forms: [Vec<u8>; 6] = [
        clean.replace('\n', "\r").into(),
        clean.replace(' ', "\t").into(),
        clean.replace(" i", " ; } \" (\n /* { \" */ i").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ];
    for form in forms {
        assert_eq!(read(form), read(&clean));
    }
}

#[test]
fn only_a_functions_own_attributes_count() {
    let cases = [
        (r#"define "r"="1" i8 @f(i8 "p"="1" %a) "own" {}"#, " own="),
        (
            r#"define void @f() section "s" partition "p" gc "g" {}"#,
            "",
        ),
        (r#"define ptr @f() allockind("alloc") !note !{!"n"} {}"#, ""),
        (
            r#"define void @f() prefix [1 x i8] c"x" prologue {i8} {i8 1} {}"#,
            "",
        ),
        (r#"define {i8} @f() "k"="a" "k" = "b" {}"#, " k=b"),
        (
            r#"define void@f()#1"k"="own"{}attributes#1={"k"="group"}"#,
            " k=group",
        ),
        (
            r#"define void @f() "a\22\\"="\zz\FF" #9 {}"#,
            " a\"\\=\\zz\u{fffd}",
        ),
    ];
    for (text, attributes) in cases {
        check(text, &["group"], &[&format!("group 0{attributes}")]);
    }
}

#[test]
fn bodies_end_at_their_own_brace() {
    let padding = "  %x = alloca { i8 }\n".repeat(400);
    let text = format!(
        "define void @0() {{ {padding} ; }}\n call void asm \"}};/*\", \"\"() /* }} */ }}
         @text = constant [9 x i8] c\"define @x\"
         define void @\"7\"() personality i32 (...)* @p {{}}"
    );
    check(
        text,
        &["function"],
        &[r#"function "" 0"#, r#"function "7" 0"#],
    );
}

#[test]
fn typed_pointers_are_read() {
    let text = "%list = type { %list addrspace(1)* }
        @f = ifunc void (), void ()* ()* bitcast (i8* ()* @pick to void ()* ()*)
        define i8* @pick() {}
        define amdgpu_kernel void @k(%list addrspace(4)* byref(%list) %a, i8** align(8) %b) \"k\" {}";
    let expected = [
        "group 0 (resolvers)",
        "group 1 k=",
        r#"function "pick" 0"#,
        r#"function "k" 1"#,
        "kernel k(byref(%list) align None, ptr) 1",
        "type list = { ptr addrspace(1) }",
    ];
    check(text, &["group", "function", "kernel", "type"], &expected);
}

#[test]
fn module_assembly_declares_symbols() {
    let text = r#"
        module asm ".globl entry, wanted; entry: inner: nop"
        module asm "  .weak soft, absent\0A.set soft, entry"
        module asm "// .globl commented; .globl too""#;
    let expected = [
        r#"symbol "entry" Defined"#,
        r#"symbol "wanted" Undefined"#,
        r#"symbol "soft" WeakDefined"#,
        r#"symbol "absent" WeakUndefined"#,
    ];
    check(text, &["symbol"], &expected);
}

#[test]
fn symbols_are_named_as_the_object_format_names_them() {
    let cases = [
        ("e", "f@V2", "f@V2"),
        ("w", "?f@@YAXXZ", "?f@@YAXXZ"),
        ("o", "f", "_f"),
        ("o", "\\01f", "f"),
    ];
    for (mangling, name, symbol) in cases {
        let text = format!(r#"target datalayout = "e-m:{mangling}" declare void @"{name}"()"#);
        check(
            text,
            &["symbol"],
            &[&format!("symbol {symbol:?} Undefined")],
        );
    }
}

#[test]
fn only_listed_tuples_of_three_are_flags() {
    let text = r#"!9 = !{i32 1, !"unlisted", i32 1}
        !llvm.module.flags = !{!2, !1}
        !1 = distinct !{i32 7, !"wide", i128 1}
        !2 = !{i32 1, !"short"}
        ^0 = module: (path: "a.o", hash: (0, 0, 0, 0, 0))"#;
    check(text, &["flag"], &["flag wide 7 Other"]);
}

#[test]
fn broken_text_is_refused_with_its_line() {
    let cases = [
        (
            "\ndefine void @f() {\n ret void",
            "line 2: this '{' is never closed",
        ),
        (
            "target triple = \"riscv",
            "line 1: this string is never closed",
        ),
        (
            "define void @f()\ndefine void @g() {}",
            "line 2: expected the function's body",
        ),
        (
            "attributes #0 = { cold",
            "the text ends where '}' should follow",
        ),
        (
            "define void @f() {}\n<<<<<<< HEAD",
            "line 2: expected a definition",
        ),
        ("@a = global i8 0\n\0", "line 2: unexpected '\\x00'"),
        (
            "!llvm.module.flags = !{!3}",
            "refers to !3, which is never defined",
        ),
        (
            "!llvm.module.flags = !{!0}\n!0 = !{i32 6, !\"riscv-isa\", !5}",
            "line 2: a module flag refers to !5, which is never defined",
        ),
        (
            "\n\ndefine amdgpu_kernel void @k(int %a) {}",
            "line 3: expected a type",
        ),
    ];
    for (text, cause) in cases {
        check_refusal(text, cause);
    }
}

#[test]
fn a_flag_may_refer_to_any_node_that_is_defined_and_to_no_other() {
    let nodes = [2, 3, 4, 7, 6].map(|number| format!("!{number} = !DIExpression()\n"));
    for number in 1..9 {
        let flag = format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 2, !\"k\", !{number}}}\n");
        let text = flag + &nodes.concat();
        match number {
            1 | 5 | 8 => check_refusal(&text, &format!("!{number}, which is never defined")),
            _ => assert_eq!(read(&text).err(), None),
        }
    }
}
