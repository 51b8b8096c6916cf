//! The image of a relocatable object.

use object::read::elf::{Crel, FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};
use subtarget_rules::summary::{InstructionSet, Startup};

use super::{
    FileKind, Image, Place, Region, Regions, Relocation, Symbol, SymbolKind,
    names_a_processor_file, symbols_of,
};
use crate::budget::Budget;
use crate::elf::code::instruction::{flushes_denormals, is_plain};
use crate::elf::{File, damaged};
use crate::error::Result;

pub(super) fn section_address(index: usize) -> u64 {
    (index as u64) << 36
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    pub(super) fn is_code(&self, section: &H::SectionHeader) -> bool {
        self.has(section, elf::SHF_EXECINSTR)
    }

    pub(super) fn section_name_begins(&self, section: &H::SectionHeader, start: &str) -> bool {
        let name = self
            .section_names()
            .unwrap_or_default()
            .from(section.sh_name(self.endian));
        name.starts_with(start.as_bytes())
    }

    /// Refuses sections that together are larger than the file, since they must overlap.
    pub(super) fn check_section_sizes(&self) -> Result<()> {
        let mut left = self.bytes.len();
        for section in self.real_sections() {
            let size = self.data(section)?.len();
            left = (left.checked_sub(size)).ok_or_else(|| damaged("section table"))?;
        }
        Ok(())
    }

    pub(super) fn data_names_a_processor_file(&self) -> bool {
        let is_data = |section: &&H::SectionHeader| {
            section.sh_type(self.endian) == elf::SHT_PROGBITS
                && self.has(section, elf::SHF_ALLOC)
                && !self.is_code(section)
        };
        let mut data = self.real_sections().filter(is_data);
        data.any(|section| self.data(section).is_ok_and(names_a_processor_file))
    }

    /// What the names of its sections show about an object's constructors.
    pub(in crate::elf::code) fn object_startup(&self, set: InstructionSet) -> Result<Startup> {
        // `crtfastmath.o` has nothing but its constructor.
        const LONGEST_FLUSH: usize = 256;
        let names = self.section_names()?;
        for section in self.real_sections() {
            let name = names.from(section.sh_name(self.endian));
            if name.starts_with(b".gnu.lto__GLOBAL__sub_I") {
                return Ok(Startup::RunsConstructors);
            }
            if name.starts_with(b".text.startup\0")
                && let code = self.data(section)?
                && code.len() <= LONGEST_FLUSH
                && flushes_denormals(set, code)
            {
                return Ok(Startup::FlushesDenormals);
            }
        }
        Ok(Startup::NothingOfNote)
    }

    /// The short way through most objects. If the code is all plain, this says whether the object
    /// tests the processor by other means.
    pub(in crate::elf::code) fn plain_object_tests(
        &self,
        set: InstructionSet,
    ) -> Result<Option<bool>> {
        self.check_section_sizes()?;
        for section in self.real_sections().filter(|section| self.is_code(section)) {
            if !is_plain(set, self.data(section)?) {
                return Ok(None);
            }
        }
        let mut symbols = self.table(elf::SHT_SYMTAB)?.symbols.iter();
        let has_ifunc = symbols.any(|symbol| symbol.st_type() == elf::STT_GNU_IFUNC);
        Ok(Some(has_ifunc || self.data_names_a_processor_file()))
    }

    pub(in crate::elf::code) fn object_image(&self, set: InstructionSet) -> Result<Image<'a>> {
        self.check_section_sizes()?;
        let symbols = self.placed_symbols()?;
        let (mut code, mut relocations) = (Vec::new(), Vec::new());
        let (mut constructors, mut destructors) = (Vec::new(), Vec::new());
        for (index, section) in self.sections.iter().enumerate().skip(1) {
            if self.is_code(section) {
                let (address, bytes) = (section_address(index), self.data(section)?);
                code.push(Region { address, bytes });
            }
            let patched_index = section.sh_info(self.endian) as usize;
            let Some(patched) = self.sections.get(patched_index) else {
                continue;
            };
            let base = section_address(patched_index);
            let placed = || -> Result<_> {
                let each = self.relocations(section)?.into_iter();
                Ok(each.map(|entry| relocation(set, base, entry, &symbols)))
            };
            let list = match patched.sh_type(self.endian) {
                _ if self.is_code(patched) => {
                    relocations.extend(placed()?);
                    continue;
                }
                elf::SHT_INIT_ARRAY | elf::SHT_PREINIT_ARRAY => &mut constructors,
                elf::SHT_FINI_ARRAY => &mut destructors,
                elf::SHT_PROGBITS if self.section_name_begins(patched, ".ctors") => {
                    &mut constructors
                }
                _ => continue,
            };
            list.extend(placed()?.map(|relocation| relocation.place));
        }
        relocations.sort_by_key(|relocation| relocation.at);
        let ifuncs = symbols.iter().filter(|it| it.kind == SymbolKind::Ifunc);
        Ok(Image {
            set,
            kind: FileKind::Object,
            code: Regions::new(code),
            resolvers: ifuncs.filter_map(|symbol| symbol.address).collect(),
            symbols,
            frames: Vec::new(),
            constructors,
            destructors,
            entry: None,
            names_a_processor_file: self.data_names_a_processor_file(),
            relocations,
            last_relocation: Default::default(),
            memory: None,
            budget: Budget::for_part(self.bytes.len()),
        })
    }

    fn placed_symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let table = self.object_table()?;
        let mut symbols = symbols_of(self, elf::SHT_SYMTAB)?;
        for (at, symbol) in symbols.iter_mut().enumerate() {
            let placed = table.section_of(at, self.endian).zip(symbol.address);
            symbol.address =
                placed.map(|(index, offset)| section_address(index).wrapping_add(offset));
        }
        Ok(symbols)
    }

    /// Empty for a section of another type.
    fn relocations(&self, section: &H::SectionHeader) -> Result<Vec<Crel>> {
        let flaw = |_| damaged("relocation table");
        if let Some((entries, _)) = section.rela(self.endian, self.bytes).map_err(flaw)? {
            let compact = |entry| Crel::from_rela(entry, self.endian, false);
            return Ok(entries.iter().map(compact).collect());
        }
        let compact = section.crel(self.endian, self.bytes).map_err(flaw)?;
        let entries = compact.into_iter().flat_map(|(entries, _)| entries);
        entries.map(|entry| entry.map_err(flaw)).collect()
    }
}

fn relocation(set: InstructionSet, base: u64, entry: Crel, symbols: &[Symbol]) -> Relocation {
    let is_x86 = set == InstructionSet::X86_64;
    let is_from_here = is_x86
        && !matches!(
            entry.r_type,
            elf::R_X86_64_64 | elf::R_X86_64_32 | elf::R_X86_64_32S
        );
    let place = match symbols.get(entry.r_sym as usize) {
        None => Place::Unknown,
        Some(symbol) => match symbol.address {
            Some(address) if !symbol.is_weak && symbol.kind != SymbolKind::Ifunc => {
                Place::Address(address.wrapping_add_signed(entry.r_addend))
            }
            _ => Place::Symbol(entry.r_sym),
        },
    };
    Relocation {
        at: base.wrapping_add(entry.r_offset),
        place,
        is_from_here,
    }
}
