//! Puts a module's [`Symbols`] together, whatever its format.

use std::borrow::Cow;
use std::fmt::Write;

use foldhash::HashMap;
use subtarget_rules::summary::{Comdat, Gap, Symbol, Symbols};

#[derive(Default)]
pub(crate) struct SymbolsBuilder {
    pub(crate) symbols: Symbols,
    versions: HashMap<Box<[u8]>, u16>,
    comdats: HashMap<Box<[u8]>, Comdat>,
}

impl SymbolsBuilder {
    /// Adds a symbol of an object, where `name@@version` stands for the default version.
    #[inline]
    pub(crate) fn push_versioned(&mut self, name: &[u8], symbol: Symbol) {
        if let Some(at) = memchr::memchr(b'@', name)
            && let Some(version) = name[at..].strip_prefix(b"@@")
        {
            let version = self.version(version);
            return self.push_default(&name[..at], symbol, version);
        }
        self.push(name, symbol);
    }

    /// Adds a symbol with the default version that [`Self::version`] gave.
    pub(crate) fn push_default(&mut self, name: &[u8], symbol: Symbol, version: Option<u16>) {
        self.push(name, symbol);
        if let Some(version) = version {
            self.symbols.set_default_version(version);
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, name: &[u8], symbol: Symbol) {
        self.symbols.table.push(&distinct_text(name), symbol);
    }

    /// The position of a version that the module defines. ELF can number no more than fit.
    pub(crate) fn version(&mut self, name: &[u8]) -> Option<u16> {
        if let Some(&known) = self.versions.get(name) {
            return Some(known);
        }
        let position = self.symbols.versions.len().try_into().ok()?;
        self.symbols.versions.push(distinct_text(name).into());
        self.versions.insert(name.into(), position);
        Some(position)
    }

    /// The group `signature`, which holds the symbol `name` that is pushed next.
    pub(crate) fn comdat(&mut self, signature: &[u8], name: &[u8]) -> Comdat {
        let comdats = &mut self.symbols.comdats;
        // Most groups hold only their namesake, and need no look-up. Any other symbol of such a
        // group gives it a second position, with the same signature.
        if signature == name {
            return comdats.push_symbol(self.symbols.table.len() as u32);
        }
        let position = self.comdats.entry(signature.into());
        *position.or_insert_with(|| comdats.push(&distinct_text(signature)))
    }

    pub(crate) fn note(&mut self, gap: Gap) {
        if !self.symbols.gaps.contains(&gap) {
            self.symbols.gaps.push(gap);
        }
    }
}

/// A name as text. Names that differ only in bytes that are not UTF-8 stay different.
#[inline]
pub(crate) fn distinct_text(name: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(name) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            write!(text, "\u{fffd}{byte:02x}").expect("a string takes any text");
        }
    }
    text.into()
}
