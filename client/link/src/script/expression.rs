//! Finds the symbols of a script's expression, without computing its value.

use super::lexer::{Lexer, Result, is_in_name, is_in_symbol};

#[derive(Debug, Default, PartialEq)]
pub struct References<'a> {
    pub symbols: Vec<&'a [u8]>,
    /// The expression has a `?`, so that some of its symbols may never be evaluated.
    pub is_conditional: bool,
    /// The expression is one symbol and nothing else.
    pub is_alias: bool,
}

/// The functions whose argument is a section, a region, a constant or a mere question.
const OF_OTHER_NAMES: &str = "ADDR ALIGNOF CONSTANT DEFINED LENGTH LOADADDR ORIGIN SIZEOF";
const KEYWORDS: &str = "\
    . SIZEOF_HEADERS sizeof_headers NOLOAD COPY INFO DSECT READONLY OVERLAY TYPE NOCROSSREFS \
    ONLY_IF_RO ONLY_IF_RW SPECIAL ALIGN_WITH_INPUT";

/// Reads up to one of `ends` that no parenthesis encloses.
pub(super) fn read<'a>(lexer: &mut Lexer<'a>, ends: &[u8]) -> Result<References<'a>> {
    let mut references = References::default();
    let (mut depth, mut tokens, mut previous) = (0_usize, 0_usize, 0);
    while let Some(byte) = lexer.peek()? {
        if depth == 0 && ends.contains(&byte) {
            break;
        }
        let is_message = byte == b'"' && previous == b',';
        (tokens, previous) = (tokens + 1, byte);
        let Some(word) = lexer.take(is_in_symbol)? else {
            match byte {
                b'(' => depth += 1,
                b')' if depth > 0 => depth -= 1,
                b')' | b'{' | b'}' | b';' => return Err(lexer.error("the brackets do not match")),
                b'?' => references.is_conditional = true,
                _ => {}
            }
            lexer.advance();
            continue;
        };
        let is_among = |words: &str| words.split(' ').any(|known| known.as_bytes() == word);
        if lexer.peek()? != Some(b'(') {
            if !is_message && !byte.is_ascii_digit() && !is_among(KEYWORDS) {
                references.symbols.push(word);
            }
        } else if is_among(OF_OTHER_NAMES) {
            lexer.pass_over_block()?;
        } else if word == b"SEGMENT_START" {
            lexer.open()?;
            depth += 1;
            lexer.take(|byte| is_in_name(byte) && byte != b',')?;
        }
    }
    references.is_alias = tokens == 1 && references.symbols.len() == 1;
    Ok(references)
}
