//! Which sections reach the output. Linkers report only the faults of those.

use crate::linker::Linker;
use crate::linker::command::OutputKind;
use crate::linker::exports::Scope;
use crate::linker::resolution::{Binding, Place, Resolution, Use};
use crate::linker::symbols::SymbolId;
use crate::linker::units::UnitId;
use crate::summary::{References, Referent, Retention, SectionGraph, Visibility};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Fate {
    Dropped,
    /// It depends on a script, on LTO or on something else that is not shown.
    Unknown,
    Kept,
}

/// The fate of each section of each loaded object whose graph has been read.
pub(super) struct Liveness {
    graphs: Vec<Option<SectionGraph>>,
    fates: Vec<Vec<Fate>>,
}

struct Marker<'r, 'a> {
    resolution: &'r Resolution<'a, 'r>,
    graphs: &'r [Option<SectionGraph>],
    fates: Vec<Vec<Fate>>,
    /// The sections whose fate has risen, and whose references have yet to follow.
    pending: Vec<(UnitId, u32)>,
}

impl Liveness {
    pub(super) fn of(resolution: &Resolution) -> Self {
        let (link, table) = (resolution.link, &resolution.table);
        let options = &link.options;
        let mut graphs = vec![None; table.units.len()];
        for (id, unit) in resolution.loaded() {
            graphs[id] = unit.references(link).and_then(References::graph);
        }
        let counts = (graphs.iter()).map(|it| it.as_ref().map_or(0, SectionGraph::section_count));
        let mut marker = Marker {
            resolution,
            graphs: &graphs,
            fates: counts.map(|count| vec![Fate::Dropped; count]).collect(),
            pending: Vec::new(),
        };
        // A script may keep any section, and may discard any that nothing needs.
        let is_scripted = options.replaces_default_script || options.script_discards;
        for (id, _) in resolution.loaded().filter(|(_, unit)| unit.is_linked_in()) {
            let Some(graph) = &graphs[id] else {
                table
                    .entries_of(id)
                    .iter()
                    .for_each(|entry| marker.keep_symbol(entry.id(), Fate::Unknown));
                continue;
            };
            for (position, (section, _)) in (0..).zip(graph.sections()) {
                let fate = match section.retention {
                    _ if !options.gc_sections && !options.script_discards => Fate::Kept,
                    _ if is_scripted || resolution.is_open => Fate::Unknown,
                    Retention::Kept => Fate::Kept,
                    Retention::Uncertain => Fate::Unknown,
                    Retention::Collected => continue,
                };
                marker.keep(id, position, fate);
            }
        }
        if options.gc_sections || options.script_discards {
            marker.keep_roots();
            marker.follow_references();
        }
        let fates = marker.fates;
        Self { graphs, fates }
    }

    pub(super) fn of_section(&self, unit: UnitId, section: u32) -> Fate {
        let fate = self.fates[unit].get(section as usize);
        fate.copied().unwrap_or(Fate::Unknown)
    }

    pub(super) fn of_definition(&self, place: Place) -> Fate {
        let section = section_of(&self.graphs, place);
        section.map_or(Fate::Unknown, |it| self.of_section(place.unit(), it))
    }

    /// For each of a unit's `count` entries, the best fate among the sections that refer to it.
    pub(super) fn of_references(&self, unit: UnitId, count: usize) -> Option<Vec<Fate>> {
        let mut fates = vec![Fate::Dropped; count];
        let sections = self.graphs[unit].as_ref()?.sections();
        for ((_, references), &fate) in sections.zip(&self.fates[unit]) {
            for reference in references {
                if let Referent::Symbol(at) = reference.target
                    && let Some(held) = fates.get_mut(at as usize)
                {
                    *held = fate.max(*held);
                }
            }
        }
        Some(fates)
    }
}

fn section_of(graphs: &[Option<SectionGraph>], place: Place) -> Option<u32> {
    let graph = graphs[place.unit()].as_ref()?;
    *graph.homes.get(place.position as usize)?
}

impl Marker<'_, '_> {
    fn keep_roots(&mut self) {
        let resolution = self.resolution;
        let (table, options) = (&resolution.table, &resolution.link.options);
        let exports_all = options.output == OutputKind::Shared || options.export_dynamic;
        // A program exports symbols only if it has a dynamic symbol table.
        let has_dynamic_symbols = options.output == OutputKind::Pie
            || resolution.has_libraries()
            || match resolution.link.linker() {
                Linker::Gnu | Linker::Gold => false,
                Linker::Lld => resolution.link.version() < (20, 0),
                Linker::Mold => true,
            };
        let if_global = |binding: &Binding| match binding.visibility {
            Visibility::Hidden => Fate::Dropped,
            _ if options.selects_exports => Fate::Unknown,
            _ if options.output == OutputKind::Shared || binding.by_libraries != Use::None => {
                Fate::Kept
            }
            _ if exports_all && has_dynamic_symbols => Fate::Kept,
            // The definition takes the place of a library's, so the program exports it.
            _ if binding.in_library.is_some() => Fate::Kept,
            _ => Fate::Dropped,
        };
        let fate_of = |binding: &Binding| match (if_global(binding), binding.definition) {
            _ if binding.is_requested => Fate::Kept,
            (Fate::Dropped, _) | (_, None) => Fate::Dropped,
            (fate, Some(place)) => match resolution.scope(place) {
                Scope::Global => fate,
                Scope::Local if binding.by_libraries == Use::None => Fate::Dropped,
                Scope::Local | Scope::Unknown => Fate::Unknown,
            },
        };
        for (id, binding) in resolution.bindings.iter().enumerate() {
            self.keep_symbol(id, fate_of(binding));
        }
        for assignment in options.assignments {
            let fate = if assignment.provide {
                Fate::Unknown
            } else {
                Fate::Kept
            };
            for id in assignment
                .references
                .iter()
                .filter_map(|name| table.find(name))
            {
                self.keep_symbol(id, fate);
            }
        }
        for id in ["_init", "_fini"]
            .into_iter()
            .filter_map(|name| table.find(name))
            .chain(table.matching(options.undefined_globs))
        {
            self.keep_symbol(id, Fate::Unknown);
        }
    }

    fn follow_references(&mut self) {
        let (graphs, table) = (self.graphs, &self.resolution.table);
        while let Some((unit, position)) = self.pending.pop() {
            let fate = self.fates[unit][position as usize];
            let section = graphs[unit].as_ref().and_then(|it| it.section(position));
            for reference in section.into_iter().flat_map(|(_, references)| references) {
                match reference.target {
                    Referent::Section(other) => self.keep(unit, other, fate),
                    Referent::Symbol(at) => {
                        if let Some(entry) = table.entries_of(unit).get(at as usize) {
                            self.keep_symbol(entry.id(), fate);
                        }
                    }
                }
            }
        }
    }

    fn keep_symbol(&mut self, id: SymbolId, fate: Fate) {
        if fate != Fate::Dropped
            && let Some(place) = self.resolution.bindings[id].definition
            && let Some(section) = section_of(self.graphs, place)
        {
            self.keep(place.unit(), section, fate);
        }
    }

    fn keep(&mut self, unit: UnitId, position: u32, fate: Fate) {
        let resolution = self.resolution;
        if let Some(held) = self.fates[unit]
            .get_mut(position as usize)
            .filter(|held| **held < fate)
            && let Some(graph) = &self.graphs[unit]
            && graph
                .section(position)
                .is_some_and(|(section, _)| !resolution.discards(unit, section.comdat))
        {
            *held = fate;
            self.pending.push((unit, position));
        }
    }
}
