//! The symbol table that LLVM prepares for linkers. Its names are mangled, and it includes the
//! symbols of module assembly.

use object::Endianness;
use subtarget_rules::summary::{Symbol, SymbolKind, SymbolType, Visibility};

use super::container::Container;
use crate::budget::Budget;
use crate::bytes::Bytes;
use crate::error::Result;
use crate::ir::symbols::Naming;
use crate::symbols_builder::SymbolsBuilder;

/// Other versions may be laid out differently. LLVM 14 to 22 write this one.
const VERSION: u32 = 3;

const UNDEFINED: u32 = 1 << 3;
const WEAK: u32 = 1 << 4;
const COMMON: u32 = 1 << 5;
const THREAD_LOCAL: u32 = 1 << 8;
const GLOBAL: u32 = 1 << 10;
const INTERNAL_TO_LLVM: u32 = 1 << 11;

/// Every copy of a group with this selection kind is kept.
const NO_DEDUPLICATION: u32 = 3;

pub(super) struct PreparedTable<'a> {
    symbols: &'a [[u8; 24]],
    comdats: &'a [[u8; 12]],
    names: &'a [u8],
    pub(super) triple: &'a [u8],
}

impl<'a> PreparedTable<'a> {
    /// Gives `None` if the file's table is absent or unusable.
    pub(super) fn of(container: &Container<'a>) -> Option<Self> {
        let (table, names) = (
            container.symbol_table?,
            container.modules.last()?.names.bytes,
        );
        let mut header = Bytes::new(table, Endianness::Little);
        let version = header.u32()?;
        let mut range = || Some((header.size()?, header.size()?));
        let (_producer, (_, modules), comdats) = (range()?, range()?, range()?);
        let (symbols, _uncommon) = (range()?, range()?);
        // Files that were joined keep tables that cover only some of their modules.
        if version != VERSION || modules != container.modules.len() {
            return None;
        }
        Some(Self {
            symbols: table.get(symbols.0..)?.as_chunks().0.get(..symbols.1)?,
            comdats: table.get(comdats.0..)?.as_chunks().0.get(..comdats.1)?,
            triple: string(&mut header, names)?,
            names,
        })
    }

    /// The symbols of all the file's modules, or `None` if an entry is damaged.
    pub(super) fn read(&self, naming: Naming, budget: &Budget) -> Result<Option<SymbolsBuilder>> {
        let mut builder = SymbolsBuilder::default();
        (builder.symbols.table).reserve(self.symbols.len(), self.names.len());
        for entry in self.symbols {
            let Some((name, comdat, flags)) = self.decode(entry) else {
                return Ok(None);
            };
            if flags & (GLOBAL | INTERNAL_TO_LLVM) == GLOBAL {
                let signature = self.signature(comdat).filter(|_| flags & UNDEFINED == 0);
                budget.charge(name.len().max(signature.map_or(0, <[u8]>::len)))?;
                let comdat = signature.map(|signature| builder.comdat(signature, name));
                let symbol = describe(flags);
                naming.add(&mut builder, name, Symbol { comdat, ..symbol });
            }
        }
        Ok(Some(builder))
    }

    fn decode(&self, entry: &[u8]) -> Option<(&'a [u8], usize, u32)> {
        let mut entry = Bytes::new(entry, Endianness::Little);
        let (name, _ir_name) = (string(&mut entry, self.names)?, entry.take(8)?);
        Some((name, entry.size()?, entry.u32()?))
    }

    fn signature(&self, comdat: usize) -> Option<&'a [u8]> {
        let mut entry = Bytes::new(self.comdats.get(comdat)?, Endianness::Little);
        string(&mut entry, self.names).filter(|_| entry.u32() != Some(NO_DEDUPLICATION))
    }
}

/// Takes an offset and a size, and gives that part of `names`.
fn string<'a>(fields: &mut Bytes, names: &'a [u8]) -> Option<&'a [u8]> {
    names.get(fields.size()?..)?.get(..fields.size()?)
}

pub(super) fn visibility(code: u64) -> Visibility {
    match code {
        1 => Visibility::Hidden,
        2 => Visibility::Protected,
        _ => Visibility::Default,
    }
}

fn describe(flags: u32) -> Symbol {
    let kind = match (flags & UNDEFINED != 0, flags & WEAK != 0) {
        (true, false) => SymbolKind::Undefined,
        (true, true) => SymbolKind::WeakUndefined,
        _ if flags & COMMON != 0 => SymbolKind::Common,
        (false, false) => SymbolKind::Defined,
        (false, true) => SymbolKind::WeakDefined,
    };
    Symbol {
        visibility: visibility((flags & 3).into()),
        symbol_type: match flags & THREAD_LOCAL {
            0 => SymbolType::Unknown,
            _ => SymbolType::ThreadLocal,
        },
        ..kind.into()
    }
}
