//! The graph of an object's sections, from its relocations.

use object::read::elf::{FileHeader, Rel, Rela, SectionHeader};
use object::{Endianness, elf};
use subtarget_rules::summary::{
    Addressing, Reference, References, Referent, Retention, Section, SectionGraph, Str,
};

use super::addressing::Relocations;
use super::object_symbols::is_identifier;
use super::{File, damaged};
use crate::budget::Budget;
use crate::error::Result;

/// Collects one section's references at a time, each of them once.
struct Collector {
    relocations: Relocations,
    /// What each index of the symbol table stands for.
    referents: Vec<Option<Referent>>,
    /// For each allocated section, whether it holds code.
    is_code: Vec<bool>,
    /// For each section and then each global symbol: which section last referred to it, counted
    /// from 1, and a bit for each way in which it did.
    seen: Vec<(u32, u8)>,
    found: Vec<Reference>,
    graph: SectionGraph,
    relocation_names: Vec<(Addressing, Str)>,
}

#[derive(Clone, Copy)]
struct Source {
    position: u32,
    is_writable: bool,
    is_unwind_table: bool,
}

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    pub(super) fn references(&self) -> Result<References> {
        let (endian, budget) = (self.endian, &Budget::for_part(self.bytes.len()));
        let (groups, names) = (self.groups(budget)?, self.section_names()?);
        let numbered = self.sections.iter().enumerate().skip(1);
        let allocated = numbered.filter(|(_, section)| self.has(section, elf::SHF_ALLOC));
        let allocated: Vec<_> = allocated.collect();
        let mut collector = self.collector(&allocated)?;
        let mut tables: Vec<_> = (self.real_sections())
            .filter(|it| {
                matches!(
                    it.sh_type(endian),
                    elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL
                )
            })
            .map(|table| (table.sh_info(endian) as usize, table))
            .collect();
        tables.sort_by_key(|(target, _)| *target);
        let mut tables = tables.into_iter().peekable();
        for (position, (index, section)) in (0..).zip(allocated) {
            let name = names.get(section.sh_name(endian), budget)?;
            let source = Source {
                position,
                is_writable: self.has(section, elf::SHF_WRITE),
                is_unwind_table: name == b".eh_frame" || name == b".sframe",
            };
            while let Some((target, table)) = tables.next_if(|(target, _)| *target <= index) {
                if target == index {
                    budget.charge(self.data(table)?.len())?;
                    self.scan(table, source, &mut collector)?;
                }
            }
            let section = Section {
                retention: self.retention(section, name, source),
                comdat: groups.of_section(index),
            };
            collector.graph.push(section, collector.found.drain(..));
        }
        let (are_known, names) = (
            collector.relocations.are_known(),
            collector.relocation_names,
        );
        Ok(References::new(&collector.graph, are_known, names))
    }

    fn collector(&self, allocated: &[(usize, &H::SectionHeader)]) -> Result<Collector> {
        let (endian, table) = (self.endian, self.object_table()?);
        let mut positions = vec![None; self.sections.len()];
        for (position, (index, _)) in (0..).zip(allocated) {
            positions[*index] = Some(position);
        }
        let home = |index| *positions.get(table.section_of(index, endian)?)?;
        let referent = |(index, global): (usize, Option<u32>)| match global {
            Some(position) => Some(Referent::Symbol(position)),
            None => home(index).map(Referent::Section),
        };
        let relocations = Relocations::of(self.header.e_machine(endian), self.header.is_class_64());
        let mut graph = SectionGraph::default();
        graph.homes = table.globals().map(|(index, _)| home(index)).collect();
        let is_code = |(_, section): &(usize, _)| self.has(*section, elf::SHF_EXECINSTR);
        Ok(Collector {
            relocations,
            referents: table
                .positions()
                .into_iter()
                .enumerate()
                .map(referent)
                .collect(),
            is_code: allocated.iter().map(is_code).collect(),
            seen: vec![(0, 0); allocated.len() + graph.homes.len()],
            found: Vec::new(),
            graph,
            relocation_names: Vec::new(),
        })
    }

    fn scan(&self, table: &H::SectionHeader, from: Source, into: &mut Collector) -> Result<()> {
        let (endian, bytes, flaw) = (self.endian, self.bytes, |_| damaged("relocation table"));
        if let Some((entries, _)) = table.rela(endian, bytes).map_err(flaw)? {
            let mips = self.header.is_mips64el(endian);
            for entry in entries {
                into.add(from, entry.r_sym(endian, mips), entry.r_type(endian, mips));
            }
        } else if let Some((entries, _)) = table.rel(endian, bytes).map_err(flaw)? {
            for entry in entries {
                into.add(from, entry.r_sym(endian), entry.r_type(endian));
            }
        } else if let Some((entries, _)) = table.crel(endian, bytes).map_err(flaw)? {
            for entry in entries {
                let entry = entry.map_err(flaw)?;
                into.add(from, entry.r_sym, entry.r_type);
            }
        }
        Ok(())
    }

    fn retention(&self, section: &H::SectionHeader, name: &[u8], source: Source) -> Retention {
        match section.sh_type(self.endian) {
            _ if self.has(section, elf::SHF_LINK_ORDER) => Retention::Uncertain,
            _ if self.has(section, elf::SHF_GNU_RETAIN) => Retention::Kept,
            elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => Retention::Kept,
            elf::SHT_NOTE if self.has(section, elf::SHF_GROUP) => Retention::Uncertain,
            elf::SHT_NOTE => Retention::Kept,
            _ if matches!(name, b".init" | b".fini") => Retention::Kept,
            _ if name.starts_with(b".ctors") || name.starts_with(b".dtors") => Retention::Kept,
            _ if source.is_unwind_table || is_identifier(name) => Retention::Uncertain,
            _ if name.starts_with(b".init") || name.starts_with(b".fini") => Retention::Uncertain,
            _ => Retention::Collected,
        }
    }
}

impl Collector {
    #[inline]
    fn add(&mut self, from: Source, symbol: u32, kind: elf::RelocationType) {
        let Some(&Some(target)) = self.referents.get(symbol as usize) else {
            return;
        };
        let mut dependence = self.relocations.dependence(kind, from.is_writable);
        let (slot, home) = match target {
            Referent::Symbol(at) => (
                self.is_code.len() + at as usize,
                self.graph.homes[at as usize],
            ),
            Referent::Section(at) => {
                dependence.take_if(|(addressing, _)| *addressing == Addressing::PcRelative);
                (at as usize, Some(at))
            }
        };
        // An unwind table describes code without keeping it, and linkers rewrite its pointers.
        if from.is_unwind_table {
            if home.is_some_and(|home| self.is_code[home as usize]) {
                return;
            }
            dependence = None;
        }
        let addressing = dependence.map_or(Addressing::Independent, |(addressing, _)| addressing);
        let (last, ways) = &mut self.seen[slot];
        if *last != from.position + 1 {
            (*last, *ways) = (from.position + 1, 0);
        }
        let is_loop = dependence.is_none() && target == Referent::Section(from.position);
        if is_loop || *ways & 1 << addressing as u8 != 0 {
            return;
        }
        *ways |= 1 << addressing as u8;
        self.found.push(Reference { target, addressing });
        let names = &mut self.relocation_names;
        if let Some((_, name)) = dependence
            && names.iter().all(|(named, _)| *named != addressing)
        {
            names.push((addressing, name.into()));
        }
    }
}
