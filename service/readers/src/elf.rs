//! ELF objects, shared libraries and executables.

mod addressing;
mod arm_state;
mod build_attributes;
pub(crate) mod code;
mod dynamic;
mod gcc_lto;
mod library_symbols;
mod object_symbols;
mod properties;
mod relocations;
mod symtab;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, elf};
use subtarget_rules::summary::{
    Body, ElfKind, ElfSummary, EmbeddedLto, Gap, GnuProperty, IrForm, IrSummary, LtoCompiler,
    Symbols,
};

use crate::budget::Budget;
use crate::bytes::Bytes;
use crate::context::Context;
use crate::error::{ReadError, Result, bail};
use crate::kinds::{Kind, Kinds, ModuleFacts, ModuleParts};
pub use dynamic::Dynamic;
use symtab::Names;

/// The type of the section `.deplibs`.
const DEPENDENT_LIBRARIES: u32 = 0x6fff_4c04;
/// The type of the section `.llvm.lto`, which holds the bitcode of a fat object.
const LLVM_LTO: u32 = 0x6fff_4c0c;

pub(crate) fn read(bytes: &[u8], context: &mut Context) -> Result<ModuleFacts> {
    if is_32_bit(bytes) {
        File::<elf::FileHeader32<Endianness>>::parse(bytes)?.read(context)
    } else {
        File::<elf::FileHeader64<Endianness>>::parse(bytes)?.read(context)
    }
}

fn is_32_bit(bytes: &[u8]) -> bool {
    const EI_CLASS: usize = 4;
    bytes.get(EI_CLASS) == Some(&elf::ELFCLASS32.0)
}

/// What a linker looks at when it searches for a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElfHeader {
    pub kind: ElfKind,
    pub is_64_bit: bool,
    pub is_big_endian: bool,
    /// `e_machine`.
    pub machine: u16,
}

impl ElfHeader {
    /// The first 64 bytes of a file are enough. Gives `None` unless they are an ELF header.
    pub fn parse(head: &[u8]) -> Option<Self> {
        if is_32_bit(head) {
            Self::of(elf::FileHeader32::<Endianness>::parse(head).ok()?)
        } else {
            Self::of(elf::FileHeader64::<Endianness>::parse(head).ok()?)
        }
    }

    fn of(header: &impl FileHeader) -> Option<Self> {
        let endian = header.endian().ok()?;
        Some(Self {
            kind: match header.e_type(endian) {
                elf::ET_REL => ElfKind::Relocatable,
                elf::ET_EXEC => ElfKind::Executable,
                elf::ET_DYN => ElfKind::Shared,
                _ => ElfKind::Other,
            },
            is_64_bit: header.is_class_64(),
            is_big_endian: header.is_big_endian(),
            machine: header.e_machine(endian).0,
        })
    }
}

fn damaged(part: &str) -> ReadError {
    ReadError::damaged(format_args!(
        "the ELF file's {part} is truncated or damaged"
    ))
}

struct File<'a, H: FileHeader> {
    bytes: &'a [u8],
    endian: Endianness,
    header: &'a H,
    sections: &'a [H::SectionHeader],
}

/// What one pass over the sections, or the segments, finds.
#[derive(Default)]
struct Survey<'a> {
    has_code: bool,
    names_libraries: bool,
    attribute_sections: Vec<&'a [u8]>,
    properties: Vec<GnuProperty>,
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = H::parse(bytes).map_err(|_| damaged("header"))?;
        let endian = header.endian().map_err(|_| damaged("header"))?;
        let sections = header.section_headers(endian, bytes);
        Ok(Self {
            bytes,
            endian,
            header,
            sections: sections.map_err(|_| damaged("section table"))?,
        })
    }

    fn read(&self, context: &mut Context) -> Result<ModuleFacts> {
        let mut summary = self.summary(context)?;
        if summary.kind == ElfKind::Relocatable && self.is_slim_gcc_lto()? {
            summary.kind = ElfKind::SlimLto;
        }
        let mut parts = ModuleParts::default();
        if context.kinds.contains(Kind::LinkSymbols) {
            parts.link_symbols = self.symbols(summary.kind, context)?;
        }
        if context.kinds.contains(Kind::References) && summary.kind.is_relocatable() {
            parts.references = self.references().unwrap_or_default();
        }
        if context.kinds.contains(Kind::Interfaces) {
            parts.interfaces.vector_names = self.vector_names(context.budget)?;
        }
        if context.kinds.contains(Kind::Assumptions) {
            parts.assumptions.has_arm_state_code = self.has_arm_state_code().unwrap_or(false);
        }
        let body = Body::Elf(summary);
        Ok(ModuleFacts { body, parts })
    }

    fn symbols(&self, kind: ElfKind, context: &mut Context) -> Result<Symbols> {
        if kind == ElfKind::Shared {
            return Ok(self.library_symbols(context.budget)?.symbols);
        }
        let mut builder = self.object_symbols(context.budget)?;
        match self.embedded_lto(context) {
            Ok(lto) => builder.symbols.lto = lto.map(Box::new),
            Err(_) => builder.note(Gap::Damaged),
        }
        Ok(builder.symbols)
    }

    fn embedded_lto(&self, context: &mut Context) -> Result<Option<EmbeddedLto>> {
        let budget = &Budget::for_part(self.bytes.len());
        let Some(section) = self.section_of_type(elf::SectionType(LLVM_LTO)) else {
            return self.gcc_lto(budget);
        };
        let mut context = Context {
            kinds: Kinds::of(&[Kind::LinkSymbols]),
            max_nesting: context.max_nesting,
            budget,
            memos: context.memos,
        };
        let module = crate::bitcode::read(self.data(section)?, &mut context)?;
        let Body::Ir(IrSummary {
            form: IrForm::Bitcode { producer },
            ..
        }) = module.body
        else {
            return Ok(None);
        };
        Ok(Some(EmbeddedLto {
            compiler: LtoCompiler::Llvm { producer },
            symbols: module.parts.link_symbols,
        }))
    }

    fn summary(&self, context: &mut Context) -> Result<ElfSummary> {
        let survey = if self.sections.is_empty() {
            self.survey_segments(context.budget)?
        } else {
            self.survey_sections(context.budget)?
        };
        let (header, endian) = (self.header, self.endian);
        let machine = header.e_machine(endian);
        let sections = &survey.attribute_sections;
        let basics = ElfHeader::of(header).ok_or_else(|| damaged("header"))?;
        Ok(ElfSummary {
            kind: basics.kind,
            is_64_bit: basics.is_64_bit,
            is_big_endian: basics.is_big_endian,
            machine: machine.0,
            flags: header.e_flags(endian).0,
            os_abi: header.e_ident().os_abi.0,
            abi_version: header.e_ident().abi_version,
            has_code: survey.has_code,
            names_libraries: survey.names_libraries,
            attribute_sections: build_attributes::read(machine, endian, sections, context)?,
            properties: survey.properties,
        })
    }

    fn survey_sections(&self, budget: &Budget) -> Result<Survey<'a>> {
        let endian = self.endian;
        let names = self.section_names()?;
        let mut survey = Survey::default();
        for section in self.real_sections() {
            let kind = section.sh_type(endian);
            let data = self.data(section)?;
            let is_code = self.has(section, elf::SHF_EXECINSTR);
            survey.has_code |= is_code && !data.is_empty();
            survey.names_libraries |= kind.0 == DEPENDENT_LIBRARIES && !data.is_empty();
            let name = names.from(section.sh_name(endian));
            if kind.0 == build_attributes::SECTION_TYPE {
                survey.attribute_sections.push(data);
            } else if name.starts_with(b".note.gnu.property\0") {
                let align = section.sh_addralign(endian).into();
                let found = self.properties(data, align, budget)?;
                survey.properties.extend(found);
            }
        }
        Ok(survey)
    }

    fn survey_segments(&self, budget: &Budget) -> Result<Survey<'a>> {
        let endian = self.endian;
        let segments = self.segments()?;
        // A property segment repeats a part of a note segment. Older linkers write only the latter.
        let has = |kind| segments.iter().any(|found| found.p_type(endian) == kind);
        let notes = if has(elf::PT_GNU_PROPERTY) {
            elf::PT_GNU_PROPERTY
        } else {
            elf::PT_NOTE
        };
        let mut survey = Survey::default();
        for segment in segments {
            let Ok(data) = segment.data(endian, self.bytes) else {
                bail!("the ELF file is truncated: a segment lies beyond its end");
            };
            let is_code = segment.p_flags(endian).0 & elf::PF_X.0 != 0;
            survey.has_code |= is_code && !data.is_empty();
            if segment.p_type(endian) == notes {
                let found = self.properties(data, segment.p_align(endian).into(), budget)?;
                survey.properties.extend(found);
            }
        }
        Ok(survey)
    }

    fn properties(&self, notes: &[u8], align: u64, budget: &Budget) -> Result<Vec<GnuProperty>> {
        budget.charge_for::<GnuProperty>(notes.len() / properties::HEADER_SIZE)?;
        let notes = Bytes::new(notes, self.endian);
        properties::read(notes, align, size_of::<H::Word>())
            .ok_or_else(|| damaged("GNU property note"))
    }

    /// The first entry is no section, whatever it says; some patched programs have garbage there.
    fn real_sections(&self) -> impl Iterator<Item = &'a H::SectionHeader> {
        let sections = self.sections.iter().skip(1);
        sections.filter(|section| section.sh_type(self.endian) != elf::SHT_NULL)
    }

    fn has(&self, section: &H::SectionHeader, flag: elf::SectionFlags) -> bool {
        section.sh_flags(self.endian).0 & flag.0 != 0
    }

    fn section_of_type(&self, kind: elf::SectionType) -> Option<&'a H::SectionHeader> {
        let mut sections = self.real_sections();
        sections.find(|section| section.sh_type(self.endian) == kind)
    }

    fn section_names(&self) -> Result<Names<'a>> {
        let index = self.header.shstrndx(self.endian, self.bytes);
        index.map_or(Ok(Names::default()), |index| self.data_at(index).map(Names))
    }

    fn segments(&self) -> Result<&'a [H::ProgramHeader]> {
        let segments = self.header.program_headers(self.endian, self.bytes);
        segments.map_err(|_| damaged("segment table"))
    }

    /// A section's contents; empty for `NOBITS`.
    fn data(&self, section: &H::SectionHeader) -> Result<&'a [u8]> {
        match section.data(self.endian, self.bytes) {
            Ok(data) => Ok(data),
            Err(_) => bail!("the ELF file is truncated: a section lies beyond its end"),
        }
    }

    fn data_at(&self, index: u32) -> Result<&'a [u8]> {
        let section = self.sections.get(index as usize);
        self.data(section.ok_or_else(|| damaged("section table"))?)
    }
}
