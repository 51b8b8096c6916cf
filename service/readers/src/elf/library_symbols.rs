//! The symbols of a shared library, with their versions.

use foldhash::HashMap;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, Pod, elf};
use subtarget_rules::summary::{Dynamic, Gap, Str, SymbolType};

use super::dynamic::DynamicTables;
use super::{File, damaged};
use crate::budget::Budget;
use crate::error::Result;
use crate::symbols_builder::{SymbolsBuilder, distinct_text};

/// This bit of a symbol's version index marks a version other than the default.
const HIDDEN: u16 = 0x8000;
/// Lower indices stand for local and for unversioned symbols.
const FIRST_NAMED: u16 = 2;

#[derive(Clone, Copy)]
struct Version<'a> {
    name: &'a [u8],
    /// Its position among the versions that the library defines, if it is one of those.
    position: Option<u16>,
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    pub(super) fn library_symbols(&self, budget: &Budget) -> Result<SymbolsBuilder> {
        let mut builder = SymbolsBuilder::default();
        let is_sectionless = self.sections.is_empty();
        if is_sectionless {
            let budget = &Budget::for_part(self.bytes.len());
            let tables = self.tables_from_segments();
            if (tables.and_then(|tables| self.add_dynamic(&tables, &mut builder, budget))).is_err()
            {
                builder.note(Gap::Damaged);
            }
            if let elf::EM_RISCV | elf::EM_ARM = self.header.e_machine(self.endian) {
                builder.note(Gap::BuildAttributes);
            }
        } else {
            self.add_dynamic(&self.tables_from_sections()?, &mut builder, budget)?;
        }
        let dynamic = self.dynamic().inspect_err(|_| builder.note(Gap::Damaged));
        let dynamic = dynamic.unwrap_or_default();
        let text = |bytes| Str::from(distinct_text(bytes));
        builder.symbols.dynamic = Some(Box::new(Dynamic {
            soname: dynamic.soname.map(text),
            needed: dynamic.needed.into_iter().map(text).collect(),
            rpath: dynamic.rpath.map(text),
            runpath: dynamic.runpath.map(text),
            is_executable: dynamic.is_executable,
            is_sectionless,
        }));
        Ok(builder)
    }

    fn add_dynamic(
        &self,
        tables: &DynamicTables<'a, H>,
        builder: &mut SymbolsBuilder,
        budget: &Budget,
    ) -> Result<()> {
        let (table, endian) = (&tables.table, self.endian);
        let versions = self.versions(tables, builder, budget)?;
        let count = table.symbols.len();
        (builder.symbols.table).reserve(count, table.names.0.len());
        for (index, entry) in table.globals() {
            let name = table.names.get(entry.st_name(endian), budget)?;
            let mut symbol = self.describe(entry);
            let section = self.sections.get(usize::from(entry.st_shndx(endian).0));
            if matches!(symbol.symbol_type, SymbolType::Data | SymbolType::Unknown)
                && entry.st_size(endian).into() > 0
                && section.is_some_and(|it| it.sh_type(endian) == elf::SHT_NOBITS)
            {
                symbol.symbol_type = SymbolType::ZeroFilled;
            }
            let index = (tables.versions.get(index)).map_or(0, |it| it.0.get(endian).0);
            match versions.get(&(index & !HIDDEN)) {
                Some(version) if entry.is_undefined(endian) || index & HIDDEN != 0 => {
                    budget.charge(version.name.len())?;
                    builder.push(&[name, b"@", version.name].concat(), symbol);
                }
                version => builder.push_default(name, symbol, version.and_then(|it| it.position)),
            }
        }
        Ok(())
    }

    // `object` has a version table too, but its time is not bounded by the file's size.
    fn versions(
        &self,
        tables: &DynamicTables<'a, H>,
        builder: &mut SymbolsBuilder,
        budget: &Budget,
    ) -> Result<HashMap<u16, Version<'a>>> {
        let (endian, names) = (self.endian, tables.table.names);
        let mut versions = HashMap::default();
        let mut chain = Chain(tables.definitions);
        while let Some((definition, rest)) = chain.entry::<elf::Verdef<_>>(budget)? {
            let (index, first) = (
                definition.vd_ndx.get(endian).0,
                definition.vd_aux.get(endian),
            );
            if index >= FIRST_NAMED
                && let Some((own, _)) = rest.after(first)?.entry::<elf::Verdaux<_>>(budget)?
            {
                let name = names.get(own.vda_name.get(endian), budget)?;
                let position = builder.version(name);
                versions.insert(index, Version { name, position });
            }
            chain = rest.after(definition.vd_next.get(endian))?;
        }
        let mut chain = Chain(tables.needs);
        while let Some((library, rest)) = chain.entry::<elf::Verneed<_>>(budget)? {
            let mut needs = rest.after(library.vn_aux.get(endian))?;
            while let Some((need, rest)) = needs.entry::<elf::Vernaux<_>>(budget)? {
                let (name, position) = (names.get(need.vna_name.get(endian), budget)?, None);
                if let index @ FIRST_NAMED.. = need.vna_other.get(endian).0 & !HIDDEN {
                    versions.insert(index, Version { name, position });
                }
                needs = rest.after(need.vna_next.get(endian))?;
            }
            chain = rest.after(library.vn_next.get(endian))?;
        }
        Ok(versions)
    }
}

/// Entries that each give the distance to the next. The chain is empty once it has ended.
#[derive(Clone, Copy)]
struct Chain<'a>(&'a [u8]);

impl<'a> Chain<'a> {
    /// The entry at the front, and the place from which its distances count.
    fn entry<T: Pod>(self, budget: &Budget) -> Result<Option<(&'a T, Self)>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        budget.charge_for::<T>(1)?;
        let entry = object::pod::from_bytes(self.0).map_err(|()| damaged("version table"))?;
        Ok(Some((entry.0, self)))
    }

    fn after(self, distance: u32) -> Result<Self> {
        match self.0.get(distance as usize..) {
            _ if distance == 0 => Ok(Self(&[])),
            Some(rest) => Ok(Self(rest)),
            None => Err(damaged("version table")),
        }
    }
}
