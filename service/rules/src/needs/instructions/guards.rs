//! Which tests of the processor could stand between a module and its callers.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::program::{PartId, Program, Unit};
use super::traps::Traps;
use super::{Judge, extensions_of};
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
    testing_units: OnceCell<HashSet<Unit>>,
    is_below_a_test: OnceCell<Vec<bool>>,
    is_below_unread_code: OnceCell<Vec<bool>>,
    neighbourhood: OnceCell<Neighbourhood>,
}

/// For each part, how it stands to the tests among the loose objects.
struct Neighbourhood {
    /// A library that tests is among its referrers, however far up.
    is_below_a_library: Vec<bool>,
    /// Some chain of references, in either direction, joins it to a loose object that tests.
    is_connected: Vec<bool>,
    is_below_main: Vec<bool>,
}

impl Guards {
    pub(super) fn new(parts: usize) -> Self {
        Self {
            asks: vec![OnceCell::new(); parts],
            is_told: vec![OnceCell::new(); parts],
            testing_units: OnceCell::new(),
            is_below_a_test: OnceCell::new(),
            is_below_unread_code: OnceCell::new(),
            neighbourhood: OnceCell::new(),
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
    fn is_small(&self, id: PartId) -> bool {
        const MOST_DEFINITIONS: usize = 16;
        self.definitions(id).nth(MOST_DEFINITIONS).is_none()
    }

    /// Its code is yet to be generated, so a test in it shows only in its names.
    fn is_unread(&self, id: PartId) -> bool {
        (self.parts[id].module.elf()).is_none_or(|elf| elf.kind == ElfKind::SlimLto)
    }

    fn testing_units(&self) -> &HashSet<Unit> {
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

    fn below(&self, is_top: impl Fn(Unit) -> bool) -> Vec<bool> {
        let tops = self.ids().filter(|&id| is_top(self.parts[id].unit));
        self.closure(tops, |id| self.suppliers(id).iter().copied())
    }

    fn is_below_a_test(&self, id: PartId) -> bool {
        let below = || self.below(|unit| self.testing_units().contains(&unit));
        self.guards.is_below_a_test.get_or_init(below)[id]
    }

    /// IR may hold `cpuid` in assembly, and so choose a module that is named like a kernel.
    fn may_be_chosen_by_unread_code(&self, id: PartId) -> bool {
        let below = || {
            let unread = self
                .ids()
                .filter(|&it| !self.parts[it].is_runtime && self.is_unread(it));
            let units: HashSet<_> = unread.map(|it| self.parts[it].unit).collect();
            self.below(|unit| units.contains(&unit))
        };
        self.guards.is_below_unread_code.get_or_init(below)[id] && self.is_named_like_a_kernel(id)
    }

    fn is_named_like_a_kernel(&self, id: PartId) -> bool {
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
        modules.map(|module| (module.input, module.index)).collect()
    }

    fn neighbourhood(&self) -> &Neighbourhood {
        self.guards.neighbourhood.get_or_init(|| {
            // Modules that define one name, such as an inline variable, share it.
            let mut sharers = vec![Vec::new(); self.parts.len()];
            for id in self.ids().filter(|&id| !self.parts[id].is_runtime) {
                let winners = self.definitions(id).filter_map(|name| self.definer(name));
                for winner in winners.filter(|&it| it != id && !self.parts[it].is_runtime) {
                    sharers[id].push(winner);
                    sharers[winner].push(id);
                }
            }
            let is_loose = |id: PartId| self.parts[id].unit == Unit::LooseObjects;
            let informed = self.ids().filter(|&id| {
                let asks_another = || {
                    self.suppliers(id)
                        .iter()
                        .any(|&it| self.tests(it) && self.is_small(it))
                };
                is_loose(id) && (self.tests(id) || asks_another())
            });
            let neighbours = |id| [self.suppliers(id), self.referrers(id), &sharers[id]].concat();
            let is_testing_library =
                |unit| unit != Unit::LooseObjects && self.testing_units().contains(&unit);
            Neighbourhood {
                is_below_a_library: self.below(is_testing_library),
                is_connected: self.closure(informed, neighbours),
                is_below_main: self.closure(self.definer("main"), |id| {
                    self.suppliers(id).iter().copied()
                }),
            }
        })
    }
}

impl<'a> Judge<'a, '_> {
    /// Whether a module is ordinary code with a stray flag, although its link has a test.
    pub(super) fn is_stray_beside_a_test(&self, id: PartId, traps: &mut Traps<'a, '_>) -> bool {
        /// A kernel has one dispatcher.
        const FEWEST_CALLERS: usize = 2;
        let program = self.program;
        if program.parts[id].unit != Unit::LooseObjects {
            return false;
        }
        if traps.is_always_entered(id) {
            return true;
        }
        let near = program.neighbourhood();
        if near.is_below_a_library[id] || !near.is_below_main[id] || traps.has_gate_before_main() {
            return false;
        }
        let has_unread_code = || program.may_be_chosen_by_unread_code(id);
        if !near.is_connected[id] {
            return !has_unread_code();
        }
        let is_uninformed = |&&referrer: &&PartId| {
            let near_a_test = || {
                program
                    .suppliers(referrer)
                    .iter()
                    .any(|&it| program.tests(it))
            };
            self.missing[referrer].is_empty() && !program.tests(referrer) && !near_a_test()
        };
        let paths = program.paths(id);
        let is_newer = |name: &str| {
            let symbol = SymbolId::of(name.as_bytes());
            let routine = paths
                .routine_of(symbol)
                .and_then(|at| paths.routines.get(at as usize));
            routine.is_some_and(|it| extensions_of(&it.compiled_for).overlaps(self.chosen(id)))
                || traps.run_by(id, symbol).is_some()
        };
        let mut callers = program
            .referrers(id)
            .iter()
            .filter(is_uninformed)
            .filter(|&&referrer| {
                let mut imports = program.imports(referrer);
                imports.any(|name| program.definer(name) == Some(id) && is_newer(name))
            });
        !program.is_named_like_a_kernel(id) && callers.nth(FEWEST_CALLERS - 1).is_some()
    }
}
