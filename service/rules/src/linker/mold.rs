//! Which units mold loads. It ranks the definitions of all inputs, loaded or not, and then keeps
//! whatever the references reach.

use foldhash::HashSet;

use super::command::Link;
use super::loading::{Loading, Source};
use super::symbols::{SymbolId, Table};
use super::units::{UnitId, UnitKind};
use crate::summary::{SymbolKind, Visibility};

/// Each hidden symbol that a library won makes mold rank again. Real links need one repeat.
const MOST_RANKINGS: usize = 16;

/// The least rank wins; among equals, the first input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Assigned,
    Defined,
    Weak,
    /// A definition in a shared library or in a unit that is not loaded.
    Offered,
    WeaklyOffered,
    Common,
    OfferedCommon,
    Undefined,
}

struct Loader<'a, 't> {
    link: &'t Link<'t>,
    table: &'t Table<'a>,
    /// The units that take part, which a second library with one soname does not.
    candidates: Vec<UnitId>,
    winners: Vec<(Rank, UnitId)>,
    is_hidden: Vec<bool>,
    loading: Loading,
}

pub(super) fn load(link: &Link, table: &mut Table) -> Loading {
    table.redirect(|unit| unit.is_linked_in(), |_, _| {});
    let mut sonames = HashSet::default();
    let candidates = (0..table.units.len()).filter(|&id| {
        let unit = &table.units[id];
        unit.kind != UnitKind::Indirect && unit.soname().is_none_or(|name| sonames.insert(name))
    });
    let mut loader = Loader {
        link,
        table,
        candidates: candidates.collect(),
        winners: Vec::new(),
        is_hidden: vec![false; table.symbol_count()],
        loading: Loading::new(table),
    };
    // From 2.38 on, the first ranking takes even a plain object for one that only offers.
    let mut is_ranked = !link.is_mold_before((2, 38));
    if is_ranked {
        loader.rank();
    }
    for &id in &loader.candidates {
        let unit = &table.units[id];
        let may_drop = unit.kind == UnitKind::Shared && link.state_of(unit.module).as_needed;
        if unit.archive.is_none() && !may_drop {
            loader.loading.add(id);
        }
    }
    for _ in 0..MOST_RANKINGS {
        if !std::mem::take(&mut is_ranked) {
            loader.rank();
        }
        loader.follow_references();
        let mut won = loader.winners.iter().zip(&loader.is_hidden);
        let misplaced = won.any(|(&(rank, unit), &is_hidden)| {
            is_hidden
                && matches!(rank, Rank::Offered | Rank::WeaklyOffered)
                && !table.units[unit].is_linked_in()
        });
        if !misplaced || link.is_mold_before((2, 34)) {
            break;
        }
    }
    loader.loading.order.sort_unstable();
    loader.loading
}

impl Loader<'_, '_> {
    fn rank(&mut self) {
        self.winners = vec![(Rank::Undefined, 0); self.table.symbol_count()];
        for &unit in &self.candidates {
            let is_shared = !self.table.units[unit].is_linked_in();
            let only_offers = is_shared || !self.loading.is_loaded[unit];
            for entry in self.table.definitions_of(unit) {
                let rank = match (entry.symbol.kind, only_offers) {
                    _ if is_shared && self.is_hidden[entry.id()] => continue,
                    (SymbolKind::Common, false) => Rank::Common,
                    (SymbolKind::Common, true) => Rank::OfferedCommon,
                    (SymbolKind::WeakDefined, false) => Rank::Weak,
                    (SymbolKind::WeakDefined, true) => Rank::WeaklyOffered,
                    (_, false) => Rank::Defined,
                    (_, true) => Rank::Offered,
                };
                let winner = &mut self.winners[entry.id()];
                *winner = (rank, unit).min(*winner);
            }
        }
        let assignments = self.link.options.assignments.iter();
        for id in assignments.filter_map(|it| self.table.find(it.symbol)) {
            self.winners[id] = (Rank::Assigned, 0);
        }
    }

    fn follow_references(&mut self) {
        let (link, table) = (self.link, self.table);
        let assigned = link.options.assignments.iter().flat_map(|it| it.references);
        let names = link
            .requested()
            .chain(link.entry())
            .chain(assigned.map(String::as_str));
        for id in names
            .filter_map(|name| table.find(name))
            .chain(table.matching(link.options.undefined_globs))
        {
            self.keep(id, Source::Request);
        }
        let mut next = 0;
        while let Some(&unit) = self.loading.order.get(next) {
            next += 1;
            let from_library = !table.units[unit].is_linked_in();
            for entry in table.entries_of(unit) {
                self.is_hidden[entry.id()] |=
                    !from_library && entry.symbol.visibility == Visibility::Hidden;
                let (rank, winner) = self.winners[entry.id()];
                let to_library = !table.units[winner].is_linked_in();
                let keeps = match (entry.symbol.kind, from_library, to_library) {
                    (SymbolKind::Defined | SymbolKind::WeakDefined, ..) => false,
                    (SymbolKind::Common, ..) => rank < Rank::Common,
                    (SymbolKind::Undefined, true, true) => link.reports_in_libraries(),
                    (SymbolKind::Undefined, ..) => true,
                    (SymbolKind::WeakUndefined, true, _) => {
                        !to_library && link.is_mold_before((2, 1))
                    }
                    (SymbolKind::WeakUndefined, false, _) => {
                        to_library && !link.is_mold_before((2, 33))
                    }
                };
                if keeps {
                    self.keep(entry.id(), Source::unit(unit));
                }
            }
        }
    }

    fn keep(&mut self, id: SymbolId, by: Source) {
        let (rank, unit) = self.winners[id];
        if !matches!(rank, Rank::Assigned | Rank::Undefined) && !self.loading.is_loaded[unit] {
            self.loading.add(unit);
            if self.table.units[unit].archive.is_some() {
                self.loading.explain(unit, id, by);
            }
        }
    }
}
