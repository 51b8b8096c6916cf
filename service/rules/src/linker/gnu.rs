//! Which units GNU ld and gold load. They search an archive where it stands, for the symbols that
//! are wanted by then, and come back to it only within a group.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashSet;

use super::Linker;
use super::command::{Assignment, Link};
use super::loading::{Loading, Source};
use super::symbols::{Entry, SymbolId, Table};
use super::units::{UnitId, UnitKind};
use crate::summary::{Listing, SymbolKind, SymbolType, Visibility};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unseen,
    WeaklyWanted,
    Wanted(Source),
    Common(Source),
    /// A shared library defines it. A common symbol displaces a function or a weak definition.
    Shared {
        yields_to_common: bool,
    },
    WeaklyDefined,
    Defined,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    state: State,
    /// Its visibility is not the default, so no shared library can supply it.
    is_confined: bool,
    wanted_by_object: bool,
    wanted_by_library: bool,
    /// The last entry of an archive's index that names it, until it is first wanted.
    last_offer: Option<u32>,
}

struct Loader<'a, 't> {
    link: &'t Link<'t>,
    table: &'t Table<'a>,
    is_gold: bool,
    slots: Vec<Slot>,
    /// For each entry of an index, the previous one for the same symbol.
    earlier_offers: Vec<Option<u32>>,
    /// The entries of all indices whose symbols have been wanted. Searching these in order pulls
    /// what a pass over a whole index would, and so no chain of members takes quadratic time.
    wanted_offers: BTreeSet<usize>,
    /// How often a symbol has become undefined. A pass is repeated only if it has raised this.
    undefined_count: usize,
    sonames: HashSet<&'a str>,
    /// What the loaded shared libraries name in `DT_NEEDED`.
    needed: HashSet<&'a str>,
    needed_inputs: HashSet<u32>,
    loading: Loading,
}

/// An archive's members, or any other single unit.
#[derive(Clone)]
struct Item {
    units: Range<UnitId>,
    input: usize,
}

pub(super) fn load(link: &Link, table: &mut Table) -> Loading {
    let is_gold = link.linker() == Linker::Gold;
    table.redirect(|unit| !is_gold || unit.is_linked_in(), |_, _| {});
    let mut loader = Loader::new(link, table);
    link.requested()
        .chain(link.entry())
        .for_each(|name| loader.request(name));

    let items = items(table);
    let mut assignments = link.options.assignments.iter().peekable();
    let group_of = |item: &Item| link.inputs[item.input].state.group;
    let groups = items.chunk_by(|a, b| group_of(a) != 0 && group_of(a) == group_of(b));
    for group in groups.clone() {
        let undefined = loader.undefined_count;
        for item in group {
            // gold reads the scripts of options before any input.
            while let Some(due) = assignments.next_if(|it| is_gold || it.position <= item.input) {
                loader.assign(due);
            }
            loader.visit(item);
        }
        loader.search_again(group, undefined);
    }
    assignments.for_each(|due| loader.assign(due));

    // After LTO, the linker goes once more through all that follows the first file that it compiled.
    let compiled = loader
        .loading
        .order
        .iter()
        .filter(|&&id| table.units[id].kind == UnitKind::Lto);
    if let Some(&first) = compiled.min() {
        for group in groups.filter(|group| group.iter().any(|item| item.units.end > first)) {
            let undefined = loader.undefined_count;
            group.iter().for_each(|item| loader.visit(item));
            loader.search_again(group, undefined);
        }
    }
    loader.loading
}

fn items(table: &Table) -> Vec<Item> {
    let mut start = 0;
    let runs = table
        .units
        .chunk_by(|a, b| a.archive.is_some() && a.archive == b.archive);
    let each = runs.map(|run| {
        start += run.len();
        Item {
            units: start - run.len()..start,
            input: run[0].module.input,
        }
    });
    each.collect()
}

impl<'a, 't> Loader<'a, 't> {
    fn new(link: &'t Link<'t>, table: &'t Table<'a>) -> Self {
        let mut slots = vec![Slot::default(); table.symbol_count()];
        let mut earlier_offers = vec![None; table.entries.len()];
        for (id, unit) in table.units.iter().enumerate() {
            if unit.archive.is_some() && unit.record.listing != Listing::Unlisted {
                let offers = table
                    .span(id..id + 1)
                    .filter(|&at| !table.entries[at].is_reference());
                for at in offers {
                    earlier_offers[at] =
                        slots[table.entries[at].id()].last_offer.replace(at as u32);
                }
            }
        }
        Self {
            link,
            table,
            is_gold: link.linker() == Linker::Gold,
            slots,
            earlier_offers,
            wanted_offers: BTreeSet::new(),
            undefined_count: 0,
            sonames: HashSet::default(),
            needed: HashSet::default(),
            needed_inputs: HashSet::default(),
            loading: Loading::new(table),
        }
    }

    fn request(&mut self, name: &str) {
        if let Some(id) = self.table.find(name)
            && let State::Unseen | State::WeaklyWanted = self.slots[id].state
        {
            self.want(id, State::Wanted(Source::Request));
        }
    }

    fn assign(&mut self, assignment: &Assignment) {
        let Some(id) = self.table.find(assignment.symbol) else {
            return;
        };
        let is_wanted = matches!(self.slots[id].state, State::Wanted(_) | State::WeaklyWanted);
        if is_wanted || !assignment.provide {
            assignment
                .references
                .iter()
                .for_each(|name| self.request(name));
            self.slots[id].state = State::Defined;
        }
    }

    /// Goes through a group until it leaves nothing more undefined. `undefined` is the count from
    /// before the first pass.
    fn search_again(&mut self, group: &[Item], mut undefined: usize) {
        while group.len() > 1 && undefined < self.undefined_count {
            undefined = self.undefined_count;
            group.iter().for_each(|item| self.visit(item));
        }
    }

    fn visit(&mut self, item: &Item) {
        let id = item.units.start;
        let unit = &self.table.units[id];
        match unit.kind {
            _ if unit.archive.is_some() => self.search(self.table.span(item.units.clone())),
            _ if self.loading.is_loaded[id] => {}
            UnitKind::Object | UnitKind::Lto => self.load(id),
            UnitKind::Shared => self.open_library(id),
            UnitKind::Indirect => {}
        }
    }

    /// Passes over an archive's index until a pass leaves nothing more undefined.
    fn search(&mut self, index: Range<usize>) {
        let (mut cursor, mut undefined) = (index.start, self.undefined_count);
        loop {
            let Some(&at) = self.wanted_offers.range(cursor..index.end).next() else {
                if undefined == self.undefined_count {
                    return;
                }
                (cursor, undefined) = (index.start, self.undefined_count);
                continue;
            };
            self.wanted_offers.remove(&at);
            cursor = at;
            let (entry, unit) = (&self.table.entries[at], self.table.unit_at(at));
            let is_data = entry.symbol.kind == SymbolKind::Defined
                && entry.symbol.symbol_type != SymbolType::Function;
            let by = match self.slots[entry.id()].state {
                _ if self.loading.is_loaded[unit] => continue,
                State::Wanted(by) => by,
                State::Common(by) if is_data && !self.is_gold => by,
                _ => continue,
            };
            self.loading.explain(unit, entry.id(), by);
            self.load(unit);
        }
    }

    /// GNU ld forgets a library under `--as-needed` that supplies nothing where it stands.
    fn open_library(&mut self, id: UnitId) {
        let unit = &self.table.units[id];
        let (state, soname) = (self.link.state_of(unit.module), unit.soname());
        if soname.is_some_and(|name| self.sonames.contains(name)) {
            return;
        }
        let comes_anyway = self.needed_inputs.contains(&(unit.module.input as u32))
            || soname.is_some_and(|name| self.needed.contains(name));
        let supplies = |entry: &Entry| {
            let slot = self.slots[entry.id()];
            let is_open = match slot.state {
                State::Wanted(_) => true,
                State::Common(_) => !yields_to_common(entry),
                _ => false,
            };
            is_open
                && !slot.is_confined
                && (slot.wanted_by_object || slot.wanted_by_library && !comes_anyway)
        };
        if state.as_needed && !self.is_gold && !self.table.definitions_of(id).any(supplies) {
            return;
        }
        self.sonames.extend(soname);
        self.needed_inputs.extend(state.needed);
        let needed = unit
            .record
            .dynamic
            .iter()
            .flat_map(|dynamic| &dynamic.needed);
        self.needed.extend(needed.map(|name| &**name));
        self.load(id);
    }

    fn load(&mut self, unit: UnitId) {
        self.loading.add(unit);
        let is_shared = self.table.units[unit].kind == UnitKind::Shared;
        for entry in self.table.entries_of(unit) {
            match is_shared {
                true => self.add_from_library(entry, Source::unit(unit)),
                false => self.add_from_object(entry, Source::unit(unit)),
            }
        }
    }

    fn add_from_object(&mut self, entry: &Entry, by: Source) {
        let slot = &mut self.slots[entry.id()];
        if entry.symbol.visibility != Visibility::Default && !self.is_gold {
            slot.is_confined = true;
            if let State::Shared { .. } = slot.state {
                slot.state = State::Unseen;
                if slot.wanted_by_object || slot.wanted_by_library {
                    self.want(entry.id(), State::Wanted(by));
                }
            }
        }
        let slot = &mut self.slots[entry.id()];
        let kind = entry.symbol.kind;
        slot.wanted_by_object |= matches!(kind, SymbolKind::Undefined | SymbolKind::Common);
        match (kind, slot.state) {
            (SymbolKind::Undefined, State::Unseen | State::WeaklyWanted) => {
                self.want(entry.id(), State::Wanted(by))
            }
            (SymbolKind::WeakUndefined, State::Unseen) => slot.state = State::WeaklyWanted,
            (SymbolKind::Undefined | SymbolKind::WeakUndefined, _) => {}
            (SymbolKind::Defined, _) => slot.state = State::Defined,
            (_, State::Defined | State::Common(_)) => {}
            (SymbolKind::WeakDefined, _) => slot.state = State::WeaklyDefined,
            (
                SymbolKind::Common,
                State::Shared {
                    yields_to_common: false,
                },
            ) => {}
            (SymbolKind::Common, _) => self.want(entry.id(), State::Common(by)),
        }
    }

    fn add_from_library(&mut self, entry: &Entry, by: Source) {
        let slot = &mut self.slots[entry.id()];
        let shared = State::Shared {
            yields_to_common: yields_to_common(entry),
        };
        slot.wanted_by_library |= entry.symbol.kind == SymbolKind::Undefined;
        match (entry.symbol.kind, slot.state) {
            (SymbolKind::Undefined, State::WeaklyWanted) if self.is_gold => {}
            (SymbolKind::Undefined, State::Unseen | State::WeaklyWanted) => {
                self.want(entry.id(), State::Wanted(by))
            }
            (SymbolKind::WeakUndefined, State::Unseen) => slot.state = State::WeaklyWanted,
            _ if entry.is_reference() || slot.is_confined => {}
            (_, State::Unseen | State::WeaklyWanted | State::Wanted(_)) => slot.state = shared,
            (_, State::Common(_)) if !yields_to_common(entry) => slot.state = shared,
            _ => {}
        }
    }

    /// Puts a symbol in a state that can pull a member.
    fn want(&mut self, id: SymbolId, state: State) {
        let slot = &mut self.slots[id];
        self.undefined_count +=
            usize::from(slot.state == State::Unseen || matches!(state, State::Wanted(_)));
        slot.state = state;
        let offers = std::iter::successors(slot.last_offer.take(), |&at| {
            self.earlier_offers[at as usize]
        });
        self.wanted_offers.extend(offers.map(|at| at as usize));
    }
}

pub(super) fn yields_to_common(definition: &Entry) -> bool {
    definition.symbol.kind == SymbolKind::WeakDefined
        || matches!(
            definition.symbol.symbol_type,
            SymbolType::Function | SymbolType::ZeroFilled
        )
}
