use subtarget_rules::ir_type::lexer::{Lexer, Token};
use subtarget_rules::ir_type::{Parser, Type, TypeId, Types};

const NESTING: usize = 8;

/// The type's spelling and the text after it, or the error.
fn read(text: &str) -> Result<(String, &str), String> {
    let mut parser = Parser::new(NESTING);
    let mut lexer = Lexer::new(text.as_bytes(), 0);
    let id = parser.parse_next(&mut lexer).map_err(|e| e.to_string())?;
    Ok((
        parser.finish().spell(id, usize::MAX),
        &text[lexer.position()..],
    ))
}

const CANONICAL: &[&str] = &[
    "void",
    "i8388608",
    "bfloat",
    "ptr addrspace(5)",
    "<vscale x 2 x i64>",
    "[18446744073709551615 x <3 x ptr>]",
    "{}",
    "<{}>",
    "<{ i8, { double, %pair } }>",
    "%7",
    r#"%"007""#,
    r#"%"999999999999""#,
    r#"%"class.std::pair<\22a\\b\22>""#,
    "void (...)",
    "i32 (ptr, token, ...)",
    r#"target("spirv.Image", void, 1, 0)"#,
];

#[test]
fn canonical_spellings_come_back_unchanged() {
    for text in CANONICAL {
        assert_eq!(read(text), Ok((text.to_string(), "")));
    }
}

#[test]
fn a_target_types_parameter_is_never_cut_short() {
    let name = "n".repeat(300);
    let named = format!(r#"target("t", %{name})"#);
    assert_eq!(read(&named), Ok((named.clone(), "")));
    let error = read(&format!(r#"target("t", {named})"#)).unwrap_err();
    assert!(error.contains("longer than 256 bytes"), "{error}");
}

#[test]
fn a_type_ends_with_its_last_token() {
    for (text, spelling, rest) in [
        ("  i32 noundef %x", "i32", " noundef %x"),
        ("ptr addrspace(0) align 4", "ptr", " align 4"),
        ("float addrspace(1)* %p", "ptr addrspace(1)", " %p"),
        ("i8 addrspace(3)* addrspace(1)*,", "ptr addrspace(1)", ","),
        ("void (i32)*)", "ptr", ")"),
        (
            "{i8,; one\n/* two */i16} ; three",
            "{ i8, i16 }",
            " ; three",
        ),
        ("%\"plain\" %x", "%plain", " %x"),
        ("void @kernel(i32)", "void", " @kernel(i32)"),
    ] {
        assert_eq!(read(text), Ok((spelling.to_owned(), rest)), "{text}");
    }
}

#[test]
fn malformed_types_are_explained() {
    for (text, reason) in [
        ("", "expected a type"),
        ("real", "expected a type"),
        ("i0", "1 to 8388608 bits"),
        ("ptr*", "takes no '*'"),
        ("void*", "nothing can point"),
        ("ptr addrspace(16777216)", "24 bits"),
        ("i8 addrspace(1)", "expected '*'"),
        ("<0 x i8>", "at least one lane"),
        ("<2 x {}>", "a vector holds"),
        ("[99999999999999999999 x i8]", "too large"),
        ("{ void }", "only a result"),
        ("[2 x label]", "cannot hold 'label'"),
        ("{ i8, }", "expected a type"),
        ("i8 (..., i8)", "expected ')'"),
        ("i8 () ()", "cannot return a function"),
        ("%\"open", "never closed"),
        ("{{{{{{{{{{}}}}}}}}}}", "more than 8 deep"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

/// Takes in `NAME BODY`, and returns the text after it.
fn define<'a>(parser: &mut Parser, text: &'a str) -> &'a str {
    let mut lexer = Lexer::new(text.as_bytes(), 0);
    let Ok(Token::Local(name)) = lexer.next() else {
        panic!("{text} begins with no name");
    };
    parser.define_next(name, &mut lexer).unwrap();
    &text[lexer.position()..]
}

#[test]
fn definitions_come_before_or_after_their_uses() {
    let mut parser = Parser::new(NESTING);
    define(&mut parser, "%early { i8 }");
    let names = ["%early", "%late", "%hidden", "%0", "%\"0\""];
    let ids = names.map(|name| parser.parse_all(name.as_bytes()).unwrap());
    let rest = define(&mut parser, "%\"l\\61te\" <{ %early }>\n%next");
    assert_eq!(rest, "\n%next");
    define(&mut parser, "%hidden opaque");
    define(&mut parser, "%0 {}");
    let types = parser.finish();
    let bodies = ids.map(|id| match types.get(id) {
        Some(Type::Named { body, .. }) => body.map_or(String::new(), |id| types.spell(id, 80)),
        other => panic!("{other:?}"),
    });
    assert_eq!(bodies, ["{ i8 }", "<{ %early }>", "", "{}", ""]);
}

#[test]
fn the_spelling_of_a_cyclic_table_is_cut_short() {
    let types = Types(vec![Type::Struct {
        packed: false,
        fields: vec![TypeId(0), TypeId(0)],
    }]);
    assert_eq!(types.spell(TypeId(0), 5), "{ { { …");
    assert!(types.spell(TypeId(0), usize::MAX).ends_with('…'));
}

#[test]
fn whatever_parses_after_a_mutation_has_a_stable_spelling() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut parsed = 0;
    for _ in 0..5000 {
        let mut text = rng.choice(CANONICAL).unwrap().as_bytes().to_vec();
        let byte = *rng.choice(b" ,;*%\"\\<>{}[]()x019i.\n").unwrap();
        let at = rng.usize(..text.len());
        text.splice(at..at + rng.usize(..2), rng.bool().then_some(byte));
        if let Ok((spelling, _)) = read(str::from_utf8(&text).unwrap()) {
            assert_eq!(read(&spelling), Ok((spelling.clone(), "")));
            parsed += 1;
        }
    }
    assert!(parsed > 500, "{parsed}");
}
