//! Which tests of the processor could stand between a module and its callers.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::program::{PartId, Program, Unit};
use crate::summary::{ElfKind, Probe, Startup, SymbolId, marks_a_test, names_a_variant};

/// The nearest test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Guard {
    Own,
    Referrer,
    /// In its unit, or in that of a referrer, however far up.
    Above,
    None,
}

/// What has been worked out about tests so far.
pub(super) struct Guards {
    asks: Vec<OnceCell<bool>>,
    is_told: Vec<OnceCell<bool>>,
    imports_from_a_test: Vec<OnceCell<bool>>,
    testing_units: OnceCell<HashSet<Unit>>,
    is_below_a_test: OnceCell<Vec<bool>>,
    is_below_unread_code: OnceCell<Vec<bool>>,
}

impl Guards {
    pub(super) fn new(parts: usize) -> Self {
        Self {
            asks: vec![OnceCell::new(); parts],
            is_told: vec![OnceCell::new(); parts],
            imports_from_a_test: vec![OnceCell::new(); parts],
            testing_units: OnceCell::new(),
            is_below_a_test: OnceCell::new(),
            is_below_unread_code: OnceCell::new(),
        }
    }
}

impl Program<'_> {
    pub(super) fn guard(&self, id: PartId) -> Guard {
        if self.tests(id) {
            Guard::Own
        } else if self.referrers(id).iter().any(|&it| self.tests(it)) {
            Guard::Referrer
        } else if self.is_below_a_test(id) || self.may_be_chosen_by_unread_code(id) {
            Guard::Above
        } else {
            Guard::None
        }
    }

    /// Whether it tests the processor, or imports the answer of a test.
    pub(super) fn tests(&self, id: PartId) -> bool {
        let is_answer = |name: &str| {
            let definer = self.definer(name).filter(|&it| it != id && self.asks(it));
            definer.is_some_and(|it| {
                let answers = &self.paths(it).answers;
                !answers.is_empty()
                    && answers
                        .binary_search(&SymbolId::of(name.as_bytes()))
                        .is_ok()
            })
        };
        let is_told = || {
            self.suppliers(id).iter().any(|&it| self.asks(it)) && self.imports(id).any(is_answer)
        };
        self.asks(id) || *self.guards.is_told[id].get_or_init(is_told)
    }

    pub(super) fn imports_from_a_test(&self, id: PartId) -> bool {
        let imports = || self.suppliers(id).iter().any(|&it| self.tests(it));
        *self.guards.imports_from_a_test[id].get_or_init(imports)
    }

    pub(super) fn is_near_a_test(&self, id: PartId) -> bool {
        self.tests(id) || self.imports_from_a_test(id)
    }

    /// Whether its code or its names show a test.
    fn asks(&self, id: PartId) -> bool {
        let is_marked = |name: &str| marks_a_test(name.as_bytes());
        let imports = |half| self.imports(id).any(|name| Probe::of(name) == Some(half));
        *self.guards.asks[id].get_or_init(|| match () {
            () if self.parts[id].is_runtime => false,
            () if self.is_finished(id) => self.survey(id).tests,
            () => {
                self.survey(id).tests
                    || self.imports(id).any(is_marked)
                    || (imports(Probe::Return) && imports(Probe::Catch) && self.is_small(id))
                    || (self.is_unread(id) && self.definitions(id).any(is_marked))
            }
        })
    }

    /// A module with few definitions does one job.
    pub(super) fn is_small(&self, id: PartId) -> bool {
        const MOST_DEFINITIONS: usize = 16;
        self.definitions(id).nth(MOST_DEFINITIONS).is_none()
    }

    /// Its code is yet to be generated, so a test in it shows only in its names.
    pub(super) fn is_unread(&self, id: PartId) -> bool {
        (self.parts[id].module.elf()).is_none_or(|elf| elf.kind == ElfKind::SlimLto)
    }

    pub(super) fn testing_units(&self) -> &HashSet<Unit> {
        self.guards.testing_units.get_or_init(|| {
            let has_uses = |&id: &PartId| !self.survey(id).uses.is_empty();
            let users: HashSet<_> = self
                .ids()
                .filter(has_uses)
                .map(|id| self.parts[id].unit)
                .collect();
            // A library that tests, and has no newer code itself, does so to tell its callers.
            let only_tells = |id: PartId| {
                !users.contains(&self.parts[id].unit) && self.is_small(id) && self.tests(id)
            };
            let mut units = HashSet::default();
            for (id, part) in self.parts.iter().enumerate() {
                let is_told = || self.suppliers(id).iter().any(|&it| only_tells(it));
                if !units.contains(&part.unit) && (self.tests(id) || is_told()) {
                    units.insert(part.unit);
                }
            }
            units
        })
    }

    pub(super) fn below(&self, is_top: impl Fn(Unit) -> bool) -> Vec<bool> {
        let tops = self.ids().filter(|&id| is_top(self.parts[id].unit));
        self.closure(tops, |id| self.suppliers(id).iter().copied())
    }

    fn is_below_a_test(&self, id: PartId) -> bool {
        let below = || self.below(|unit| self.testing_units().contains(&unit));
        self.guards.is_below_a_test.get_or_init(below)[id]
    }

    /// IR may hold `cpuid` in assembly, and so choose a module that is named like a kernel.
    pub(super) fn may_be_chosen_by_unread_code(&self, id: PartId) -> bool {
        let below = || {
            let unread = self
                .ids()
                .filter(|&it| !self.parts[it].is_runtime && self.is_unread(it));
            let units: HashSet<_> = unread.map(|it| self.parts[it].unit).collect();
            self.below(|unit| units.contains(&unit))
        };
        self.guards.is_below_unread_code.get_or_init(below)[id] && self.is_named_like_a_kernel(id)
    }

    pub(super) fn is_named_like_a_kernel(&self, id: PartId) -> bool {
        let users = self.survey(id).uses.iter().map(|it| &*it.function);
        (self.definitions(id).chain(users)).any(|name| names_a_variant(name.as_bytes()))
    }

    /// Picks the IR modules above the baseline that a test is likely to choose at run time: they
    /// run nothing by themselves, and a module of their unit within the baseline tests.
    pub(crate) fn dispatched_ir(&self) -> HashSet<(usize, usize)> {
        let mut has_test = HashMap::default();
        let mut unit_tests = |unit| {
            *has_test.entry(unit).or_insert_with(|| {
                let is_marked = |id| self.definitions(id).any(|it| marks_a_test(it.as_bytes()));
                self.ids().any(|id| {
                    let part = &self.parts[id];
                    let counts = part.unit == unit && !part.is_runtime && !self.declares_more[id];
                    counts && (self.asks(id) || is_marked(id))
                })
            })
        };
        let exceeding = self.ids().filter(|&id| {
            let module = self.parts[id].module;
            module.elf().is_none_or(|elf| elf.kind == ElfKind::SlimLto)
                && self.declares_more[id]
                && !self.parts[id].defines("main")
                && self.code.startup(module) != Startup::RunsConstructors
        });
        let chosen = exceeding.filter(|&id| unit_tests(self.parts[id].unit));
        let modules = chosen.map(|id| self.parts[id].module);
        modules.map(|module| module.place()).collect()
    }
}
