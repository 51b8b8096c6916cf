//! What each symbol stands for once loading is over, and which libraries the output runs with.

use foldhash::{HashMap, HashSet};

use super::Linker;
use super::command::Link;
use super::dependencies::{self, Dependencies};
use super::exports::{Scope, Scopes};
use super::loading::Loading;
use super::own_symbols;
use super::symbols::{Entry, SymbolId, Table};
use super::units::{Unit, UnitId, UnitKind};
use crate::arch::{Machine, Target};
use crate::summary::{Comdat, Gap, Signature, SymbolKind, Visibility};

/// An entry of a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    unit: u32,
    /// A position among the unit's entries.
    pub(crate) position: u32,
}

impl Place {
    pub(crate) fn unit(self) -> UnitId {
        self.unit as UnitId
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    #[default]
    None,
    Weak,
    Strong,
}

#[derive(Clone, Copy)]
pub(crate) struct Binding {
    /// The winning definition among the units that are linked in.
    pub(crate) definition: Option<Place>,
    /// The first definition among the shared libraries that are loaded.
    pub(crate) in_library: Option<Place>,
    /// Some library that comes only as another's dependency defines it.
    pub(crate) is_behind: bool,
    /// ld.lld has chosen a definition that it then discards with its COMDAT group.
    pub(crate) is_lost: bool,
    /// The first reference from an object is weak.
    pub(crate) is_first_wanted_weakly: bool,
    /// A script or an option defines it.
    pub(crate) is_assigned: bool,
    pub(crate) visibility: Visibility,
    pub(crate) by_objects: Use,
    pub(crate) by_libraries: Use,
    /// An option or a script refers to it.
    pub(crate) is_requested: bool,
}

/// Where a reference from an object ends up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Home {
    Object(Place),
    Library(Place),
    /// A script, an option or the linker defines it, or a library that is not loaded.
    Elsewhere,
    Nowhere,
}

pub(crate) struct Resolution<'a, 'l> {
    pub(crate) link: &'l Link<'a>,
    pub(crate) target: Option<Target>,
    pub(crate) table: Table<'a>,
    pub(crate) loading: Loading,
    pub(crate) bindings: Vec<Binding>,
    /// For each unit, whether each of its COMDAT groups lost to an earlier one.
    lost_groups: Vec<Vec<bool>>,
    /// Each strong definition that met an earlier one, which is its symbol's `definition`.
    pub(crate) duplicates: Vec<Place>,
    /// For each unit, the libraries that it names in `DT_NEEDED`.
    pub(crate) dependencies: Vec<Dependencies>,
    /// The shared libraries that the output names.
    pub(crate) kept_libraries: Vec<UnitId>,
    /// The shared libraries that come only as dependencies of those.
    pub(crate) libraries_behind: Vec<UnitId>,
    /// The link may have definitions and references that the request does not show.
    pub(crate) is_open: bool,
    /// The sections for which the linker defines `__start_NAME` and `__stop_NAME`.
    named_sections: HashSet<&'a str>,
    scopes: Scopes<'a>,
}

impl<'a, 'l> Resolution<'a, 'l> {
    /// `is_open` says that some input is missing from `units`.
    pub(crate) fn of(
        link: &'l Link<'a>,
        machine: Machine,
        units: Vec<Unit<'a>>,
        is_open: bool,
    ) -> Self {
        let mut table = Table::new(link, units);
        let loading = link.linker().load(link, machine, &mut table);
        let unbound = Binding {
            definition: None,
            in_library: None,
            is_behind: false,
            is_lost: false,
            is_first_wanted_weakly: false,
            is_assigned: false,
            visibility: Visibility::Default,
            by_objects: Use::None,
            by_libraries: Use::None,
            is_requested: false,
        };
        let mut resolution = Self {
            link,
            target: machine.target().ok(),
            bindings: vec![unbound; table.symbol_count()],
            dependencies: dependencies::of(link, &table.units),
            lost_groups: vec![Vec::new(); table.units.len()],
            table,
            loading,
            duplicates: Vec::new(),
            kept_libraries: Vec::new(),
            libraries_behind: Vec::new(),
            is_open,
            named_sections: HashSet::default(),
            scopes: Scopes::new(link.options.versions),
        };
        let is_partly_read = resolution.loaded().any(|(_, unit)| {
            let mut gaps = unit.symbols.gaps.iter().chain(&unit.record.gaps);
            gaps.any(|gap| matches!(gap, Gap::ModuleAssembly | Gap::Damaged))
                || link.follows_libraries_of(unit.module)
        });
        resolution.is_open |= is_partly_read;
        resolution.bind_units();
        resolution.choose_libraries();
        resolution.bind_command();
        resolution
    }

    /// The loaded units, in order.
    pub(crate) fn loaded(&self) -> impl Iterator<Item = (UnitId, &Unit<'a>)> + Clone {
        self.loading
            .order
            .iter()
            .map(|&id| (id, &self.table.units[id]))
    }

    pub(crate) fn unloaded(&self) -> impl Iterator<Item = (UnitId, &Unit<'a>)> + Clone {
        let units = self.table.units.iter().enumerate();
        units.filter(|&(id, _)| !self.loading.is_loaded[id])
    }

    pub(crate) fn has_lto(&self) -> bool {
        self.loaded().any(|(_, unit)| unit.kind == UnitKind::Lto)
    }

    /// Whether the definition that wins is machine code already, and no intermediate code.
    pub(crate) fn is_defined_by_object(&self, name: &str) -> bool {
        let definition = (self.table.find(name)).and_then(|id| self.bindings[id].definition);
        definition.is_some_and(|place| self.table.units[place.unit()].kind == UnitKind::Object)
    }

    pub(crate) fn entry_at(&self, place: Place) -> &Entry {
        &self.table.entries_of(place.unit())[place.position as usize]
    }

    pub(crate) fn absolute_value(&self, place: Place) -> Option<u64> {
        self.table.units[place.unit()]
            .symbols
            .absolute_value(place.position)
    }

    /// Whether the linker drops what a unit has in this COMDAT group.
    pub(crate) fn discards(&self, unit: UnitId, group: Option<Comdat>) -> bool {
        group.is_some_and(|group| self.lost_groups[unit].get(group.position()) == Some(&true))
    }

    pub(crate) fn home(&self, id: SymbolId) -> Home {
        let binding = &self.bindings[id];
        let may_import = binding.visibility == Visibility::Default;
        match (binding.definition, binding.in_library) {
            _ if binding.is_assigned => Home::Elsewhere,
            (Some(place), _) => Home::Object(place),
            _ if binding.is_lost => Home::Nowhere,
            (None, Some(place)) if may_import => Home::Library(place),
            // GNU ld adds a library's dependency if an option was the first to want it.
            _ if binding.is_behind
                && may_import
                && (self.link.options.copy_dt_needed_entries
                    || self
                        .link
                        .requested()
                        .any(|name| name == self.table.name(id)))
                && self.link.linker() == Linker::Gnu =>
            {
                Home::Elsewhere
            }
            _ if self.is_linkers_own(self.table.name(id)) => Home::Elsewhere,
            _ => Home::Nowhere,
        }
    }

    /// Whether a definition of default visibility can be seen from outside the output.
    pub(super) fn scope(&self, definition: Place) -> Scope {
        let entry = self.entry_at(definition);
        let name = self.table.name(entry.id());
        let unit = &self.table.units[definition.unit()];
        let scope = match self.link.state_of(unit.module).unexported {
            true => Scope::Local,
            false => self.scopes.of(name),
        };
        // Linkers differ on how a script bears on a symbol that names its own version.
        let has_version = || {
            let is_listed_again = definition.position as usize >= unit.symbols.table.len();
            is_listed_again
                || unit.symbols.default_version(definition.position).is_some()
                || name.contains('@')
        };
        match scope {
            Scope::Local if has_version() => Scope::Unknown,
            scope => scope,
        }
    }

    pub(super) fn has_libraries(&self) -> bool {
        self.loaded().any(|(_, unit)| !unit.is_linked_in())
    }

    pub(super) fn is_linkers_own(&self, name: &str) -> bool {
        match bounded_section(name) {
            Some(section) => self.named_sections.contains(section),
            None => own_symbols::defines(self.link, self.target, name),
        }
    }

    fn bind_units(&mut self) {
        // The unit that first had each COMDAT group. Most groups are named after a symbol.
        let mut owners = vec![None; self.table.symbol_count()];
        let mut other_owners = HashMap::default();
        for index in 0..self.loading.order.len() {
            let id = self.loading.order[index];
            let unit = self.table.units[id];
            self.named_sections
                .extend(unit.record.named_sections.iter().map(|name| &**name));
            let is_lost = |signature| {
                let (symbol, name) = match signature {
                    Signature::Symbol(at) => {
                        let entry = self.table.entries_of(id).get(at as usize);
                        (entry.map(Entry::id), "")
                    }
                    Signature::Other(name) => (self.table.find(name), name),
                };
                let owner = match symbol {
                    Some(symbol) => owners[symbol].get_or_insert(id as u32),
                    None => other_owners.entry(name).or_insert(id as u32),
                };
                *owner != id as u32
            };
            self.lost_groups[id] = unit.symbols.comdats.signatures().map(is_lost).collect();
            for position in 0..self.table.entries_of(id).len() as u32 {
                let place = Place {
                    unit: id as u32,
                    position,
                };
                match unit.is_linked_in() {
                    true => self.bind_from_object(place),
                    false => self.bind_from_library(place),
                }
            }
        }
    }

    fn bind_from_object(&mut self, place: Place) {
        let entry = *self.entry_at(place);
        let (id, kind) = (entry.id(), entry.symbol.kind);
        let is_discarded = self.discards(place.unit(), entry.symbol.comdat);
        let earlier = self.bindings[id]
            .definition
            .map(|earlier| (earlier, self.entry_at(earlier).symbol.kind));
        let binding = &mut self.bindings[id];
        // In ld.lld, the reference that shuts out a library's definition replaces the earlier ones.
        if self.link.linker() == Linker::Lld
            && kind == SymbolKind::WeakUndefined
            && binding.in_library.is_some()
            && binding.definition.is_none()
            && binding.visibility == Visibility::Default
            && entry.symbol.visibility != Visibility::Default
        {
            binding.by_objects = Use::Weak;
        }
        binding.visibility = binding.visibility.max(entry.symbol.visibility);
        binding.is_first_wanted_weakly |=
            binding.by_objects == Use::None && kind == SymbolKind::WeakUndefined;
        let loses = is_discarded && self.link.linker() == Linker::Lld;
        match (kind, earlier) {
            (
                SymbolKind::Defined,
                None | Some((_, SymbolKind::WeakDefined | SymbolKind::Common)),
            ) if loses => {
                (binding.definition, binding.is_lost) = (None, true);
                binding.by_objects = Use::Strong;
            }
            (SymbolKind::Undefined, _) => binding.by_objects = Use::Strong,
            (SymbolKind::WeakUndefined, _) => {
                binding.by_objects = binding.by_objects.max(Use::Weak)
            }
            (SymbolKind::Defined, _) if is_discarded => binding.by_objects = Use::Strong,
            _ if is_discarded || binding.is_lost => {}
            (SymbolKind::Defined, Some((earlier, SymbolKind::Defined))) => {
                self.duplicates
                    .extend((earlier.unit != place.unit).then_some(place));
            }
            (_, None)
            | (SymbolKind::Defined, _)
            | (SymbolKind::Common, Some((_, SymbolKind::WeakDefined))) => {
                binding.definition = Some(place)
            }
            (SymbolKind::WeakDefined | SymbolKind::Common, Some(_)) => {}
        }
    }

    fn bind_from_library(&mut self, place: Place) {
        let entry = *self.entry_at(place);
        let binding = &mut self.bindings[entry.id()];
        match entry.symbol.kind {
            SymbolKind::Undefined => binding.by_libraries = Use::Strong,
            SymbolKind::WeakUndefined => binding.by_libraries = binding.by_libraries.max(Use::Weak),
            _ => _ = binding.in_library.get_or_insert(place),
        }
    }

    fn choose_libraries(&mut self) {
        let (link, units) = (self.link, &self.table.units);
        let mut is_reached = vec![false; units.len()];
        for binding in self
            .bindings
            .iter()
            .filter(|it| it.by_objects == Use::Strong && it.definition.is_none())
        {
            binding
                .in_library
                .iter()
                .for_each(|place| is_reached[place.unit()] = true);
        }
        // A library that seems to supply nothing may be there for the part that is not shown.
        let is_kept = |&id: &UnitId| {
            let is_loaded = self.loading.is_loaded[id];
            units[id].kind == UnitKind::Shared
                && match link.state_of(units[id].module).as_needed {
                    true => {
                        self.is_open
                            || is_loaded && (is_reached[id] || link.linker() == Linker::Gnu)
                    }
                    false => is_loaded,
                }
        };
        let mut reached: Vec<UnitId> = (0..units.len()).filter(is_kept).collect();
        let kept = reached.len();

        let mut seen: HashSet<UnitId> = reached.iter().copied().collect();
        let mut next = 0;
        while let Some(&id) = reached.get(next) {
            let needed = self.dependencies[id].found.iter().copied();
            reached.extend(needed.filter(|&id| seen.insert(id)));
            next += 1;
        }
        self.libraries_behind = reached.split_off(kept);
        self.kept_libraries = reached;
        // What an open link keeps without having loaded it may serve the other libraries too.
        let unloaded = (self.kept_libraries.iter()).filter(|&&id| !self.loading.is_loaded[id]);
        for &id in self.libraries_behind.iter().chain(unloaded) {
            for entry in self.table.entries_of(id) {
                let binding = &mut self.bindings[entry.id()];
                binding.is_behind |= !entry.is_reference();
                if entry.symbol.kind == SymbolKind::Undefined && link.linker() == Linker::Gnu {
                    binding.by_libraries = Use::Strong;
                }
            }
        }
    }

    fn bind_command(&mut self) {
        let link = self.link;
        for id in link
            .requested()
            .chain(link.entry())
            .filter_map(|name| self.table.find(name))
        {
            self.bindings[id].is_requested = true;
        }
        for assignment in link.options.assignments {
            if let Some(id) = self.table.find(assignment.symbol) {
                let binding = &mut self.bindings[id];
                binding.is_assigned |= !assignment.provide || binding.definition.is_none();
            }
        }
    }
}

/// The section that a symbol such as `__start_NAME` bounds.
pub(crate) fn bounded_section(symbol: &str) -> Option<&str> {
    symbol
        .strip_prefix("__start_")
        .or_else(|| symbol.strip_prefix("__stop_"))
}
