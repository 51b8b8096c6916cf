//! Which units ld.lld loads. An archive's offers stand for the whole link, wherever it is named.

use foldhash::HashSet;

use super::command::Link;
use super::loading::{Loading, Source};
use super::symbols::{Entry, SymbolId, Table};
use super::units::{Unit, UnitId, UnitKind};
use crate::arch::Machine;
use crate::summary::{SymbolKind, Visibility};

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Unseen,
    Wanted(Want),
    /// A unit that is not loaded defines it.
    Offered(UnitId),
    Shared,
    Common(Source),
    Defined {
        is_weak: bool,
    },
}

#[derive(Clone, Copy)]
struct Want {
    /// Whoever mentioned the symbol first.
    by: Source,
    weak: bool,
    /// Only shared libraries have mentioned it, so the next reference decides whether it is weak.
    only_shared: bool,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    state: State,
    /// Its visibility is not the default, so no shared library can supply it.
    is_confined: bool,
    is_referenced: bool,
}

struct Loader<'a, 't> {
    table: &'t Table<'a>,
    fortran_common: bool,
    slots: Vec<Slot>,
    loading: Loading,
}

pub(super) fn load(link: &Link, machine: Machine, table: &mut Table) -> Loading {
    let mut loader = Loader {
        table,
        fortran_common: link.options.fortran_common,
        slots: vec![Slot::default(); table.symbol_count()],
        loading: Loading::new(table),
    };
    link.requested().for_each(|name| loader.request_named(name));
    let mut sonames = HashSet::default();
    for (id, unit) in table.units.iter().enumerate() {
        match unit.kind {
            UnitKind::Indirect => {}
            UnitKind::Shared if unit.soname().is_some_and(|name| !sonames.insert(name)) => {}
            _ if unit.archive.is_some() => loader.offer(id),
            _ => loader.load(id),
        }
    }
    link.entry()
        .into_iter()
        .for_each(|name| loader.request_named(name));
    for id in table.matching(link.options.undefined_globs) {
        if let State::Offered(_) = loader.slots[id].state {
            loader.request(id, Source::Request);
        }
    }
    loader.follow_scripts(link);
    loader.pull_libcalls(link, machine);
    let weakly_wrapped = loader.pull_wrappers();
    let loading = loader.loading;
    table.redirect(Unit::is_linked_in, |wrapped, reference| {
        // A wrapper is a symbol of its own, which starts with the binding of the wrapped one.
        reference.visibility = Visibility::Default;
        if weakly_wrapped.contains(&wrapped) {
            reference.kind = SymbolKind::WeakUndefined;
        }
    });
    loading
}

impl Loader<'_, '_> {
    fn request_named(&mut self, name: &str) {
        if let Some(id) = self.table.find(name) {
            self.request(id, Source::Request);
        }
    }

    fn request(&mut self, id: SymbolId, by: Source) {
        if let Some(pulled) = self.refer(
            id,
            Want {
                by,
                weak: false,
                only_shared: false,
            },
        ) {
            self.load(pulled);
        }
    }

    /// A script's definitions keep no member out, but its references pull some in.
    fn follow_scripts(&mut self, link: &Link) {
        let mut waiting: Vec<_> = link.options.assignments.iter().collect();
        loop {
            let counts = |symbol| {
                let slot = self.table.find(symbol).map(|id| self.slots[id]);
                slot.is_some_and(|slot| {
                    slot.is_referenced
                        && !matches!(slot.state, State::Defined { .. } | State::Common(_))
                })
            };
            let due: Vec<_> = waiting
                .extract_if(.., |it| !it.provide || counts(it.symbol))
                .collect();
            if due.is_empty() {
                return;
            }
            due.iter()
                .flat_map(|it| it.references)
                .for_each(|name| self.request_named(name));
        }
    }

    /// If any bitcode is loaded, loads the bitcode that offers functions which code generation may
    /// call: afterwards it would be too late.
    fn pull_libcalls(&mut self, link: &Link, machine: Machine) {
        let is_lto = |unit: UnitId| self.table.units[unit].kind == UnitKind::Lto;
        if !self.loading.order.iter().any(|&unit| is_lto(unit)) {
            return;
        }
        let mut calls: Vec<_> = machine
            .runtime_calls(link.toolchain)
            .filter_map(|name| self.table.find(name))
            .collect();
        calls.sort_unstable_by_key(|&id| self.table.name(id));
        for id in calls {
            if matches!(self.slots[id].state, State::Offered(unit) if self.table.units[unit].kind == UnitKind::Lto)
            {
                self.request(id, Source::Libcall);
            }
        }
    }

    /// The wrapper is wanted once anything mentions the symbol, even an offer. Returns the symbols
    /// whose definition is weak, and whose wrappers are therefore wanted only weakly.
    fn pull_wrappers(&mut self) -> HashSet<SymbolId> {
        let mut weakly_wrapped = HashSet::default();
        let is_strong = |slot: Slot| {
            !matches!(
                slot.state,
                State::Unseen | State::Wanted(Want { weak: true, .. })
            )
        };
        for wrap in &self.table.wraps {
            if let State::Defined { is_weak: true } = self.slots[wrap.symbol].state {
                weakly_wrapped.insert(wrap.symbol);
            } else if is_strong(self.slots[wrap.symbol]) {
                self.request(wrap.wrapper, Source::Request);
            }
            if wrap.real.is_some_and(|real| is_strong(self.slots[real])) {
                self.request(wrap.symbol, Source::Request);
            }
        }
        weakly_wrapped
    }

    fn offer(&mut self, unit: UnitId) {
        for entry in self.table.definitions_of(unit) {
            let state = &mut self.slots[entry.id()].state;
            let by = match *state {
                State::Unseen | State::Wanted(Want { weak: true, .. }) => {
                    *state = State::Offered(unit);
                    continue;
                }
                State::Wanted(want) => want.by,
                State::Common(by)
                    if self.fortran_common && entry.symbol.kind == SymbolKind::Defined =>
                {
                    by
                }
                State::Offered(_) | State::Shared | State::Common(_) | State::Defined { .. } => {
                    continue;
                }
            };
            self.loading.explain(unit, entry.id(), by);
            return self.load(unit);
        }
    }

    /// Loads a unit and, depth first, all that it pulls. The stack is explicit because a chain can
    /// be as long as the link.
    fn load(&mut self, first: UnitId) {
        let table = self.table;
        self.enter(first);
        let mut stack = vec![(first, table.entries_of(first).iter())];
        while let Some((unit, entries)) = stack.last_mut() {
            let is_shared = table.units[*unit].kind == UnitKind::Shared;
            match entries.next() {
                None => drop(stack.pop()),
                Some(entry) if entry.is_reference() => {
                    let want = Want {
                        by: Source::unit(*unit),
                        weak: entry.symbol.kind == SymbolKind::WeakUndefined,
                        only_shared: is_shared,
                    };
                    if !is_shared {
                        self.confine(entry);
                    }
                    if let Some(pulled) = self.refer(entry.id(), want) {
                        self.enter(pulled);
                        stack.push((pulled, table.entries_of(pulled).iter()));
                    }
                }
                Some(entry) if is_shared => {
                    let slot = &mut self.slots[entry.id()];
                    if !slot.is_confined
                        && matches!(
                            slot.state,
                            State::Unseen | State::Wanted(_) | State::Offered(_)
                        )
                    {
                        slot.state = State::Shared;
                    }
                }
                Some(_) => {}
            }
        }
    }

    /// Begins to load a unit. Its definitions go before all of its references, except in a shared
    /// library, which is taken in one pass.
    fn enter(&mut self, unit: UnitId) {
        self.loading.add(unit);
        if self.table.units[unit].kind == UnitKind::Shared {
            return;
        }
        for entry in self.table.definitions_of(unit) {
            let state = &mut self.slots[entry.id()].state;
            *state = match (*state, entry.symbol.kind) {
                (State::Defined { is_weak: false }, _)
                | (State::Common(_), SymbolKind::WeakDefined) => continue,
                (_, SymbolKind::Common) => State::Common(Source::unit(unit)),
                (_, kind) => State::Defined {
                    is_weak: kind == SymbolKind::WeakDefined,
                },
            };
        }
    }

    fn confine(&mut self, reference: &Entry) {
        if reference.symbol.visibility != Visibility::Default {
            let slot = &mut self.slots[reference.id()];
            slot.is_confined = true;
            if let State::Shared = slot.state {
                slot.state = State::Unseen;
            }
        }
    }

    /// Returns the unit that the reference pulls, which the caller must load.
    fn refer(&mut self, id: SymbolId, new: Want) -> Option<UnitId> {
        let slot = &mut self.slots[id];
        slot.is_referenced = true;
        match &mut slot.state {
            State::Unseen => slot.state = State::Wanted(new),
            &mut State::Offered(unit) if !new.weak => {
                self.loading.explain(unit, id, new.by);
                return Some(unit);
            }
            // A shared library's reference never makes an earlier one stronger.
            State::Wanted(want) if !new.only_shared => {
                want.weak = new.weak && (want.weak || want.only_shared);
                want.only_shared = false;
            }
            _ => {}
        }
        None
    }
}
