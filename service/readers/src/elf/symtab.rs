//! ELF symbol tables.

use foldhash::HashMap;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};
use subtarget_rules::summary::{ElfKind, Str, SymbolKind, SymbolTable};

use super::{File, damaged};
use crate::budget::Budget;
use crate::bytes::Bytes;
use crate::error::Result;
use crate::vector_names::{VectorNames, is_vector_name};
use crate::versioned_name::without_default_version;

struct Table<'a, H: FileHeader> {
    symbols: &'a [H::Sym],
    /// Local symbols come first.
    first_global: usize,
    names: Names<'a>,
}

#[derive(Clone, Copy)]
struct Names<'a>(&'a [u8]);

impl<'a> Names<'a> {
    /// The table from `offset` on, which is enough to test how a name begins.
    fn from(self, offset: u32) -> &'a [u8] {
        self.0.get(offset as usize..).unwrap_or_default()
    }

    fn get(self, offset: u32, budget: &Budget) -> Result<&'a [u8]> {
        let name = Bytes::new(self.from(offset), Endianness::Little).c_string();
        let name = name.ok_or_else(|| damaged("string table"))?;
        budget.charge(name.len())?;
        Ok(name)
    }
}

/// The versions of a shared library's symbols.
#[derive(Default)]
struct Versions<'a> {
    by_symbol: &'a [elf::Versym<Endianness>],
    names: HashMap<u16, &'a [u8]>,
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    /// Whether GCC wrote only its own intermediate code, which a common symbol announces.
    pub(super) fn is_slim_gcc_lto(&self) -> Result<bool> {
        let table = self.table(elf::SHT_SYMTAB)?;
        let mut globals = table.symbols.iter().skip(table.first_global);
        Ok(globals.any(|symbol| {
            let name = || table.names.from(symbol.st_name(self.endian));
            symbol.is_common(self.endian) && name().starts_with(b"__gnu_lto_slim\0")
        }))
    }

    pub(super) fn linked_symbols(&self, kind: ElfKind, budget: &Budget) -> Result<SymbolTable> {
        let (table, versions) = if kind == ElfKind::Shared {
            let table = self.table(elf::SHT_DYNSYM)?;
            let versions = self.versions(table.names, budget)?;
            (table, versions)
        } else {
            (self.table(elf::SHT_SYMTAB)?, Versions::default())
        };
        let globals = table.symbols.iter().enumerate().skip(table.first_global);
        let mut linked = SymbolTable::default();
        linked.reserve(globals.len(), table.names.0.len().min(globals.len() * 32));
        for (index, symbol) in globals.filter(|(_, symbol)| !symbol.is_local()) {
            let name = table.names.get(symbol.st_name(self.endian), budget)?;
            let kind = self.kind_of(symbol);
            match versions.explicit(index, symbol.is_undefined(self.endian), self.endian) {
                Some(version) => {
                    budget.charge(version.len())?;
                    linked.push(
                        &String::from_utf8_lossy(&[name, b"@", version].concat()),
                        kind,
                    );
                }
                None => linked.push(
                    &String::from_utf8_lossy(without_default_version(name)),
                    kind,
                ),
            }
        }
        Ok(linked)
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

    fn kind_of(&self, symbol: &H::Sym) -> SymbolKind {
        match (symbol.st_shndx(self.endian), symbol.is_weak()) {
            (elf::SHN_UNDEF, false) => SymbolKind::Undefined,
            (elf::SHN_UNDEF, true) => SymbolKind::WeakUndefined,
            (elf::SHN_COMMON, _) => SymbolKind::Common,
            (_, false) => SymbolKind::Defined,
            (_, true) => SymbolKind::WeakDefined,
        }
    }

    fn section_of_type(&self, kind: elf::SectionType) -> Option<&'a H::SectionHeader> {
        let mut sections = self.real_sections();
        sections.find(|section| section.sh_type(self.endian) == kind)
    }

    /// The symbol table of that type; empty where there is none.
    fn table(&self, kind: elf::SectionType) -> Result<Table<'a, H>> {
        let Some(section) = self.section_of_type(kind) else {
            return Ok(Table {
                symbols: &[],
                first_global: 0,
                names: Names(&[]),
            });
        };
        let symbols = section.data_as_array(self.endian, self.bytes);
        Ok(Table {
            symbols: symbols.map_err(|_| damaged("symbol table"))?,
            first_global: section.sh_info(self.endian) as usize,
            names: Names(self.data_at(section.sh_link(self.endian))?),
        })
    }

    // `object` has a version table too, but its time is not bounded by the file's size.
    fn versions(&self, strings: Names<'a>, budget: &Budget) -> Result<Versions<'a>> {
        let (endian, bytes) = (self.endian, self.bytes);
        let flaw = |_| damaged("version table");
        let mut versions = Versions::default();
        let mut add = |index: u16, name: u32| -> Result<()> {
            budget.charge_for::<elf::Vernaux<Endianness>>(1)?;
            versions.names.insert(index, strings.get(name, budget)?);
            Ok(())
        };
        if let Some(section) = self.section_of_type(elf::SHT_GNU_VERDEF)
            && let Some((definitions, _)) = section.gnu_verdef(endian, bytes).map_err(flaw)?
        {
            for definition in definitions {
                let (definition, mut names) = definition.map_err(flaw)?;
                if let Some(name) = names.next().map_err(flaw)? {
                    add(definition.vd_ndx.get(endian).0, name.vda_name.get(endian))?;
                }
            }
        }
        if let Some(section) = self.section_of_type(elf::SHT_GNU_VERNEED)
            && let Some((libraries, _)) = section.gnu_verneed(endian, bytes).map_err(flaw)?
        {
            for library in libraries {
                for need in library.map_err(flaw)?.1 {
                    let need = need.map_err(flaw)?;
                    let index = need.vna_other.get(endian).0 & !Versions::HIDDEN;
                    add(index, need.vna_name.get(endian))?;
                }
            }
        }
        if let Some(section) = self.section_of_type(elf::SHT_GNU_VERSYM) {
            versions.by_symbol = section.data_as_array(endian, bytes).map_err(flaw)?;
        }
        Ok(versions)
    }
}

impl<'a> Versions<'a> {
    const HIDDEN: u16 = 0x8000;
    /// Lower indices stand for local and for unversioned symbols.
    const FIRST_NAMED: u16 = 2;

    /// The version that is part of the symbol's name: any that it needs, or one that it defines
    /// besides the default.
    fn explicit(&self, symbol: usize, is_undefined: bool, endian: Endianness) -> Option<&'a [u8]> {
        let entry = self.by_symbol.get(symbol)?.0.get(endian).0;
        let index = entry & !Self::HIDDEN;
        let is_explicit = index >= Self::FIRST_NAMED && (is_undefined || entry != index);
        self.names.get(&index).copied().filter(|_| is_explicit)
    }
}
