//! ld.lld: what it refuses, and which modules its symbol resolution loads.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};

use super::symbols::{Extraction, Referrer, Unit, UnitKind};
use crate::finding::Conflict;
use crate::summary::SymbolKind;

pub(super) fn refuses(conflict: Conflict) -> bool {
    match conflict {
        Conflict::Machine
        | Conflict::Lto
        | Conflict::Properties
        | Conflict::GpuFlags
        | Conflict::RiscvAbi
        | Conflict::RiscvStackAlign
        | Conflict::RiscvAtomicAbi
        | Conflict::RiscvIsa
        | Conflict::ArmStatedFloatAbi => true,
        Conflict::RiscvSharedAbi | Conflict::ArmImpliedFloatAbi => false,
    }
}

/// A position among the link's units.
type UnitId = usize;

#[derive(Clone, Copy)]
enum State {
    Defined,
    /// By a unit that is not loaded.
    Offered(UnitId),
    Wanted(Want),
}

#[derive(Clone, Copy)]
struct Want {
    /// Whoever mentioned the symbol first.
    by: Source,
    weak: bool,
    /// Only shared libraries have mentioned it, so the next reference decides whether it is weak.
    only_shared: bool,
}

#[derive(Clone, Copy)]
enum Source {
    Request,
    Libcall,
    Unit(UnitId),
}

pub(crate) struct Loader<'a, 'u> {
    units: &'u [Unit<'a>],
    symbols: HashMap<&'a str, State>,
    /// In the order in which loading began.
    loaded: Vec<UnitId>,
    extracted: Vec<Extraction<'a>>,
}

impl<'a, 'u> Loader<'a, 'u> {
    /// Takes in the references `undefined`, and then the units in order.
    pub(crate) fn run(units: &'u [Unit<'a>], undefined: &'a [String]) -> Self {
        // Most entries are references, which repeat names.
        let entries: usize = units.iter().map(|unit| unit.symbols.len()).sum();
        let mut loader = Self {
            units,
            symbols: HashMap::with_capacity((entries / 2).min(1 << 16)),
            loaded: Vec::new(),
            extracted: Vec::new(),
        };
        for name in undefined {
            let want = Want {
                by: Source::Request,
                weak: false,
                only_shared: false,
            };
            loader.refer(name, want);
        }
        for (id, unit) in units.iter().enumerate() {
            if unit.is_lazy {
                loader.offer(id);
            } else {
                loader.load(id);
            }
        }
        loader
    }

    pub(crate) fn loaded(&self) -> impl Iterator<Item = &'u Unit<'a>> + Clone {
        self.loaded.iter().map(|&id| &self.units[id])
    }

    pub(crate) fn unused(&self) -> impl Iterator<Item = &'u Unit<'a>> {
        let mut is_unused = vec![true; self.units.len()];
        self.loaded.iter().for_each(|&id| is_unused[id] = false);
        let each = self.units.iter().zip(is_unused);
        each.filter_map(|(unit, is_unused)| is_unused.then_some(unit))
    }

    pub(crate) fn into_extracted(self) -> Vec<Extraction<'a>> {
        self.extracted
    }

    /// The unloaded unit whose offer of `name` stands.
    pub(crate) fn offerer(&self, name: &str) -> Option<&'u Unit<'a>> {
        match self.symbols.get(name)? {
            State::Offered(id) => Some(&self.units[*id]),
            _ => None,
        }
    }

    pub(crate) fn is_defined(&self, name: &str) -> bool {
        matches!(self.symbols.get(name), Some(State::Defined))
    }

    /// Loads the unit that offers `name`, if that is bitcode.
    pub(crate) fn pull_libcall(&mut self, name: &'a str) {
        if let Some(&State::Offered(id)) = self.symbols.get(name)
            && self.units[id].kind == UnitKind::Bitcode
        {
            self.record(id, name, Source::Libcall);
            self.load(id);
        }
    }

    fn offer(&mut self, id: UnitId) {
        let definitions = self.units[id].symbols.iter();
        for (name, _) in definitions.filter(|(_, kind)| !is_reference(*kind)) {
            let state = self.symbols.entry(name).or_insert(State::Offered(id));
            match *state {
                State::Defined | State::Offered(_) => {}
                State::Wanted(Want { weak: true, .. }) => *state = State::Offered(id),
                State::Wanted(Want { by, .. }) => {
                    self.record(id, name, by);
                    return self.load(id);
                }
            }
        }
    }

    /// Loads a unit and, depth first, all that it pulls. The stack is explicit because a chain can
    /// be as long as the link.
    fn load(&mut self, first: UnitId) {
        let mut stack = vec![(first, self.enter(first))];
        while let Some((id, symbols)) = stack.last_mut() {
            let is_shared = self.units[*id].kind == UnitKind::Shared;
            match symbols.next() {
                None => drop(stack.pop()),
                Some((name, kind)) if is_reference(kind) => {
                    let want = Want {
                        by: Source::Unit(*id),
                        weak: kind == SymbolKind::WeakUndefined,
                        only_shared: is_shared,
                    };
                    if let Some(pulled) = self.refer(name, want) {
                        stack.push((pulled, self.enter(pulled)));
                    }
                }
                Some((name, _)) if is_shared => self.define(name),
                Some(_) => {}
            }
        }
    }

    /// Begins to load a unit, and returns its symbols. Definitions go before all references, except
    /// in a shared library, which is taken in one pass.
    fn enter(&mut self, id: UnitId) -> impl Iterator<Item = (&'a str, SymbolKind)> + use<'a> {
        let unit = &self.units[id];
        self.loaded.push(id);
        if unit.kind != UnitKind::Shared {
            for (name, _) in unit.symbols.iter().filter(|(_, kind)| !is_reference(*kind)) {
                self.define(name);
            }
        }
        unit.symbols.iter()
    }

    fn define(&mut self, name: &'a str) {
        self.symbols.insert(name, State::Defined);
    }

    /// Returns the unit that the reference pulls, which the caller must load.
    fn refer(&mut self, name: &'a str, new: Want) -> Option<UnitId> {
        let state = match self.symbols.entry(name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                unknown.insert(State::Wanted(new));
                return None;
            }
        };
        match state {
            &mut State::Offered(id) if !new.weak => {
                self.record(id, name, new.by);
                return Some(id);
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

    fn record(&mut self, id: UnitId, symbol: &'a str, by: Source) {
        self.extracted.push(Extraction {
            member: self.units[id].module,
            symbol,
            needed_by: match by {
                Source::Request => Referrer::Request,
                Source::Libcall => Referrer::Libcall,
                Source::Unit(id) => Referrer::Module(self.units[id].module),
            },
        });
    }
}

fn is_reference(kind: SymbolKind) -> bool {
    matches!(kind, SymbolKind::Undefined | SymbolKind::WeakUndefined)
}
