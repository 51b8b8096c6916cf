//! The symbols that module assembly declares.
//!
//! Only labels and directives are read. Names that instructions use, and what macros expand to,
//! would take an assembler; bitcode from clang lists them in its symbol table.

use foldhash::HashMap;
use subtarget_rules::summary::SymbolKind;

#[derive(Clone, Copy, Default)]
struct State {
    is_defined: bool,
    is_global: bool,
    is_weak: bool,
}

#[derive(Default)]
struct Seen<'a> {
    positions: HashMap<&'a [u8], usize>,
    symbols: Vec<(&'a [u8], State)>,
}

/// The global symbols, in order of first mention.
pub(super) fn symbols(assembly: &[u8]) -> impl Iterator<Item = (&[u8], SymbolKind)> {
    let mut seen = Seen::default();
    for line in assembly.split(|&byte| byte == b'\n') {
        let statements = line.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
        let is_code = |text: &&[u8]| !text.starts_with(b"#") && !text.starts_with(b"//");
        statements
            .take_while(is_code)
            .for_each(|text| seen.statement(text));
    }
    seen.symbols.into_iter().filter_map(|(name, state)| {
        let kind = match (state.is_defined, state.is_weak) {
            (true, true) => SymbolKind::WeakDefined,
            (false, true) => SymbolKind::WeakUndefined,
            _ if !state.is_global => return None,
            (true, false) => SymbolKind::Defined,
            (false, false) => SymbolKind::Undefined,
        };
        Some((name, kind))
    })
}

impl<'a> Seen<'a> {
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
        let operands = operands.split(|&byte| byte == b',');
        let names = operands.filter_map(|operand| Some(leading_name(operand)?.0));
        match directive {
            b".globl" | b".global" => names.for_each(|name| self.state(name).is_global = true),
            b".weak" => names.for_each(|name| self.state(name).is_weak = true),
            b".set" | b".equ" | b".equiv" | b".comm" => {
                names
                    .take(1)
                    .for_each(|name| self.state(name).is_defined = true);
            }
            _ => {}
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
