//! The parameters of kernels, and the types that they lead to.

use foldhash::HashMap;
use subtarget_rules::ir_type::{Parser, Type, Types};
use subtarget_rules::summary::KernelParameter;

use crate::error::Result;
use subtarget_rules::ir_type::lexer::{Lexer, Name, Token, decimal};

/// `%name = type`, with the offset after that.
pub(super) struct NamedType<'a> {
    pub(super) name: Name<'a>,
    pub(super) body: usize,
}

pub(super) struct Signatures<'a> {
    text: &'a [u8],
    parser: Parser,
}

impl<'a> Signatures<'a> {
    pub(super) fn new(text: &'a [u8], max_nesting: usize) -> Self {
        let parser = Parser::new(max_nesting);
        Self { text, parser }
    }

    /// The parameters that begin at offset `at`.
    pub(super) fn parameters(&mut self, at: usize) -> Result<Vec<KernelParameter>> {
        let mut lexer = Lexer::new(self.text, at);
        let mut parameters = Vec::new();
        while !matches!(lexer.peek()?, Some(b')' | b'.')) {
            parameters.push(self.parameter(&mut lexer)?);
            lexer.eat(b',')?;
        }
        Ok(parameters)
    }

    fn parameter(&mut self, lexer: &mut Lexer) -> Result<KernelParameter> {
        let own_type = self.parser.parse_next(lexer)?;
        let (mut referent, mut align) = (None, None);
        while !matches!(lexer.peek()?, Some(b',' | b')')) {
            match lexer.next_whole()? {
                Token::Word(b"byref") => {
                    lexer.expect(b'(')?;
                    referent = Some(self.parser.parse_next(lexer)?);
                    lexer.expect(b')')?;
                }
                Token::Word(b"align") => align = Some(alignment(lexer)?),
                Token::End => return Err(lexer.expected("')'").into()),
                _ => {}
            }
        }
        Ok(match referent {
            Some(referent) => KernelParameter::ByRef { referent, align },
            None => KernelParameter::Value(own_type),
        })
    }

    /// Gives bodies to the named types that the parameters lead to, and to no others.
    pub(super) fn into_types(mut self, named: &[NamedType]) -> Result<Types> {
        // The table spells `%7` and `%"7"` alike, so a name may stand for several definitions.
        let mut unread: HashMap<String, Vec<&NamedType>> = HashMap::default();
        for definition in named {
            let namesakes = unread
                .entry(definition.name.identity().to_text())
                .or_default();
            namesakes.push(definition);
        }
        let mut position = 0;
        while let Some(found) = self.parser.types().0.get(position) {
            position += 1;
            let Type::Named { name, .. } = found else {
                continue;
            };
            for definition in unread.remove(&**name).unwrap_or_default() {
                let mut body = Lexer::new(self.text, definition.body);
                self.parser.define_next(definition.name, &mut body)?;
            }
        }
        Ok(self.parser.finish())
    }
}

/// The `8` of `align 8` or `align(8)`.
fn alignment(lexer: &mut Lexer) -> Result<u64> {
    let in_parentheses = lexer.eat(b'(')?;
    let bytes = match lexer.next()? {
        Token::Word(digits) if let Some(bytes) = decimal(digits) => bytes,
        _ => return Err(lexer.expected("an alignment").into()),
    };
    if in_parentheses {
        lexer.expect(b')')?;
    }
    Ok(bytes)
}
