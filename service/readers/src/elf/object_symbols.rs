//! The symbols and COMDAT groups of a relocatable object.

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};
use subtarget_rules::summary::{Comdat, Comdats, Gap, Str};

use super::symtab::Table;
use super::{File, damaged};
use crate::budget::Budget;
use crate::error::Result;
use crate::symbols_builder::{SymbolsBuilder, distinct_text};

#[derive(Default)]
pub(super) struct Groups {
    /// For each section index, its group. It is empty if there are no groups.
    of_section: Vec<Option<Comdat>>,
    signatures: Vec<Signature>,
}

/// Each variant holds an index in the file.
enum Signature {
    Symbol(usize),
    /// A `.gnu.linkonce.*` section, the older form of a group, goes by its own name.
    Section(usize),
}

/// Whether linkers define `__start_NAME` and `__stop_NAME` for a section of this name.
pub(super) fn is_identifier(name: &[u8]) -> bool {
    !name.is_empty() && (name.iter()).all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl Groups {
    pub(super) fn of_section(&self, index: usize) -> Option<Comdat> {
        *self.of_section.get(index)?
    }
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    pub(super) fn object_symbols(&self, budget: &Budget) -> Result<SymbolsBuilder> {
        let (table, endian) = (self.object_table()?, self.endian);
        let mut builder = SymbolsBuilder::default();
        let own_budget = &Budget::for_part(self.bytes.len());
        let groups = self.groups(own_budget).and_then(|groups| {
            builder.symbols.comdats = self.comdats(&groups, &table, own_budget)?;
            Ok(groups)
        });
        let groups = groups.inspect_err(|_| builder.note(Gap::Damaged));
        let groups = groups.unwrap_or_default();
        match self.named_sections(own_budget) {
            Ok(names) => builder.symbols.named_sections = names,
            Err(_) => builder.note(Gap::Damaged),
        }
        // Names are most of what a large link holds in memory, so they get no room to spare.
        let name = |(_, entry): (_, &H::Sym)| table.names.get(entry.st_name(endian), budget);
        let names = table.globals().map(name).collect::<Result<Vec<_>>>()?;
        let name_bytes = names.iter().map(|name| name.len()).sum();
        builder.symbols.table.reserve(names.len(), name_bytes);
        for ((position, (index, entry)), name) in (0..).zip(table.globals()).zip(names) {
            let mut symbol = self.describe(entry);
            symbol.comdat = (table.section_of(index, endian)).and_then(|at| groups.of_section(at));
            if entry.is_absolute(endian) {
                let value = entry.st_value(endian).into();
                builder.symbols.absolutes.push((position, value));
            }
            builder.push_versioned(name, symbol);
        }
        Ok(builder)
    }

    fn named_sections(&self, budget: &Budget) -> Result<Vec<Str>> {
        let (names, mut found) = (self.section_names()?, Vec::new());
        for section in self
            .real_sections()
            .filter(|it| self.has(it, elf::SHF_ALLOC))
        {
            let offset = section.sh_name(self.endian);
            if !names.from(offset).starts_with(b".") {
                found.push(names.get(offset, budget)?);
            }
        }
        found.retain(|name| is_identifier(name));
        found.sort_unstable();
        found.dedup();
        Ok(found
            .into_iter()
            .map(|it| distinct_text(it).into())
            .collect())
    }

    pub(super) fn groups(&self, budget: &Budget) -> Result<Groups> {
        let (endian, names) = (self.endian, self.section_names()?);
        let mut groups = Groups::default();
        for (index, section) in self.sections.iter().enumerate().skip(1) {
            let position = Some(Comdat::at(groups.signatures.len()));
            let group = section.group(endian, self.bytes);
            let (signature, members) = match group.map_err(|_| damaged("section group"))? {
                Some((flags, members)) if flags.0 & elf::GRP_COMDAT.0 != 0 => {
                    (Signature::Symbol(section.sh_info(endian) as usize), members)
                }
                None if !self.has(section, elf::SHF_GROUP)
                    && (names.from(section.sh_name(endian))).starts_with(b".gnu.linkonce.") =>
                {
                    (Signature::Section(index), &[][..])
                }
                _ => continue,
            };
            budget.charge(size_of_val(members))?;
            groups.of_section.resize(self.sections.len(), None);
            let members = members.iter().map(|member| member.get(endian) as usize);
            for member in members.chain([index]) {
                let slot = groups.of_section.get_mut(member);
                *slot.ok_or_else(|| damaged("section group"))? = position;
            }
            groups.signatures.push(signature);
        }
        Ok(groups)
    }

    fn comdats(&self, groups: &Groups, table: &Table<'a, H>, budget: &Budget) -> Result<Comdats> {
        let mut comdats = Comdats::default();
        if groups.signatures.is_empty() {
            return Ok(comdats);
        }
        let (endian, positions, names) = (self.endian, table.positions(), self.section_names()?);
        let section_name = |index: Option<usize>| {
            let section = index.and_then(|index| self.sections.get(index));
            let section = section.ok_or_else(|| damaged("section group"))?;
            names.get(section.sh_name(endian), budget)
        };
        comdats.reserve(groups.signatures.len());
        for signature in &groups.signatures {
            let name = match *signature {
                Signature::Section(index) => section_name(Some(index))?,
                Signature::Symbol(index) if let Some(&Some(position)) = positions.get(index) => {
                    comdats.push_symbol(position);
                    continue;
                }
                Signature::Symbol(index) => match table.symbols.get(index) {
                    Some(symbol) if symbol.st_type() != elf::STT_SECTION => {
                        table.names.get(symbol.st_name(endian), budget)?
                    }
                    _ => section_name(table.section_of(index, endian))?,
                },
            };
            comdats.push(&distinct_text(name));
        }
        Ok(comdats)
    }
}
