//! The dynamic section, and the tables that it leads to in a file without section headers.

use object::read::elf::{Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader, SectionHeader};
use object::{Endianness, Pod, elf};

use super::symtab::{Names, Table};
use super::{File, damaged, is_32_bit};
use crate::budget::Budget;
use crate::error::{ReadError, Result};

/// What a shared library calls itself, and how the libraries behind it are found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dynamic<'a> {
    pub soname: Option<&'a [u8]>,
    /// `DT_NEEDED`, in order.
    pub needed: Vec<&'a [u8]>,
    /// `DT_RPATH`, as written, with its colons.
    pub rpath: Option<&'a [u8]>,
    /// `DT_RUNPATH`, as written, with its colons.
    pub runpath: Option<&'a [u8]>,
    /// `DF_1_PIE`: the file is a program.
    pub is_executable: bool,
}

impl<'a> Dynamic<'a> {
    /// Reads it from a whole ELF file. It is empty if the file has no dynamic section.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ReadError> {
        if is_32_bit(bytes) {
            File::<elf::FileHeader32<Endianness>>::parse(bytes)?.dynamic()
        } else {
            File::<elf::FileHeader64<Endianness>>::parse(bytes)?.dynamic()
        }
    }
}

/// The dynamic symbols and their versions. A version table may run on past its end.
pub(super) struct DynamicTables<'a, H: FileHeader> {
    pub(super) table: Table<'a, H>,
    pub(super) versions: &'a [elf::Versym<Endianness>],
    pub(super) definitions: &'a [u8],
    pub(super) needs: &'a [u8],
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    pub(super) fn dynamic(&self) -> Result<Dynamic<'a>> {
        let (entries, names) = match self.section_of_type(elf::SHT_DYNAMIC) {
            Some(section) => {
                let names = self.data_at(section.sh_link(self.endian))?;
                (array(self.data(section)?), names)
            }
            None => (self.segment_entries()?, self.addressed(elf::DT_STRTAB)?),
        };
        let (mut dynamic, budget) = (Dynamic::default(), &Budget::for_part(self.bytes.len()));
        for (tag, value) in self.until_null(entries) {
            let text = || Names(names).get(value.try_into().unwrap_or(u32::MAX), budget);
            match tag {
                elf::DT_SONAME => dynamic.soname = Some(text()?),
                elf::DT_NEEDED => dynamic.needed.push(text()?),
                elf::DT_RPATH => dynamic.rpath = Some(text()?),
                elf::DT_RUNPATH => dynamic.runpath = Some(text()?),
                elf::DT_FLAGS_1 => dynamic.is_executable = value & elf::DF_1_PIE.0 != 0,
                _ => {}
            }
        }
        Ok(dynamic)
    }

    pub(super) fn tables_from_sections(&self) -> Result<DynamicTables<'a, H>> {
        let data = |kind| (self.section_of_type(kind)).map_or(Ok(&[][..]), |it| self.data(it));
        Ok(DynamicTables {
            table: self.table(elf::SHT_DYNSYM)?,
            versions: array(data(elf::SHT_GNU_VERSYM)?),
            definitions: data(elf::SHT_GNU_VERDEF)?,
            needs: data(elf::SHT_GNU_VERNEED)?,
        })
    }

    pub(super) fn tables_from_segments(&self) -> Result<DynamicTables<'a, H>> {
        let symbols = array(self.addressed(elf::DT_SYMTAB)?);
        let symbols = (self.symbol_count()?).and_then(|count| symbols.get(..count as usize));
        let symbols = symbols.ok_or_else(|| damaged("hash table"))?;
        Ok(DynamicTables {
            table: Table::new(symbols, 1, Names(self.addressed(elf::DT_STRTAB)?)),
            versions: array(self.addressed(elf::DT_VERSYM)?),
            definitions: self.addressed(elf::DT_VERDEF)?,
            needs: self.addressed(elf::DT_VERNEED)?,
        })
    }

    /// Only a hash table tells where the symbols end.
    fn symbol_count(&self) -> Result<Option<u32>> {
        let endian = self.endian;
        if let Ok(table) = HashTable::<H>::parse(endian, self.addressed(elf::DT_HASH)?) {
            return Ok(Some(table.symbol_table_length()));
        }
        let table = GnuHashTable::<H>::parse(endian, self.addressed(elf::DT_GNU_HASH)?).ok();
        Ok(table.map(|it| it.symbol_table_length(endian).unwrap_or(it.symbol_base())))
    }

    fn segment_entries(&self) -> Result<&'a [H::Dyn]> {
        let mut segments = self.segments()?.iter();
        let segment = segments.find(|segment| segment.p_type(self.endian) == elf::PT_DYNAMIC);
        let data = segment.map(|segment| segment.data(self.endian, self.bytes));
        let data = data.transpose().map_err(|_| damaged("dynamic section"))?;
        Ok(array(data.unwrap_or_default()))
    }

    fn until_null(&self, entries: &'a [H::Dyn]) -> impl Iterator<Item = (elf::DynamicTag, u64)> {
        let pairs = (entries.iter()).map(|entry| (entry.tag(self.endian), entry.val(self.endian)));
        pairs.take_while(|(tag, _)| *tag != elf::DT_NULL)
    }

    /// The bytes from the address that `tag` gives to the end of its segment; none without the tag.
    fn addressed(&self, tag: elf::DynamicTag) -> Result<&'a [u8]> {
        let mut entries = self.until_null(self.segment_entries()?);
        let Some((_, address)) = entries.find(|(found, _)| *found == tag) else {
            return Ok(&[]);
        };
        let segments = self.segments()?.iter();
        let mut loaded = segments.filter(|segment| segment.p_type(self.endian) == elf::PT_LOAD);
        let found = loaded.find_map(|segment| {
            let offset = address.checked_sub(segment.p_vaddr(self.endian).into())?;
            let data = segment.data(self.endian, self.bytes).ok()?;
            data.get(offset as usize..).filter(|rest| !rest.is_empty())
        });
        found.ok_or_else(|| damaged("dynamic section"))
    }
}

/// As many whole values as `bytes` has.
pub(super) fn array<T: Pod>(bytes: &[u8]) -> &[T] {
    let values = object::pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>());
    values.map_or(&[], |(values, _)| values)
}
