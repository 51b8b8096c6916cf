//! One pass over the top-level entities of IR text, which may come in any order.

use std::borrow::Cow;

use subtarget_rules::ir_type::lexer::{Lexer, Name, Token, decimal, unescape};

use super::kernels::NamedType;
use super::metadata;
use super::outline::{Outline, qualify};
use crate::context::Context;
use crate::error::{ReadError, Result};
use crate::format::unsupported;
use crate::ir::symbols::{Global, GlobalKind};
use crate::ir::{LIBRARIES_NAME, flags};
use crate::vector_names::VectorNames;

/// What a global value takes in the outline and in the records, besides the copies of its name.
const BYTES_PER_GLOBAL: usize = 280;
const COPIES_OF_A_NAME: usize = 3;

/// Vector names in attributes go to `vector_names`.
pub(super) fn scan<'a>(
    text: &'a [u8],
    vector_names: &mut VectorNames,
    context: &mut Context,
) -> Result<Outline<'a>> {
    let mut scanner = Scanner {
        lexer: Lexer::new(text, 0),
        outline: Outline::default(),
        vector_names,
        context,
    };
    let mut token = match scanner.lexer.next() {
        Ok(first) if matches!(scanner.begins_entity(first), Ok(true)) => first,
        first => return Err(not_ir(first.ok())),
    };
    while token != Token::End {
        let known = scanner.outline.globals.len();
        token = scanner.entity(token)?;
        for global in &scanner.outline.globals[known..] {
            let bytes = BYTES_PER_GLOBAL + COPIES_OF_A_NAME * global.name.len();
            scanner.context.budget.hold(bytes)?;
        }
    }
    let mut outline = scanner.outline;
    for global in &mut outline.globals {
        (global.comdat).take_if(|name| outline.undeduplicated.contains(name));
    }
    Ok(outline)
}

/// The refusal of a file whose first token begins no entity.
fn not_ir(first: Option<Token>) -> ReadError {
    unsupported(match first {
        Some(Token::Word(
            b"ENTRY" | b"GROUP" | b"INPUT" | b"MEMORY" | b"OUTPUT_ARCH" | b"OUTPUT_FORMAT"
            | b"SEARCH_DIR" | b"SECTIONS",
        )) => "a linker script",
        _ => "in an unknown format",
    })
}

pub(super) struct Scanner<'a, 's, 'c> {
    pub(super) lexer: Lexer<'a>,
    pub(super) outline: Outline<'a>,
    pub(super) vector_names: &'s mut VectorNames,
    pub(super) context: &'s mut Context<'c>,
}

impl<'a> Scanner<'a, '_, '_> {
    /// Reads the entity that `first` begins, and returns the token after it.
    fn entity(&mut self, first: Token<'a>) -> Result<Token<'a>> {
        match first {
            Token::Metadata(name) => self.metadata(name)?,
            Token::Word(b"define") => self.definition()?,
            Token::Word(b"declare") => return self.declaration(),
            Token::Word(b"attributes") => self.attribute_group()?,
            Token::Word(b"target") => self.target()?,
            Token::Word(b"module") if self.lexer.eat_word(b"asm") => {
                let line = self.lexer.expect_string()?;
                self.outline.assembly.extend(line.iter().chain(b"\n"));
            }
            Token::Word(b"source_filename") => drop(self.assigned_string()?),
            Token::Global(name) => return self.global(name),
            Token::Comdat(name) if self.lexer.eat(b'=')? => {
                if self.lexer.eat_word(b"comdat") && self.lexer.eat_word(b"nodeduplicate") {
                    self.outline.undeduplicated.insert(name.spelling());
                }
                return self.skip_entity();
            }
            Token::Local(name) => return self.named_type(name),
            _ if self.begins_entity(first)? => {
                self.outline.has_summary |= first == Token::SummaryEntry;
                return self.skip_entity();
            }
            _ => return Err(self.lexer.expected("a definition or a declaration").into()),
        }
        Ok(self.lexer.next()?)
    }

    /// Whether `token`, the last one, ends the entity before it. Nothing else marks that end.
    pub(super) fn begins_entity(&mut self, token: Token) -> Result<bool> {
        Ok(match token {
            Token::Word(
                b"define" | b"declare" | b"attributes" | b"source_filename" | b"deplibs"
                | b"uselistorder" | b"uselistorder_bb",
            )
            | Token::End => true,
            // Not the type `target(…)`, nor a summary's `module:`.
            Token::Word(b"target") => matches!(self.lexer.peek()?, Some(b't' | b'd')),
            Token::Word(b"module") => self.lexer.peek()? == Some(b'a'),
            Token::Global(_)
            | Token::Local(_)
            | Token::Metadata(_)
            | Token::Comdat(_)
            | Token::SummaryEntry => self.lexer.peek()? == Some(b'='),
            _ => false,
        })
    }

    fn skip_entity(&mut self) -> Result<Token<'a>> {
        loop {
            let token = self.lexer.next_whole()?;
            if self.begins_entity(token)? {
                return Ok(token);
            }
        }
    }

    fn assigned_string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.lexer.expect(b'=')?;
        Ok(self.lexer.expect_string()?)
    }

    fn target(&mut self) -> Result<()> {
        match self.lexer.next()? {
            Token::Word(b"triple") => self.outline.triple = self.assigned_string()?,
            Token::Word(b"datalayout") => self.outline.data_layout = self.assigned_string()?,
            _ => return Err(self.lexer.expected("'triple' or 'datalayout'").into()),
        }
        Ok(())
    }

    fn named_type(&mut self, name: Name<'a>) -> Result<Token<'a>> {
        self.lexer.expect(b'=')?;
        if self.lexer.next()? != Token::Word(b"type") {
            return Err(self.lexer.expected("'type'").into());
        }
        self.outline.named_types.push(NamedType {
            name,
            body: self.lexer.position(),
        });
        self.skip_entity()
    }

    fn global(&mut self, name: Name<'a>) -> Result<Token<'a>> {
        self.lexer.expect(b'=')?;
        let mut global = Global::new(name.spelling(), GlobalKind::Variable);
        let mut is_declaration = false;
        let kind = loop {
            match self.lexer.next_whole()? {
                Token::Word(b"global" | b"constant") => break GlobalKind::Variable,
                Token::Word(b"alias") => break GlobalKind::Alias,
                Token::Word(b"ifunc") => break GlobalKind::Ifunc,
                Token::Word(word) => {
                    qualify(&mut global, word);
                    is_declaration |= matches!(word, b"external" | b"extern_weak");
                }
                Token::Mark(b'(') => {}
                _ => {
                    return Err(self
                        .lexer
                        .expected("a variable, an alias or an ifunc")
                        .into());
                }
            }
        };
        self.outline.globals.push(Global {
            kind,
            is_declaration: is_declaration && kind == GlobalKind::Variable,
            ..global
        });
        if kind == GlobalKind::Ifunc {
            self.resolver()?;
        }
        loop {
            match self.lexer.next_whole()? {
                Token::Word(b"comdat") => self.comdat()?,
                token if self.begins_entity(token)? => return Ok(token),
                _ => {}
            }
        }
    }

    /// Reads what follows `comdat`, and puts the last global into that group.
    pub(super) fn comdat(&mut self) -> Result<()> {
        let mut named = None;
        if self.lexer.eat(b'(')? {
            let Token::Comdat(name) = self.lexer.next()? else {
                return Err(self.lexer.expected("the name of a comdat").into());
            };
            named = Some(name.spelling());
            self.lexer.expect(b')')?;
        }
        if let Some(global) = self.outline.globals.last_mut() {
            global.comdat = named.or_else(|| Some(global.name.clone()));
        }
        Ok(())
    }

    /// An ifunc's resolver is the first value that it names, perhaps within a cast.
    fn resolver(&mut self) -> Result<()> {
        loop {
            match self.lexer.next()? {
                Token::Global(name) => {
                    self.outline.resolvers.insert(name.identity());
                    return Ok(());
                }
                Token::End => return Err(self.lexer.expected("the ifunc's resolver").into()),
                _ => {}
            }
        }
    }

    fn metadata(&mut self, name: &[u8]) -> Result<()> {
        self.lexer.expect(b'=')?;
        self.lexer.eat_word(b"distinct");
        let kind = self.lexer.expect_metadata()?;
        let open = if kind.is_empty() { b'{' } else { b'(' };
        self.lexer.expect(open)?;
        if let Some(number) = decimal(name) {
            let operands = (open == b'{').then_some(self.lexer.position());
            metadata::define(&mut self.outline.nodes, number, operands);
        } else if open == b'{' {
            if *unescape(name) == *flags::LIST_NAME {
                let listed = metadata::operands(&mut self.lexer)?;
                self.outline.flags.extend(listed);
                return Ok(());
            } else if *unescape(name) == *LIBRARIES_NAME {
                self.outline.names_libraries |= self.lexer.peek()? != Some(b'}');
            }
        }
        Ok(self.lexer.skip_brackets(open, |_, _| Ok(()))?)
    }
}
