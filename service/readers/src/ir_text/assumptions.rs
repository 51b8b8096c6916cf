//! What the header of a function says about its floats, its vectors and its convention.

use subtarget_rules::ir_type::lexer::{Lexed, Lexer, Token, decimal};

use super::outline::Outline;
use crate::ir::assumptions::{
    ARM_AAPCS, ARM_AAPCS_VFP, ARM_APCS, AssumptionsBuilder, Header, Values, WIDE_ALIGNMENT,
};

pub(super) fn read(text: &[u8], outline: &Outline, builder: &mut AssumptionsBuilder) -> Lexed<()> {
    for &at in &outline.vscale_ranges {
        let mut lexer = Lexer::new(text, at);
        lexer.expect(b'(')?;
        let least = number(&mut lexer)?;
        let most = if lexer.eat(b',')? {
            number(&mut lexer)?
        } else {
            least
        };
        builder.add_vscale_range(least, most);
    }
    for &(global, at) in &outline.headers {
        let global = &outline.globals[global];
        if AssumptionsBuilder::is_visible(&global.name, global.linkage) {
            let header = header(&mut Lexer::new(text, at))?;
            builder.add(&global.name, global.linkage, global.is_declaration, header);
        }
    }
    Ok(())
}

fn number(lexer: &mut Lexer) -> Lexed<u64> {
    match lexer.next()? {
        Token::Word(digits) if let Some(number) = decimal(digits) => Ok(number),
        _ => Err(lexer.expected("a number")),
    }
}

/// Reads from after `define` or `declare` to the end of the parameters.
fn header(lexer: &mut Lexer) -> Lexed<Header> {
    let mut header = Header::default();
    loop {
        match lexer.next()? {
            Token::Global(_) => break,
            Token::Word(b"arm_apcscc") => header.convention = ARM_APCS,
            Token::Word(b"arm_aapcscc") => header.convention = ARM_AAPCS,
            Token::Word(b"arm_aapcs_vfpcc") => header.convention = ARM_AAPCS_VFP,
            Token::Word(b"cc") => header.convention = number(lexer)?,
            token => header.result = header.result.and(values(token, lexer)?),
        }
    }
    lexer.expect(b'(')?;
    let (mut is_in_memory, mut is_aligned) = (false, false);
    loop {
        match lexer.next()? {
            Token::Mark(b')') => return Ok(header),
            Token::Mark(b',') => (is_in_memory, is_aligned) = (false, false),
            Token::Word(b"byval" | b"sret") => is_in_memory = true,
            Token::Word(b"align") if lexer.peek()? != Some(b'(') => {
                is_aligned = number(lexer)? >= WIDE_ALIGNMENT
            }
            Token::Word(b"...") | Token::Mark(b'.') => header.is_variadic = true,
            token => header.parameters = header.parameters.and(values(token, lexer)?),
        }
        header.has_wide_value_in_memory |= is_in_memory && is_aligned;
    }
}

/// The values that `token` begins. Structs and arrays are simply read through.
fn values(token: Token, lexer: &mut Lexer) -> Lexed<Values> {
    let found = match token {
        Token::End => return Err(lexer.expected("the end of the function's header")),
        Token::Mark(b'(') => {
            lexer.skip_brackets(b'(', |_, _| Ok(()))?;
            Values::default()
        }
        Token::Word(word) if float_bits(word).is_some() => Values::FLOAT,
        Token::Mark(b'<') if lexer.peek()?.is_some_and(|next| next.is_ascii_digit()) => {
            let lanes = number(lexer)?;
            lexer.next()?;
            let bits = match lexer.next()? {
                Token::Word(word) => float_bits(word).or_else(|| decimal(word.strip_prefix(b"i")?)),
                _ => None,
            };
            lexer.skip_brackets(b'<', |_, _| Ok(()))?;
            Values::vector(lanes, bits.unwrap_or(0))
        }
        Token::Mark(b'<') if lexer.peek()? == Some(b'v') => {
            lexer.skip_brackets(b'<', |_, _| Ok(()))?;
            Values::default()
        }
        _ => return Ok(Values::default()),
    };
    // Before opaque pointers, a type could go on to be that of a pointer.
    Ok(if matches!(lexer.peek()?, Some(b'*' | b'(')) {
        Values::default()
    } else {
        found
    })
}

fn float_bits(word: &[u8]) -> Option<u64> {
    match word {
        b"half" | b"bfloat" => Some(16),
        b"float" => Some(32),
        b"double" => Some(64),
        b"fp128" => Some(128),
        _ => None,
    }
}
