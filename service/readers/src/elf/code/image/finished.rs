//! The image of a program or a shared library. It is read as the loader reads it, so that section
//! headers help but are not needed.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, RunTimeEndian, UnwindSection};
use object::read::elf::{
    Crel, Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader, SectionHeader,
};
use object::{Endian, Endianness, elf};
use subtarget_rules::summary::InstructionSet;

use super::{
    FileKind, Image, Place, Region, Regions, Relocation, Scope, Symbol, SymbolKind,
    names_a_processor_file, symbols_of,
};
use crate::budget::Budget;
use crate::elf::code::instruction::flushes_denormals;
use crate::elf::dynamic::array;
use crate::elf::{File, damaged};
use crate::error::Result;

/// The file as it is loaded, before relocation.
pub(super) struct Memory<'a> {
    pub(super) segments: Regions<'a>,
    /// It is always loaded at the addresses that it names.
    pub(super) is_fixed: bool,
    pub(super) has_sections: bool,
    /// What becomes read-only after relocation.
    relro: Range<u64>,
    endian: Endianness,
    word_size: usize,
}

impl Memory<'_> {
    pub(super) fn word(&self, address: u64) -> Option<u64> {
        let bytes = self.segments.from(address);
        Some(match self.word_size {
            4 => self.endian.read_u32(*bytes.first_chunk()?).into(),
            _ => self.endian.read_u64(*bytes.first_chunk()?),
        })
    }

    pub(super) fn is_constant(&self, address: u64) -> bool {
        self.relro.contains(&address)
    }

    pub(super) fn constant_word(&self, address: u64) -> Option<u64> {
        self.is_constant(address).then(|| self.word(address))?
    }
}

/// A table's place, by the dynamic tags of its address and size, or by its section's type.
type Table = (elf::DynamicTag, elf::DynamicTag, elf::SectionType);

const PREINIT: Table = (
    elf::DT_PREINIT_ARRAY,
    elf::DT_PREINIT_ARRAYSZ,
    elf::SHT_PREINIT_ARRAY,
);
const INIT: Table = (
    elf::DT_INIT_ARRAY,
    elf::DT_INIT_ARRAYSZ,
    elf::SHT_INIT_ARRAY,
);
const FINI: Table = (
    elf::DT_FINI_ARRAY,
    elf::DT_FINI_ARRAYSZ,
    elf::SHT_FINI_ARRAY,
);
const DATA_RELOCATIONS: Table = (elf::DT_RELA, elf::DT_RELASZ, elf::SHT_RELA);
const PLT_RELOCATIONS: Table = (elf::DT_JMPREL, elf::DT_PLTRELSZ, elf::SHT_NULL);

pub(in crate::elf::code) struct Finished<'a, 'f, H: FileHeader> {
    file: &'f File<'a, H>,
    set: InstructionSet,
    segments: &'a [H::ProgramHeader],
    dynamic: &'a [H::Dyn],
    memory: Memory<'a>,
}

impl<'a, 'f, H: FileHeader<Endian = Endianness>> Finished<'a, 'f, H> {
    pub(in crate::elf::code) fn parse(file: &'f File<'a, H>, set: InstructionSet) -> Result<Self> {
        let (endian, bytes) = (file.endian, file.bytes);
        let segments = file.segments()?;
        let of_type = |kind| segments.iter().filter(move |it| it.p_type(endian) == kind);
        let dynamic = of_type(elf::PT_DYNAMIC).next();
        let dynamic = dynamic.and_then(|segment| segment.dynamic(endian, bytes).ok()?);
        let relro = of_type(elf::PT_GNU_RELRO).next().map(|segment| {
            let start: u64 = segment.p_vaddr(endian).into();
            start..start.saturating_add(segment.p_memsz(endian).into())
        });
        let loaded = of_type(elf::PT_LOAD).filter_map(|segment| region(file, segment));
        Ok(Self {
            file,
            set,
            segments,
            dynamic: dynamic.unwrap_or_default(),
            memory: Memory {
                segments: Regions::new(loaded.collect()),
                is_fixed: file.header.e_type(endian) == elf::ET_EXEC,
                has_sections: file.real_sections().any(|section| file.is_code(section)),
                relro: relro.unwrap_or_default(),
                endian,
                word_size: size_of::<H::Word>(),
            },
        })
    }

    /// Whether a library's constructor turns on flush-to-zero, as that of `crtfastmath.o` does.
    pub(in crate::elf::code) fn flushes_denormals(&self) -> bool {
        const LONGEST: u64 = 256;
        let flushes = |address: u64| {
            let code = address..address.saturating_add(LONGEST);
            flushes_denormals(self.set, self.memory.segments.get(&code))
        };
        let is_flushing = |place| matches!(place, Place::Address(address) if flushes(address));
        self.kind() == FileKind::Library && self.pointers(INIT, &[]).into_iter().any(is_flushing)
    }

    pub(in crate::elf::code) fn image(self) -> Result<Image<'a>> {
        let file = self.file;
        file.check_section_sizes()?;
        let code = self.code()?;
        let mut symbols = self.dynamic_symbols()?;
        let (mut relocations, mut resolvers) = (Vec::new(), Vec::new());
        for entry in self.relocations() {
            let at = entry.r_offset;
            if matches!(
                entry.r_type,
                elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE
            ) {
                resolvers.push(entry.r_addend.cast_unsigned());
            }
            let place = place(entry, &symbols);
            let is_jump = matches!(
                entry.r_type,
                elf::R_X86_64_JUMP_SLOT | elf::R_AARCH64_JUMP_SLOT
            );
            let is_of_use =
                entry.r_sym != 0 || !matches!(place, Place::Address(to) if !code.contains(to));
            if is_jump || (self.memory.is_constant(at) && is_of_use) {
                relocations.push(Relocation {
                    at,
                    place,
                    is_from_here: false,
                });
            }
        }
        relocations.sort_by_key(|relocation| relocation.at);
        let single = |tag| self.tag(tag).map(Place::Address);
        let constructors = (self.pointers(PREINIT, &symbols).into_iter())
            .chain(single(elf::DT_INIT))
            .chain(self.pointers(INIT, &symbols));
        let constructors = constructors.collect();
        let destructors = self.pointers(FINI, &symbols);
        // Only the dynamic table says what is exported or imported.
        let defined = symbols_of(file, elf::SHT_SYMTAB)?.into_iter();
        let defined = defined.filter(|symbol| symbol.address.is_some());
        symbols.extend(defined.map(|symbol| Symbol {
            scope: Scope::Local,
            ..symbol
        }));
        let ifuncs = symbols.iter().filter(|it| it.kind == SymbolKind::Ifunc);
        resolvers.extend(ifuncs.filter_map(|symbol| symbol.address));
        let kind = self.kind();
        Ok(Image {
            set: self.set,
            kind,
            code,
            symbols,
            frames: self.frames().unwrap_or_default(),
            constructors,
            destructors,
            entry: (kind != FileKind::Library).then(|| file.header.e_entry(file.endian).into()),
            resolvers,
            names_a_processor_file: match self.memory.has_sections {
                true => file.data_names_a_processor_file(),
                false => names_a_processor_file(file.bytes),
            },
            relocations,
            last_relocation: Default::default(),
            memory: Some(self.memory),
            budget: Budget::for_part(file.bytes.len()),
        })
    }

    fn segment(&self, kind: elf::ProgramType) -> Option<&'a H::ProgramHeader> {
        (self.segments.iter()).find(|segment| segment.p_type(self.file.endian) == kind)
    }

    fn tag(&self, tag: elf::DynamicTag) -> Option<u64> {
        let endian = self.file.endian;
        let entries = self.dynamic.iter();
        let mut entries = entries.take_while(|entry| entry.tag(endian) != elf::DT_NULL);
        Some(entries.find(|entry| entry.tag(endian) == tag)?.val(endian))
    }

    fn kind(&self) -> FileKind {
        let has_loader = self.segment(elf::PT_INTERP).is_some();
        let is_pie = self.tag(elf::DT_FLAGS_1).unwrap_or(0) & elf::DF_1_PIE.0 != 0;
        let is_program = self.memory.is_fixed || is_pie;
        match has_loader {
            true if is_program || self.tag(elf::DT_SONAME).is_none() => FileKind::DynamicProgram,
            false if is_program => FileKind::StaticProgram,
            _ => FileKind::Library,
        }
    }

    fn code(&self) -> Result<Regions<'a>> {
        let (file, endian) = (self.file, self.file.endian);
        let mut code = Vec::new();
        if self.memory.has_sections {
            for section in file.real_sections().filter(|section| file.is_code(section)) {
                let stubs = [".plt", ".iplt"];
                if !stubs
                    .iter()
                    .any(|name| file.section_name_begins(section, name))
                {
                    let (address, bytes) = (section.sh_addr(endian).into(), file.data(section)?);
                    code.push(Region { address, bytes });
                }
            }
            return Ok(Regions::new(code));
        }
        let is_code = |segment: &&H::ProgramHeader| {
            segment.p_type(endian) == elf::PT_LOAD && segment.p_flags(endian).0 & elf::PF_X.0 != 0
        };
        code.extend((self.segments.iter().filter(is_code)).filter_map(|it| region(file, it)));
        let size: usize = code.iter().map(|region| region.bytes.len()).sum();
        let head = &file.bytes[..file.bytes.len().min(1024)];
        let is_packed = memchr::memmem::find(head, b"UPX!").is_some();
        if size > file.bytes.len() || is_packed {
            return Err(damaged("segment table"));
        }
        Ok(Regions::new(code))
    }

    fn table(&self, (address, size, kind): Table) -> Region<'a> {
        let endian = self.file.endian;
        let (address, size) = match self.file.section_of_type(kind) {
            Some(section) if self.dynamic.is_empty() => (
                section.sh_addr(endian).into(),
                section.sh_size(endian).into(),
            ),
            _ => self.tag(address).zip(self.tag(size)).unwrap_or_default(),
        };
        let bytes = (self.memory.segments).get(&(address..address.saturating_add(size)));
        Region { address, bytes }
    }

    fn relocations(&self) -> impl Iterator<Item = Crel> {
        let tables = [DATA_RELOCATIONS, PLT_RELOCATIONS].map(|table| self.table(table).bytes);
        let entries = tables.into_iter().flat_map(array::<H::Rela>);
        entries.map(|entry| Crel::from_rela(entry, self.file.endian, false))
    }

    /// The functions that an array such as `.init_array` points to.
    fn pointers(&self, table: Table, symbols: &[Symbol]) -> Vec<Place> {
        let (table, size) = (self.table(table), self.memory.word_size);
        let stored = (table.address..table.end()).step_by(size);
        let stored = stored.map(|at| self.memory.word(at).map_or(Place::Unknown, Place::Address));
        let mut places: Vec<_> = stored.collect();
        if !places.is_empty() {
            for entry in self.relocations() {
                let index = entry.r_offset.wrapping_sub(table.address) / size as u64;
                if let Some(slot) = places.get_mut(index as usize) {
                    *slot = place(entry, symbols);
                }
            }
        }
        places
    }

    fn dynamic_symbols(&self) -> Result<Vec<Symbol<'a>>> {
        if self.file.section_of_type(elf::SHT_DYNSYM).is_some() {
            return symbols_of(self.file, elf::SHT_DYNSYM);
        }
        let endian = self.file.endian;
        let from = |tag| {
            self.tag(tag)
                .map_or(&[][..], |at| self.memory.segments.from(at))
        };
        let by_hash = HashTable::<H>::parse(endian, from(elf::DT_HASH)).ok();
        let by_gnu_hash = GnuHashTable::<H>::parse(endian, from(elf::DT_GNU_HASH)).ok();
        let counts = [
            by_hash.map(|table| table.symbol_table_length()),
            by_gnu_hash.and_then(|table| table.symbol_table_length(endian)),
            self.relocations()
                .map(|it| it.r_sym.saturating_add(1))
                .max(),
        ];
        let count = counts.into_iter().flatten().max().unwrap_or(0);
        let entries = array::<H::Sym>(from(elf::DT_SYMTAB)).iter();
        let names = from(elf::DT_STRTAB);
        let symbols = entries.map(|entry| Symbol::new(entry, endian, names));
        Ok(symbols.take(count as usize).collect())
    }

    /// As many of the functions of `.eh_frame` as can be read.
    fn frames(&self) -> Option<Vec<Range<u64>>> {
        let (file, address_size) = (self.file, self.memory.word_size as u8);
        let order = match file.endian {
            Endianness::Little => RunTimeEndian::Little,
            Endianness::Big => RunTimeEndian::Big,
        };
        let mut sections = file.real_sections();
        let table = match sections.find(|it| file.section_name_begins(it, ".eh_frame\0")) {
            Some(section) => Region {
                address: section.sh_addr(file.endian).into(),
                bytes: file.data(section).ok()?,
            },
            None => {
                let index = region(file, self.segment(elf::PT_GNU_EH_FRAME)?)?;
                let bases = BaseAddresses::default().set_eh_frame_hdr(index.address);
                let index = EhFrameHdr::new(index.bytes, order).parse(&bases, address_size);
                let address = index.ok()?.eh_frame_ptr().direct().ok()?;
                let bytes = self.memory.segments.from(address);
                Region { address, bytes }
            }
        };
        let bases = BaseAddresses::default().set_eh_frame(table.address);
        let mut section = EhFrame::new(table.bytes, order);
        section.set_address_size(address_size);
        // Each is parsed once: one that is made long must not cost its length for every function.
        let mut common = foldhash::HashMap::default();
        let (mut entries, mut frames) = (section.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            match entry {
                CieOrFde::Cie(entry) => drop(common.insert(entry.offset(), entry)),
                CieOrFde::Fde(partial) => {
                    let missing = gimli::Error::UnsupportedOffset;
                    let parsed =
                        partial.parse(|_, _, at| common.get(&at.0).cloned().ok_or(missing));
                    frames.extend(parsed.map(|it| it.initial_address()..it.end_address()));
                }
            }
        }
        Some(frames)
    }
}

fn region<'a, H: FileHeader<Endian = Endianness>>(
    file: &File<'a, H>,
    segment: &H::ProgramHeader,
) -> Option<Region<'a>> {
    Some(Region {
        address: segment.p_vaddr(file.endian).into(),
        bytes: segment.data(file.endian, file.bytes).ok()?,
    })
}

/// What a dynamic relocation puts in its slot. An IFUNC's choice is unknown.
fn place(entry: Crel, symbols: &[Symbol]) -> Place {
    match (entry.r_type, symbols.get(entry.r_sym as usize)) {
        (elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE, _) => {
            Place::Address(entry.r_addend.cast_unsigned())
        }
        (_, Some(symbol)) if entry.r_sym != 0 && symbol.kind != SymbolKind::Ifunc => {
            let defined = symbol
                .address
                .map(|at| at.wrapping_add_signed(entry.r_addend));
            defined.map_or(Place::Symbol(entry.r_sym), Place::Address)
        }
        _ => Place::Unknown,
    }
}
