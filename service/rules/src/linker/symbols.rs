//! The symbols of all units, numbered so that each name is hashed only where it is listed.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use hashbrown::HashTable;

use super::Linker;
use super::command::Link;
use super::units::{Unit, UnitId};
use crate::summary::{Symbol, unversioned};

/// A position among the distinct names of a link.
pub(crate) type SymbolId = usize;

/// One unit's mention of a symbol.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    id: u32,
    pub(crate) symbol: Symbol,
}

impl Entry {
    pub(crate) fn id(&self) -> SymbolId {
        self.id as SymbolId
    }

    pub(crate) fn is_reference(&self) -> bool {
        self.symbol.kind.is_reference()
    }
}

/// What `--wrap` makes of one symbol.
#[derive(Clone, Copy)]
pub(super) struct Wrap {
    pub(super) symbol: SymbolId,
    /// `__wrap_SYMBOL`.
    pub(super) wrapper: SymbolId,
    /// `__real_SYMBOL`, if any unit mentions it.
    pub(super) real: Option<SymbolId>,
}

pub(crate) struct Table<'a> {
    pub(crate) units: Vec<Unit<'a>>,
    /// Each unit's entries, in the order of its symbol table. After those, a definition of a
    /// default version is listed again as `name@version`.
    pub(super) entries: Vec<Entry>,
    /// Where each unit's entries begin, and where the last ones end.
    starts: Vec<usize>,
    names: Vec<&'a str>,
    /// Positions in `names`. A map with the names as keys would take five times the memory.
    ids: HashTable<u32>,
    hasher: RandomState,
    /// The symbols `name@version`, by name and version.
    versioned: HashMap<(SymbolId, &'a str), SymbolId>,
    pub(super) wraps: Vec<Wrap>,
}

impl<'a> Table<'a> {
    pub(crate) fn new(link: &Link<'a>, units: Vec<Unit<'a>>) -> Self {
        let count: usize = units.iter().map(|unit| unit.symbols.table.len()).sum();
        let mut table = Self {
            units: Vec::new(),
            entries: Vec::with_capacity(count),
            starts: vec![0],
            // Most entries are references and inline functions, which repeat names.
            names: Vec::with_capacity(count / 2),
            ids: HashTable::with_capacity(count / 2),
            hasher: RandomState::default(),
            versioned: HashMap::new(),
            wraps: Vec::new(),
        };
        for unit in &units {
            table.add(link, unit);
        }
        table.units = units;
        for assignment in link.options.assignments {
            table.intern(assignment.symbol);
            assignment
                .references
                .iter()
                .for_each(|name| _ = table.intern(name));
        }
        link.requested()
            .chain(link.entry())
            .for_each(|name| _ = table.intern(name));
        for name in link.options.wrap {
            table.add_wrap(name);
        }
        table
    }

    fn add(&mut self, link: &Link, unit: &Unit<'a>) {
        // mold binds a shared library's references by name alone.
        let drops_wanted_versions = link.linker() == Linker::Mold && !unit.is_linked_in();
        // Early releases of it know a library's default version only by the bare name.
        let lists_defaults = unit.is_linked_in() || !link.is_mold_before((1, 11));
        let start = self.entries.len();
        let is_read = !unit.is_sectionless();
        for (mut name, symbol) in unit.symbols.table.iter().take_while(|_| is_read) {
            let mut entry = Entry { id: 0, symbol };
            if drops_wanted_versions && entry.is_reference() {
                name = unversioned(name);
            }
            entry.id = self.intern(name) as u32;
            self.entries.push(entry);
        }
        if lists_defaults && !unit.symbols.default_versions.is_empty() {
            for (position, at) in (0..).zip(start..self.entries.len()) {
                if let Some(version) = unit.symbols.default_version(position) {
                    let entry = self.entries[at];
                    let id = self.with_version(entry.id(), version) as u32;
                    self.entries.push(Entry { id, ..entry });
                }
            }
        }
        self.starts.push(self.entries.len());
    }

    fn intern(&mut self, name: &'a str) -> SymbolId {
        let hash = self.hasher.hash_one(name);
        if let Some(known) = self.find_by_hash(name, hash) {
            return known;
        }
        let id = match memchr::memchr(b'@', name.as_bytes()) {
            Some(at) => {
                let bare = self.intern(&name[..at]);
                self.with_version(bare, &name[at + 1..])
            }
            None => self.add_name(name),
        };
        self.names[id] = name;
        let rehash = |&id: &u32| self.hasher.hash_one(self.names[id as usize]);
        self.ids.insert_unique(hash, id as u32, rehash);
        id
    }

    fn add_name(&mut self, name: &'a str) -> SymbolId {
        self.names.push(name);
        self.names.len() - 1
    }

    fn with_version(&mut self, bare: SymbolId, version: &'a str) -> SymbolId {
        *self.versioned.entry((bare, version)).or_insert_with(|| {
            self.names.push(self.names[bare]);
            self.names.len() - 1
        })
    }

    fn add_wrap(&mut self, name: &'a str) {
        let real = self.find(&format!("__real_{name}"));
        if real.is_none() && self.find(name).is_none() {
            return;
        }
        let symbol = self.intern(name);
        // A wrapper that no unit mentions has no name to borrow; see `spelled`.
        let wrapper = (self.find(&format!("__wrap_{name}"))).unwrap_or_else(|| self.add_name(""));
        self.wraps.push(Wrap {
            symbol,
            wrapper,
            real,
        });
    }

    /// Turns the references of the units that `applies` picks as `--wrap` does. `adjust` gets each
    /// that turns, with the symbol that it had named.
    pub(super) fn redirect(
        &mut self,
        applies: impl Fn(&Unit<'a>) -> bool,
        adjust: impl Fn(SymbolId, &mut Symbol),
    ) {
        if self.wraps.is_empty() {
            return;
        }
        let mut targets: Vec<u32> = (0..self.names.len() as u32).collect();
        for wrap in &self.wraps {
            targets[wrap.symbol] = wrap.wrapper as u32;
            if let Some(real) = wrap.real {
                targets[real] = wrap.symbol as u32;
            }
        }
        for id in (0..self.units.len()).filter(|&id| applies(&self.units[id])) {
            let entries = &mut self.entries[self.starts[id]..self.starts[id + 1]];
            for entry in entries.iter_mut().filter(|entry| entry.is_reference()) {
                if targets[entry.id()] != entry.id {
                    adjust(entry.id(), &mut entry.symbol);
                    entry.id = targets[entry.id()];
                }
            }
        }
    }

    pub(crate) fn symbol_count(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn find(&self, name: &str) -> Option<SymbolId> {
        self.find_by_hash(name, self.hasher.hash_one(name))
    }

    fn find_by_hash(&self, name: &str, hash: u64) -> Option<SymbolId> {
        let found = self.ids.find(hash, |&id| self.names[id as usize] == name);
        found.map(|&id| id as SymbolId)
    }

    pub(crate) fn name(&self, id: SymbolId) -> &'a str {
        self.names[id]
    }

    /// As [`Table::name`], but also right for a symbol that only `--wrap` makes up.
    pub(crate) fn spelled(&self, id: SymbolId) -> String {
        match self.wraps.iter().find(|wrap| wrap.wrapper == id) {
            Some(wrap) => format!("__wrap_{}", self.names[wrap.symbol]),
            None => self.names[id].to_owned(),
        }
    }

    /// Each symbol `name@version`, as that of the bare name and its own.
    pub(crate) fn versions(&self) -> impl Iterator<Item = (SymbolId, SymbolId)> {
        self.versioned.iter().map(|(&(bare, _), &id)| (bare, id))
    }

    /// The symbols that match one of the patterns of `--undefined-glob`.
    pub(crate) fn matching(&self, patterns: &[String]) -> Vec<SymbolId> {
        let patterns = patterns
            .iter()
            .flat_map(|pattern| glob::Pattern::new(pattern));
        let each = patterns.flat_map(|pattern| {
            (0..self.names.len()).filter(move |&id| pattern.matches(self.names[id]))
        });
        each.collect()
    }

    pub(crate) fn entries_of(&self, unit: UnitId) -> &[Entry] {
        &self.entries[self.span(unit..unit + 1)]
    }

    pub(crate) fn definitions_of(&self, unit: UnitId) -> impl Iterator<Item = &Entry> {
        self.entries_of(unit)
            .iter()
            .filter(|entry| !entry.is_reference())
    }

    /// The positions of these units' entries.
    pub(super) fn span(&self, units: Range<UnitId>) -> Range<usize> {
        self.starts[units.start]..self.starts[units.end]
    }

    pub(super) fn unit_at(&self, entry: usize) -> UnitId {
        self.starts.partition_point(|&start| start <= entry) - 1
    }
}
