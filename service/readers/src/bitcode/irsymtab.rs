//! The symbol table that LLVM prepares for linkers. Its names are mangled, and it includes the
//! symbols of module assembly.

use object::Endianness;
use subtarget_rules::summary::{SymbolKind, SymbolTable};

use super::container::Container;
use crate::budget::Budget;
use crate::bytes::Bytes;
use crate::error::Result;
use crate::ir::symbols::Naming;

/// Other versions may be laid out differently. LLVM 14 to 22 write this one.
const VERSION: u32 = 3;
const ENTRY_SIZE: usize = 24;

const UNDEFINED: u32 = 1 << 3;
const WEAK: u32 = 1 << 4;
const COMMON: u32 = 1 << 5;
const GLOBAL: u32 = 1 << 10;
const INTERNAL_TO_LLVM: u32 = 1 << 11;

/// The symbols of all the file's modules, or `None` if its table is absent or unusable.
pub(super) fn prepared(
    container: &Container,
    naming: Naming,
    budget: &Budget,
) -> Result<Option<SymbolTable>> {
    let (Some(entries), Some(last)) = (entries(container), container.modules.last()) else {
        return Ok(None);
    };
    let mut table = SymbolTable::default();
    table.reserve(entries.len(), last.names.bytes.len());
    for entry in entries {
        let Some((name, flags)) = decode(entry, last.names.bytes) else {
            return Ok(None);
        };
        if flags & (GLOBAL | INTERNAL_TO_LLVM) == GLOBAL {
            budget.charge(name.len())?;
            naming.add(&mut table, name, kind(flags));
        }
    }
    Ok(Some(table))
}

fn entries<'a>(container: &Container<'a>) -> Option<&'a [[u8; ENTRY_SIZE]]> {
    let table = container.symbol_table?;
    let mut header = Bytes::new(table, Endianness::Little);
    let version = header.u32()?;
    let mut range = || Some((header.size()?, header.size()?));
    let (_producer, (_, modules), _comdats) = (range()?, range()?, range()?);
    let (offset, count) = range()?;
    // Files that were joined keep tables that cover only some of their modules.
    if version != VERSION || modules != container.modules.len() {
        return None;
    }
    table.get(offset..)?.as_chunks().0.get(..count)
}

fn decode<'a>(entry: &[u8], names: &'a [u8]) -> Option<(&'a [u8], u32)> {
    let mut entry = Bytes::new(entry, Endianness::Little);
    let name = names.get(entry.size()?..)?.get(..entry.size()?)?;
    let _ir_name_and_comdat = entry.take(12)?;
    Some((name, entry.u32()?))
}

fn kind(flags: u32) -> SymbolKind {
    match (flags & UNDEFINED != 0, flags & WEAK != 0) {
        (true, false) => SymbolKind::Undefined,
        (true, true) => SymbolKind::WeakUndefined,
        _ if flags & COMMON != 0 => SymbolKind::Common,
        (false, false) => SymbolKind::Defined,
        (false, true) => SymbolKind::WeakDefined,
    }
}
