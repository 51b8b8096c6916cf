//! Function headers and attribute groups.

use subtarget_rules::summary::Str;

use super::outline::{Definition, Written, qualify};
use super::scanner::Scanner;
use crate::error::Result;
use crate::ir::attributes::{AttributeList, Keyword};
use crate::ir::symbols::{Global, GlobalKind};
use crate::ir::{AMDGPU_KERNEL, SPIR_KERNEL, is_kernel_convention};
use crate::vector_names::{VARIANTS_KEY, VectorNames};
use subtarget_rules::ir_type::lexer::{Lexed, Lexer, Name, Token, decimal, unescape};

fn keyword(word: &[u8]) -> Option<Keyword> {
    Some(match word {
        b"noinline" => Keyword::NoInline,
        b"optnone" => Keyword::OptNone,
        b"alwaysinline" => Keyword::AlwaysInline,
        b"strictfp" => Keyword::StrictFp,
        _ => return None,
    })
}

impl<'a> Scanner<'a, '_, '_> {
    pub(super) fn declaration(&mut self) -> Result<Token<'a>> {
        self.signature(true)?;
        let mut unused = AttributeList::default();
        loop {
            let token = self.lexer.next_whole()?;
            if self.begins_entity(token)? {
                return Ok(token);
            }
            self.attribute(token, &mut unused)?;
        }
    }

    pub(super) fn definition(&mut self) -> Result<()> {
        let (name, kernel_parameters) = self.signature(false)?;
        let (mut attributes, mut in_comdat) = (Written::default(), false);
        while self.lexer.peek()? != Some(b'{') {
            match self.lexer.next_whole()? {
                Token::AttributeGroup(number) => attributes.groups.push(self.number(number)?),
                Token::Word(b"comdat") => {
                    in_comdat = true;
                    self.comdat()?;
                }
                Token::Word(b"prefix" | b"prologue" | b"personality") => self.skip_constant()?,
                // The `!` of a tuple or a string that is attached in place.
                Token::Metadata([]) => drop(self.lexer.next_whole()?),
                token if self.begins_entity(token)? => {
                    return Err(self.lexer.expected("the function's body").into());
                }
                token => self.attribute(token, &mut attributes.in_place)?,
            }
        }
        (self.context.budget).charge_for::<(Definition, Global)>(1)?;
        self.outline.definitions.push(Definition {
            global: self.outline.globals.len() - 1,
            name: name.identity(),
            attributes,
            in_comdat,
            kernel_parameters,
        });
        self.lexer.expect(b'{')?;
        let names = &mut *self.vector_names;
        Ok((self.lexer)
            .skip_brackets(b'{', |lexer, string| call_attribute(lexer, string, names))?)
    }

    pub(super) fn attribute_group(&mut self) -> Result<()> {
        let Token::AttributeGroup(number) = self.lexer.next()? else {
            return Err(self
                .lexer
                .expected("the number of an attribute group")
                .into());
        };
        let number = self.number(number)?;
        self.lexer.expect(b'=')?;
        self.lexer.expect(b'{')?;
        let groups = &mut self.outline.attribute_groups;
        let mut list = groups.remove(&number).unwrap_or_default();
        loop {
            match self.lexer.next_whole()? {
                Token::Mark(b'}') => break,
                token if self.begins_entity(token)? => {
                    return Err(self.lexer.expected("'}'").into());
                }
                token => self.attribute(token, &mut list)?,
            }
        }
        self.outline.attribute_groups.insert(number, list);
        Ok(())
    }

    /// Reads up to the end of the parameters, and adds the function to the globals. Returns its
    /// name and, for a kernel, where its parameters begin.
    fn signature(&mut self, is_declaration: bool) -> Result<(Name<'a>, Option<usize>)> {
        let mut global = Global::new(Default::default(), GlobalKind::Function);
        let mut is_kernel = false;
        let start = self.lexer.position();
        let name = loop {
            match self.lexer.next_whole()? {
                Token::Global(name) => break name,
                token if self.begins_entity(token)? => {
                    return Err(self.lexer.expected("the function's name").into());
                }
                Token::Word(word) => {
                    qualify(&mut global, word);
                    is_kernel |= self.convention(word)?.is_some_and(is_kernel_convention);
                }
                _ => {}
            }
        };
        self.outline
            .headers
            .push((self.outline.globals.len(), start));
        self.outline.globals.push(Global {
            name: name.spelling(),
            is_declaration,
            ..global
        });
        self.lexer.expect(b'(')?;
        let parameters = self.lexer.position();
        self.lexer.skip_brackets(b'(', |_, _| Ok(()))?;
        Ok((name, is_kernel.then_some(parameters)))
    }

    /// The calling convention that `word` begins, if it is a kernel's or is given by number.
    fn convention(&mut self, word: &[u8]) -> Result<Option<u64>> {
        Ok(match word {
            b"amdgpu_kernel" => Some(AMDGPU_KERNEL),
            b"spir_kernel" => Some(SPIR_KERNEL),
            b"cc" => match self.lexer.next()? {
                Token::Word(number) => decimal(number),
                _ => return Err(self.lexer.expected("a number").into()),
            },
            _ => word.strip_prefix(b"cc").and_then(decimal),
        })
    }

    /// Adds the attribute that `first` begins to `list`, if it is one that matters.
    fn attribute(&mut self, first: Token, list: &mut AttributeList) -> Result<()> {
        match first {
            Token::String(key) => {
                let has_value = self.lexer.eat(b'=')?;
                let value = has_value.then(|| self.lexer.expect_string()).transpose()?;
                let (key, value) = (unescape(key), value.unwrap_or_default());
                self.vector_names.offer_attribute(&key, &value);
                // Lists grow by doubling, and are copied once.
                self.context.budget.charge_for::<(Str, Str)>(3)?;
                let strings = &mut self.context.memos.strings;
                list.add_string(strings.intern(&key), strings.intern(&value));
            }
            Token::Word(b"section" | b"partition" | b"gc") => drop(self.lexer.expect_string()?),
            Token::Word(b"vscale_range") => self.outline.vscale_ranges.push(self.lexer.position()),
            Token::Word(word) => keyword(word)
                .into_iter()
                .for_each(|it| list.add_keyword(it)),
            _ => {}
        }
        Ok(())
    }

    /// Skips a type and enough of a constant that no brace or string of theirs is left.
    fn skip_constant(&mut self) -> Result<()> {
        self.lexer.next_whole()?;
        loop {
            match self.lexer.next_whole()? {
                Token::Mark(b'*' | b'(') | Token::Word(b"addrspace" | b"c") => {}
                _ => return Ok(()),
            }
        }
    }

    fn number(&self, digits: &[u8]) -> Result<u64> {
        Ok(decimal(digits).ok_or_else(|| self.lexer.expected("a number after '#'"))?)
    }
}

/// Takes the variants that a call lists, if `string` is the key of that attribute.
fn call_attribute(lexer: &mut Lexer, string: &[u8], names: &mut VectorNames) -> Lexed<()> {
    if string == VARIANTS_KEY && lexer.eat(b'=')? && lexer.peek()? == Some(b'"') {
        names.offer_attribute(string, &lexer.expect_string()?);
    }
    Ok(())
}
