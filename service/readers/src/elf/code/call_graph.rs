//! Direct calls among a module's functions, in both directions.

use foldhash::HashMap;

use super::functions::{FunctionId, Functions};
use super::image::{Place, SymbolKind};

/// Lists of numbers, one for each key from zero on.
struct Lists {
    /// Where each list ends in `entries`.
    ends: Vec<u32>,
    entries: Vec<u32>,
}

impl Lists {
    fn new(keys: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut ends = vec![0; keys];
        pairs.clone().for_each(|(key, _)| ends[key as usize] += 1);
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end, total);
        }
        let mut entries = vec![0; total as usize];
        for (key, entry) in pairs {
            let end = &mut ends[key as usize];
            entries[*end as usize] = entry;
            *end += 1;
        }
        Self { ends, entries }
    }

    fn get(&self, key: u32) -> &[u32] {
        let start = key.checked_sub(1).map_or(0, |it| self.ends[it as usize]);
        &self.entries[start as usize..self.ends[key as usize] as usize]
    }
}

pub(super) struct CallGraph {
    callees: Lists,
    callers: Lists,
    /// By a position among the image's symbols.
    importers: Lists,
}

impl CallGraph {
    /// A jump into the middle of a function counts as a call of it. IFUNCs are not followed.
    pub(super) fn of(functions: &Functions) -> Self {
        let image = &functions.image;
        let (mut calls, mut imports) = (Vec::new(), Vec::new());
        let mut containing = HashMap::default();
        functions.for_each_call(|caller, place| {
            if let Place::Symbol(symbol) = place {
                imports.push((symbol, caller));
                if image.symbol(symbol).kind == SymbolKind::Ifunc {
                    return;
                }
            }
            let callee = image.address_of(place).and_then(|address| {
                *(containing.entry(address)).or_insert_with(|| functions.containing(address))
            });
            calls.extend(callee.map(|callee| (caller, callee)));
        });
        let count = functions.all.len();
        Self {
            callees: Lists::new(count, calls.iter().copied()),
            callers: Lists::new(
                count,
                calls.iter().map(|&(caller, callee)| (callee, caller)),
            ),
            importers: Lists::new(image.symbols.len(), imports.iter().copied()),
        }
    }

    pub(super) fn callees(&self, caller: FunctionId) -> &[FunctionId] {
        self.callees.get(caller)
    }

    pub(super) fn callers(&self, callee: FunctionId) -> &[FunctionId] {
        self.callers.get(callee)
    }

    pub(super) fn importers(&self, symbol: u32) -> &[FunctionId] {
        self.importers.get(symbol)
    }

    pub(super) fn reached_from(&self, roots: impl IntoIterator<Item = FunctionId>) -> Reached {
        let mut reached = Reached {
            in_order: Vec::new(),
            is_reached: vec![false; self.callees.ends.len()],
        };
        roots.into_iter().for_each(|root| reached.add(root));
        let mut next = 0;
        while let Some(&caller) = reached.in_order.get(next) {
            self.callees(caller).iter().for_each(|&it| reached.add(it));
            next += 1;
        }
        reached
    }
}

pub(super) struct Reached {
    /// The nearest first.
    pub(super) in_order: Vec<FunctionId>,
    is_reached: Vec<bool>,
}

impl Reached {
    fn add(&mut self, id: FunctionId) {
        if !std::mem::replace(&mut self.is_reached[id as usize], true) {
            self.in_order.push(id);
        }
    }

    pub(super) fn contains(&self, id: FunctionId) -> bool {
        self.is_reached[id as usize]
    }
}
