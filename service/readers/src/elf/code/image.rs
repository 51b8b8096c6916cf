//! An ELF file's code, and the tables that say what is where in it.

mod finished;
mod object_file;

use std::cell::Cell;
use std::ops::Range;

use foldhash::HashMap;
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, elf};
use subtarget_rules::summary::InstructionSet;

pub(super) use finished::Finished;

use super::instruction::{Reference, Target, stub_target};
use crate::budget::Budget;
use crate::elf::File;
use crate::error::Result;

/// In an object, each section is given addresses of its own.
#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    pub(super) address: u64,
    pub(super) bytes: &'a [u8],
}

impl Region<'_> {
    pub(super) fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes.len() as u64)
    }
}

/// Sorted, and without overlap.
#[derive(Default)]
pub(super) struct Regions<'a>(Vec<Region<'a>>);

impl<'a> Regions<'a> {
    /// Of regions that overlap, the later loses what they share.
    fn new(mut regions: Vec<Region<'a>>) -> Self {
        regions.sort_by_key(|region| region.address);
        let mut covered = 0_u64;
        regions.retain_mut(|region| {
            let (start, end) = (region.address.max(covered), region.end());
            if start >= end {
                return false;
            }
            let kept = (start - region.address) as usize..(end - region.address) as usize;
            (region.address, region.bytes, covered) = (start, &region.bytes[kept], end);
            true
        });
        Self(regions)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Region<'a>> {
        self.0.iter().copied()
    }

    /// From `address` to the end of its region; empty if it lies in none.
    pub(super) fn from(&self, address: u64) -> &'a [u8] {
        let after = self.0.partition_point(|region| region.address <= address);
        let region = after.checked_sub(1).map(|at| self.0[at]);
        let rest = region.and_then(|it| it.bytes.get((address - it.address).try_into().ok()?..));
        rest.unwrap_or_default()
    }

    /// Cut short at the end of its region.
    pub(super) fn get(&self, range: &Range<u64>) -> &'a [u8] {
        let rest = self.from(range.start);
        let length = range.end.saturating_sub(range.start);
        &rest[..length.min(rest.len() as u64) as usize]
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        !self.from(address).is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileKind {
    Object,
    Library,
    DynamicProgram,
    StaticProgram,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SymbolKind {
    Function,
    Ifunc,
    Variable,
    Label,
    Section,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// Other shared libraries and programs can refer to it.
    Exported,
    /// Other objects of the same link can.
    Hidden,
    Local,
}

pub(super) struct Symbol<'a> {
    /// The string table from its name on.
    name: &'a [u8],
    /// Absent for an import.
    pub(super) address: Option<u64>,
    pub(super) size: u64,
    pub(super) kind: SymbolKind,
    pub(super) scope: Scope,
    pub(super) is_weak: bool,
}

impl<'a> Symbol<'a> {
    fn new(entry: &impl Sym<Endian = Endianness>, endian: Endianness, names: &'a [u8]) -> Self {
        Self {
            name: (names.get(entry.st_name(endian) as usize..)).unwrap_or_default(),
            address: (!entry.is_undefined(endian)).then(|| entry.st_value(endian).into()),
            size: entry.st_size(endian).into(),
            kind: match entry.st_type() {
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_GNU_IFUNC => SymbolKind::Ifunc,
                elf::STT_NOTYPE => SymbolKind::Label,
                elf::STT_SECTION => SymbolKind::Section,
                _ => SymbolKind::Variable,
            },
            scope: match entry.st_visibility() {
                _ if entry.is_local() => Scope::Local,
                elf::STV_DEFAULT | elf::STV_PROTECTED => Scope::Exported,
                _ => Scope::Hidden,
            },
            is_weak: entry.is_weak(),
        }
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        let rest = self.name.strip_prefix(name.as_bytes());
        rest.is_some_and(|rest| matches!(rest, [0 | b'@', ..]))
    }

    /// For an AArch64 mapping symbol, whether it begins data.
    pub(super) fn begins_data(&self) -> Option<bool> {
        match self.name {
            [b'$', kind @ (b'd' | b'x'), 0 | b'.', ..] => Some(*kind == b'd'),
            _ => None,
        }
    }
}

/// What an instruction or a table refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Address(u64),
    /// A position in [`Image::symbols`]: an import, or a definition that a link may replace.
    Symbol(u32),
    Unknown,
}

struct Relocation {
    at: u64,
    place: Place,
    /// The address counts from the relocation, where the processor counts from the instruction's end.
    is_from_here: bool,
}

pub(super) struct Image<'a> {
    pub(super) set: InstructionSet,
    pub(super) kind: FileKind,
    /// Without the linker's stubs.
    pub(super) code: Regions<'a>,
    pub(super) symbols: Vec<Symbol<'a>>,
    /// The functions that `.eh_frame` describes.
    pub(super) frames: Vec<Range<u64>>,
    pub(super) constructors: Vec<Place>,
    pub(super) destructors: Vec<Place>,
    pub(super) entry: Option<u64>,
    /// The resolvers of IFUNCs.
    pub(super) resolvers: Vec<u64>,
    pub(super) names_a_processor_file: bool,
    /// Sorted. An object's are those of its code, and a finished file's those of constant slots.
    relocations: Vec<Relocation>,
    /// A walk mostly asks for this one again, or for the next.
    last_relocation: Cell<usize>,
    memory: Option<finished::Memory<'a>>,
    budget: Budget,
}

impl<'a> Image<'a> {
    /// Whether the file is large enough to justify this much more work.
    pub(super) fn affords(&self, work: usize) -> bool {
        self.budget.charge(work).is_ok()
    }

    /// Empty once names have cost more than the file's size justifies.
    pub(super) fn name(&self, symbol: &Symbol<'a>) -> &'a [u8] {
        if !self.affords(1) {
            return &[];
        }
        let length = memchr::memchr(0, symbol.name).unwrap_or(symbol.name.len());
        &symbol.name[..self.budget.take(length)]
    }

    /// As `objdump` shows it: in an object, the offset in its section.
    pub(super) fn shown_address(&self, address: u64) -> u64 {
        match self.kind {
            FileKind::Object => address % object_file::section_address(1),
            _ => address,
        }
    }

    pub(super) fn symbol(&self, index: u32) -> &Symbol<'a> {
        &self.symbols[index as usize]
    }

    /// The address of a place, if this file defines it.
    pub(super) fn address_of(&self, place: Place) -> Option<u64> {
        match place {
            Place::Address(address) => Some(address),
            Place::Symbol(index) => self.symbol(index).address,
            Place::Unknown => None,
        }
    }

    /// Every aligned word that a finished file loads, outside its code.
    pub(super) fn words_in_data(&self) -> impl Iterator<Item = u64> {
        self.memory.iter().flat_map(move |memory| {
            let regions = memory
                .segments
                .iter()
                .filter(|it| self.affords(it.bytes.len()));
            let addresses = regions.flat_map(|it| (it.address & !7..it.end()).step_by(8));
            addresses
                .filter(|&at| !self.code.contains(at))
                .filter_map(|at| memory.word(at))
        })
    }

    fn relocation_in(&self, range: Range<u64>) -> Option<Place> {
        let is_before = |at: usize| {
            self.relocations
                .get(at)
                .is_some_and(|it| it.at < range.start)
        };
        let is_first = |&at: &usize| !is_before(at) && at.checked_sub(1).is_none_or(is_before);
        let near = [self.last_relocation.get(), self.last_relocation.get() + 1];
        let first = (near.into_iter().find(is_first))
            .unwrap_or_else(|| self.relocations.partition_point(|it| it.at < range.start));
        self.last_relocation.set(first);
        let found = self.relocations.get(first).filter(|it| it.at < range.end)?;
        Some(match found.place {
            Place::Address(address) if found.is_from_here => {
                Place::Address(address.wrapping_add(range.end - found.at))
            }
            place => place,
        })
    }

    /// What the slot at `address` always holds.
    fn slot(&self, address: u64) -> Option<Place> {
        let relocated = self.relocation_in(address..address.saturating_add(1));
        relocated.or_else(|| {
            let stored = self.memory.as_ref()?.constant_word(address)?;
            self.code.contains(stored).then_some(Place::Address(stored))
        })
    }

    /// Where the call or jump that occupies `instruction` leads, past any stub of the linker's.
    pub(super) fn destination(&self, target: Target, instruction: Range<u64>) -> Place {
        match (target, &self.memory) {
            (Target::Computed, _) => Place::Unknown,
            (Target::Slot(_), None) => self.relocation_in(instruction).unwrap_or(Place::Unknown),
            (Target::Address(address), None) => {
                (self.relocation_in(instruction)).unwrap_or(Place::Address(address))
            }
            (Target::Slot(slot), Some(_)) => self.slot(slot).unwrap_or(Place::Unknown),
            (Target::Address(address), Some(memory)) => {
                let may_be_stub = self.set == InstructionSet::Aarch64
                    || !memory.has_sections
                    || !self.code.contains(address);
                let stub = may_be_stub.then(|| memory.segments.from(address));
                match stub.and_then(|code| stub_target(self.set, code, address)) {
                    Some(Target::Slot(slot)) => self.slot(slot).unwrap_or(Place::Unknown),
                    Some(Target::Address(far)) => Place::Address(far),
                    Some(Target::Computed) | None => Place::Address(address),
                }
            }
        }
    }

    /// As [`Self::destination`], for many calls in a finished file.
    pub(super) fn destinations(&self) -> impl FnMut(Target) -> Place {
        let mut known = HashMap::default();
        move |target| *(known.entry(target)).or_insert_with(|| self.destination(target, 0..0))
    }

    /// What the other instruction that occupies `instruction` refers to.
    #[inline]
    pub(super) fn referent(
        &self,
        reference: Option<Reference>,
        instruction: Range<u64>,
    ) -> Option<Place> {
        let Some(memory) = &self.memory else {
            // On AArch64 the relocation of any instruction may name the whole address.
            let may_refer = reference.is_some() || self.set == InstructionSet::Aarch64;
            let relocated = may_refer.then(|| self.relocation_in(instruction))?;
            return relocated.or(match reference {
                Some(Reference::Relative(address)) => Some(Place::Address(address)),
                Some(Reference::Absolute(_)) | None => None,
            });
        };
        match reference? {
            Reference::Relative(address) => {
                let held = memory.is_constant(address).then(|| self.slot(address));
                held.flatten().or(Some(Place::Address(address)))
            }
            Reference::Absolute(address) => {
                (memory.is_fixed && self.code.contains(address)).then_some(Place::Address(address))
            }
        }
    }
}

fn symbols_of<'a, H: FileHeader<Endian = Endianness>>(
    file: &File<'a, H>,
    kind: elf::SectionType,
) -> Result<Vec<Symbol<'a>>> {
    let table = file.table(kind)?;
    let symbol = |entry| Symbol::new(entry, file.endian, table.names.0);
    Ok(table.symbols.iter().map(symbol).collect())
}

/// Whether data holds the name of a file that tells which processor this is.
fn names_a_processor_file(data: &[u8]) -> bool {
    static FINDER: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new("/proc/"));
    FINDER.find_iter(data).any(|at| {
        let rest = &data[at + FINDER.needle().len()..];
        rest.starts_with(b"cpuinfo") || rest.starts_with(b"self/auxv")
    })
}
