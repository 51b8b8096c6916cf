//! The symbols that module assembly declares.
//!
//! Only labels and directives are read. Names that instructions use, and what macros expand to,
//! would take an assembler; bitcode from clang lists them in its symbol table.

use foldhash::HashMap;
use subtarget_rules::summary::{Symbol, SymbolKind, Visibility};

#[derive(Clone, Copy, Default)]
struct State {
    is_defined: bool,
    is_global: bool,
    is_weak: bool,
    visibility: Option<Visibility>,
}

#[derive(Default)]
pub(super) struct Assembly<'a> {
    positions: HashMap<&'a [u8], usize>,
    symbols: Vec<(&'a [u8], State)>,
    /// The two names of each `.symver`.
    pub(super) version_aliases: Vec<(&'a [u8], &'a [u8])>,
    /// Some statement may use or define names, and was not understood.
    pub(super) has_unread: bool,
}

impl<'a> Assembly<'a> {
    pub(super) fn read(text: &'a [u8]) -> Self {
        let mut assembly = Self::default();
        for line in text.split(|&byte| byte == b'\n') {
            let statements = line.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
            let is_code = |text: &&[u8]| !text.starts_with(b"#") && !text.starts_with(b"//");
            (statements.take_while(is_code)).for_each(|text| assembly.statement(text));
        }
        assembly
    }

    /// The global symbols, in order of first mention.
    pub(super) fn symbols(&self) -> impl Iterator<Item = (&'a [u8], Symbol)> {
        self.symbols.iter().filter_map(|&(name, state)| {
            let kind = match (state.is_defined, state.is_weak) {
                (true, true) => SymbolKind::WeakDefined,
                (false, true) => SymbolKind::WeakUndefined,
                _ if !state.is_global => return None,
                (true, false) => SymbolKind::Defined,
                (false, false) => SymbolKind::Undefined,
            };
            let visibility = state.visibility.unwrap_or(Visibility::Default);
            Some((
                name,
                Symbol {
                    visibility,
                    ..kind.into()
                },
            ))
        })
    }

    fn state(&mut self, name: &'a [u8]) -> &mut State {
        let position = *self.positions.entry(name).or_insert_with(|| {
            self.symbols.push((name, State::default()));
            self.symbols.len() - 1
        });
        &mut self.symbols[position].1
    }

    fn statement(&mut self, mut text: &'a [u8]) {
        while let Some((first, rest)) = leading_name(text) {
            let [b':' | b'=', rest @ ..] = rest else {
                return self.directive(first, rest);
            };
            self.state(first).is_defined = true;
            text = rest;
        }
    }

    fn directive(&mut self, directive: &[u8], operands: &'a [u8]) {
        let mut operands = operands.split(|&byte| byte == b',');
        let mut names = operands
            .clone()
            .filter_map(|operand| Some(leading_name(operand)?.0));
        match directive {
            b".globl" | b".global" => names.for_each(|name| self.state(name).is_global = true),
            b".weak" => names.for_each(|name| self.state(name).is_weak = true),
            b".set" | b".equ" | b".equiv" | b".comm" => {
                names
                    .take(1)
                    .for_each(|name| self.state(name).is_defined = true);
            }
            b".hidden" | b".internal" => {
                names.for_each(|name| self.state(name).visibility = Some(Visibility::Hidden));
            }
            b".protected" => {
                names.for_each(|name| self.state(name).visibility = Some(Visibility::Protected));
            }
            b".symver" => {
                let alias = operands.nth(1).map(<[u8]>::trim_ascii);
                self.version_aliases.extend(names.next().zip(alias));
            }
            b".type" | b".size" | b".section" | b".pushsection" | b".popsection" | b".previous"
            | b".text" | b".data" | b".align" | b".p2align" | b".balign" | b".ascii"
            | b".asciz" | b".string" | b".byte" | b".ident" | b".incbin" => {}
            _ => self.has_unread = true,
        }
    }
}

/// The name, plain or quoted, at the front of `text`, and what follows it and any spaces.
fn leading_name(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (name, rest) = match text.trim_ascii_start() {
        [b'"', quoted @ ..] => {
            let (name, rest) = quoted.split_at(memchr::memchr(b'"', quoted)?);
            (name, &rest[1..])
        }
        text => {
            let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
            text.split_at(text.iter().take_while(is_in_name).count())
        }
    };
    (!name.is_empty()).then(|| (name, rest.trim_ascii_start()))
}
