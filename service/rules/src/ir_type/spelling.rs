//! Writes types as LLVM prints them.

use std::fmt::{self, Write};

use super::{Type, TypeId, Types};

/// Deeper than any parsed type. It stops the cycles that a table from bitcode may hold.
const MAX_DEPTH: usize = 1024;

impl Types {
    /// A type as LLVM prints it. Past about `max_length` bytes, it ends in `…`.
    pub fn spell(&self, id: TypeId, max_length: usize) -> String {
        let mut spelling = String::new();
        self.spell_into(id, max_length, &mut spelling);
        spelling
    }

    /// Appends to `out`, all of which counts towards `max_length`.
    pub(crate) fn spell_into(&self, id: TypeId, max_length: usize, out: &mut String) {
        let mut speller = Speller {
            types: self,
            max_length,
            out,
        };
        if speller.any_type(id, 0).is_err() {
            out.push('…');
        }
    }
}

/// Its methods fail where the spelling is cut short.
struct Speller<'a> {
    types: &'a Types,
    max_length: usize,
    out: &'a mut String,
}

impl Speller<'_> {
    fn any_type(&mut self, id: TypeId, depth: usize) -> fmt::Result {
        if depth > MAX_DEPTH || self.out.len() > self.max_length {
            return Err(fmt::Error);
        }
        let depth = depth + 1;
        match self.types.get(id).ok_or(fmt::Error)? {
            Type::Void => self.out.write_str("void"),
            Type::Integer { bits } => write!(self.out, "i{bits}"),
            Type::Float(float) => self.out.write_str(float.name()),
            Type::Pointer { address_space: 0 } => self.out.write_str("ptr"),
            Type::Pointer { address_space } => write!(self.out, "ptr addrspace({address_space})"),
            Type::Vector {
                lanes,
                scalable,
                element,
            } => {
                let vscale = if *scalable { "vscale x " } else { "" };
                write!(self.out, "<{vscale}{lanes} x ")?;
                self.any_type(*element, depth)?;
                self.out.write_char('>')
            }
            Type::Array { length, element } => {
                write!(self.out, "[{length} x ")?;
                self.any_type(*element, depth)?;
                self.out.write_char(']')
            }
            Type::Struct { packed, fields } => self.structure(*packed, fields, depth),
            Type::Named { name, .. } => self.name(name),
            Type::Function {
                result,
                parameters,
                variadic,
            } => {
                self.any_type(*result, depth)?;
                self.list(" (", parameters, depth)?;
                self.out.write_str(match (variadic, parameters.is_empty()) {
                    (false, _) => ")",
                    (true, true) => "...)",
                    (true, false) => ", ...)",
                })
            }
            Type::Other(spelling) => self.cut(spelling),
        }
    }

    fn structure(&mut self, packed: bool, fields: &[TypeId], depth: usize) -> fmt::Result {
        let (open, close) = match (packed, fields.is_empty()) {
            (false, false) => ("{ ", " }"),
            (false, true) => ("{", "}"),
            (true, false) => ("<{ ", " }>"),
            (true, true) => ("<{", "}>"),
        };
        self.list(open, fields, depth)?;
        self.out.write_str(close)
    }

    fn list(&mut self, open: &str, members: &[TypeId], depth: usize) -> fmt::Result {
        self.out.push_str(open);
        for (index, member) in members.iter().enumerate() {
            if index > 0 {
                self.out.push_str(", ");
            }
            self.any_type(*member, depth)?;
        }
        Ok(())
    }

    fn name(&mut self, name: &str) -> fmt::Result {
        let bytes = name.as_bytes();
        let is_bare = match bytes {
            [] => false,
            // Bare digits are read as a number, which has 32 bits and no leading zeros.
            [b'0', _, ..] => false,
            [b'0'..=b'9', ..] => name.parse::<u32>().is_ok(),
            _ => bytes.iter().all(is_in_name),
        };
        let mut spelling = String::from("%");
        if is_bare {
            spelling.push_str(name);
        } else {
            quote(bytes, &mut spelling);
        }
        self.cut(&spelling)
    }

    fn cut(&mut self, text: &str) -> fmt::Result {
        let room = text.floor_char_boundary(self.max_length.saturating_sub(self.out.len()));
        self.out.push_str(&text[..room]);
        if room < text.len() {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

pub(super) fn quote(text: &[u8], out: &mut String) {
    out.push('"');
    for &byte in text {
        match byte {
            b'\\' => out.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => out.push(char::from(byte)),
            _ => out.push_str(&format!("\\{byte:02X}")),
        }
    }
    out.push('"');
}

/// Whether a name with this byte can do without quotes.
fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-$.".contains(byte)
}
