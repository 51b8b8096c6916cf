//! ELF symbol tables.

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};
use subtarget_rules::summary::{Str, Symbol, SymbolKind, SymbolType, Visibility};

use super::{File, damaged};
use crate::budget::Budget;
use crate::bytes::Bytes;
use crate::error::Result;
use crate::vector_names::{VectorNames, is_vector_name};

pub(super) struct Table<'a, H: FileHeader> {
    pub(super) symbols: &'a [H::Sym],
    /// Local symbols come first.
    pub(super) first_global: usize,
    pub(super) names: Names<'a>,
    /// The sections of symbols whose `st_shndx` is `SHN_XINDEX`.
    pub(super) large_indices: &'a [object::U32<Endianness>],
}

/// A string table.
#[derive(Clone, Copy, Default)]
pub(super) struct Names<'a>(pub(super) &'a [u8]);

impl<'a> Names<'a> {
    /// The table from `offset` on, which is enough to test how a name begins.
    pub(super) fn from(self, offset: u32) -> &'a [u8] {
        self.0.get(offset as usize..).unwrap_or_default()
    }

    pub(super) fn get(self, offset: u32, budget: &Budget) -> Result<&'a [u8]> {
        let name = Bytes::new(self.from(offset), Endianness::Little).c_string();
        let name = name.ok_or_else(|| damaged("string table"))?;
        budget.charge(name.len())?;
        Ok(name)
    }
}

impl<'a, H: FileHeader<Endian = Endianness>> Table<'a, H> {
    pub(super) fn new(symbols: &'a [H::Sym], first_global: usize, names: Names<'a>) -> Self {
        Self {
            symbols,
            first_global,
            names,
            large_indices: &[],
        }
    }

    /// The symbols that a linker resolves by name, with their indices.
    pub(super) fn globals(&self) -> impl Iterator<Item = (usize, &'a H::Sym)> + use<'a, H> {
        let numbered = self.symbols.iter().enumerate().skip(self.first_global);
        numbered.filter(|(_, symbol)| !symbol.is_local())
    }

    /// For each index, the symbol's position among [`Self::globals`].
    pub(super) fn positions(&self) -> Vec<Option<u32>> {
        let mut positions = vec![None; self.symbols.len()];
        for (position, (index, _)) in (0..).zip(self.globals()) {
            positions[index] = Some(position);
        }
        positions
    }

    /// The index of the section that defines the symbol at `index`.
    pub(super) fn section_of(&self, index: usize, endian: Endianness) -> Option<usize> {
        match self.symbols.get(index)?.st_shndx(endian) {
            elf::SHN_XINDEX => Some(self.large_indices.get(index)?.get(endian) as usize),
            elf::SymbolSection(section @ 1..0xff00) => Some(section.into()),
            _ => None,
        }
    }
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    /// Whether GCC wrote only its own intermediate code, which a common symbol announces.
    pub(super) fn is_slim_gcc_lto(&self) -> Result<bool> {
        let table = self.table(elf::SHT_SYMTAB)?;
        Ok(table.globals().any(|(_, symbol)| {
            let name = || table.names.from(symbol.st_name(self.endian));
            symbol.is_common(self.endian) && name().starts_with(b"__gnu_lto_slim\0")
        }))
    }

    pub(super) fn vector_names(&self, budget: &Budget) -> Result<Vec<Str>> {
        let mut found = VectorNames::default();
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let table = self.table(kind)?;
            let offsets = table.symbols.iter().map(|entry| entry.st_name(self.endian));
            for offset in offsets.filter(|&offset| is_vector_name(table.names.from(offset))) {
                let name = table.names.get(offset, budget)?;
                found.offer(&name[..memchr::memchr(b'@', name).unwrap_or(name.len())]);
            }
        }
        Ok(found.into_sorted())
    }

    /// What a symbol's own entry says.
    pub(super) fn describe(&self, symbol: &H::Sym) -> Symbol {
        const X86_64_LARGE_COMMON: elf::SymbolSection = elf::SymbolSection(0xff02);
        let is_x86_64 = || self.header.e_machine(self.endian) == elf::EM_X86_64;
        let kind = match (symbol.st_shndx(self.endian), symbol.is_weak()) {
            (elf::SHN_UNDEF, false) => SymbolKind::Undefined,
            (elf::SHN_UNDEF, true) => SymbolKind::WeakUndefined,
            (elf::SHN_COMMON, _) => SymbolKind::Common,
            (X86_64_LARGE_COMMON, _) if is_x86_64() => SymbolKind::Common,
            (_, false) => SymbolKind::Defined,
            (_, true) => SymbolKind::WeakDefined,
        };
        Symbol {
            visibility: match symbol.st_visibility() {
                elf::STV_DEFAULT => Visibility::Default,
                elf::STV_PROTECTED => Visibility::Protected,
                _ => Visibility::Hidden,
            },
            symbol_type: match symbol.st_type() {
                elf::STT_OBJECT | elf::STT_COMMON => SymbolType::Data,
                elf::STT_FUNC | elf::STT_GNU_IFUNC => SymbolType::Function,
                elf::STT_TLS => SymbolType::ThreadLocal,
                _ => SymbolType::Unknown,
            },
            ..kind.into()
        }
    }

    /// The symbol table of that type; empty where there is none.
    pub(super) fn table(&self, kind: elf::SectionType) -> Result<Table<'a, H>> {
        let Some(section) = self.section_of_type(kind) else {
            return Ok(Table::new(&[], 0, Names::default()));
        };
        let symbols = section.data_as_array(self.endian, self.bytes);
        Ok(Table::new(
            symbols.map_err(|_| damaged("symbol table"))?,
            section.sh_info(self.endian) as usize,
            Names(self.data_at(section.sh_link(self.endian))?),
        ))
    }

    /// `.symtab`, able to say which section defines a symbol.
    pub(super) fn object_table(&self) -> Result<Table<'a, H>> {
        let mut table = self.table(elf::SHT_SYMTAB)?;
        if let Some(section) = self.section_of_type(elf::SHT_SYMTAB_SHNDX) {
            let indices = section.data_as_array(self.endian, self.bytes);
            table.large_indices = indices.unwrap_or_default();
        }
        Ok(table)
    }
}
