//! Metadata, read only where a module flag leads. A [`Reference`] is the offset of an operand.

use std::num::NonZeroUsize;

use subtarget_rules::ir_type::lexer::{Lexer, Token, decimal};
use subtarget_rules::summary::FlagValue;

use crate::context::Context;
use crate::error::Result;
use crate::ir::flags::{Item, Metadata, Reference};

/// The definition of a numbered tuple, or of consecutive other nodes.
pub(super) struct NodeAt {
    first: u64,
    last: u64,
    /// For a tuple, the offset after its `{`.
    operands: Option<NonZeroUsize>,
}

/// Debug information has millions of nodes, of which it only matters that they exist.
pub(super) fn define(nodes: &mut Vec<NodeAt>, number: u64, operands: Option<usize>) {
    let operands = operands.and_then(NonZeroUsize::new);
    match nodes.last_mut() {
        Some(run)
            if run.operands.or(operands).is_none() && number.checked_sub(1) == Some(run.last) =>
        {
            run.last = number;
        }
        _ => nodes.push(NodeAt {
            first: number,
            last: number,
            operands,
        }),
    }
}

pub(super) struct Nodes<'a> {
    text: &'a [u8],
    by_number: Vec<NodeAt>,
}

impl<'a> Nodes<'a> {
    pub(super) fn new(text: &'a [u8], mut by_number: Vec<NodeAt>) -> Self {
        by_number.sort_unstable_by_key(|node| node.first);
        Self { text, by_number }
    }

    fn numbered(&self, number: u64, at: &Lexer, context: &Context) -> Result<Item> {
        let up_to = &self.by_number[..self.by_number.partition_point(|it| it.first <= number)];
        let Some(node) = up_to.last().filter(|node| node.last >= number) else {
            let problem = format_args!("a module flag refers to !{number}, which is never defined");
            return Err(at.error(problem).into());
        };
        let Some(start) = node.operands.map(NonZeroUsize::get) else {
            return Ok(Item::OTHER);
        };
        let mut lexer = Lexer::new(self.text, start);
        let operands = operands(&mut lexer)?;
        context.budget.charge(lexer.position() - start)?;
        Ok(Item::Tuple(operands))
    }
}

impl Metadata for Nodes<'_> {
    fn item(&mut self, Reference(start): Reference, context: &mut Context) -> Result<Item> {
        let mut lexer = Lexer::new(self.text, start);
        let item = match lexer.next()? {
            Token::Metadata([]) if lexer.eat(b'{')? => Item::Tuple(operands(&mut lexer)?),
            Token::Metadata([]) => {
                let text = context.memos.strings.intern(&lexer.expect_string()?);
                Item::Leaf(FlagValue::Text(text))
            }
            Token::Metadata(name) if let Some(number) = decimal(name) => {
                self.numbered(number, &lexer, context)?
            }
            Token::Word([b'i', bits @ ..]) => match (decimal(bits), integer(lexer.next()?)) {
                (Some(bits), Some(value)) => Item::integer(bits, value),
                _ => Item::OTHER,
            },
            Token::Word(b"double") => double(lexer.next()?).map_or(Item::OTHER, Item::double),
            _ => Item::OTHER,
        };
        context.budget.charge(lexer.position() - start)?;
        Ok(item)
    }
}

fn integer(token: Token) -> Option<u64> {
    match token {
        Token::Word(b"true") => Some(1),
        Token::Word(b"false" | b"zeroinitializer") => Some(0),
        Token::Word([b'-', digits @ ..]) => decimal(digits).map(u64::wrapping_neg),
        Token::Word([b'u', b'0', b'x', digits @ ..]) => {
            u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
        }
        Token::Word(digits) => decimal(digits),
        _ => None,
    }
}

fn double(token: Token) -> Option<u64> {
    let Token::Word(word) = token else {
        return None;
    };
    let word = str::from_utf8(word).ok()?;
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok().map(f64::to_bits),
    }
}

/// Reads from after a tuple's `{` to its end.
pub(super) fn operands(lexer: &mut Lexer) -> Result<Vec<Reference>> {
    let (mut operands, mut is_between) = (Vec::new(), true);
    loop {
        match lexer.next_whole()? {
            Token::Mark(b'}') => return Ok(operands),
            Token::Mark(b',') => is_between = true,
            Token::Mark(b'=') | Token::End => return Err(lexer.expected("'}'").into()),
            _ if is_between => {
                operands.push(Reference(lexer.token_start()));
                is_between = false;
            }
            _ => {}
        }
    }
}
