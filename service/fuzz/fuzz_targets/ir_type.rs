//! IR types. Whatever parses has a spelling that parses to the same spelling.

#![no_main]

use subtarget_rules::ir_type::Parser;
use subtarget_rules::ir_type::lexer::{Lexer, Token};

const NESTING: usize = 256;

fn spelling(text: &[u8]) -> Option<String> {
    let mut parser = Parser::new(NESTING);
    let id = parser.parse_all(text).ok()?;
    Some(parser.types().spell(id, usize::MAX))
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut parser = Parser::new(NESTING);
    let mut lexer = Lexer::new(text, 0);
    while let Ok(Token::Local(name)) = lexer.next()
        && parser.define_next(name, &mut lexer).is_ok()
    {}
    // A spelling that is cut short ends in an ellipsis.
    if let Some(first) = spelling(text).filter(|first| !first.ends_with('…')) {
        assert_eq!(spelling(first.as_bytes()).as_ref(), Some(&first));
    }
});
