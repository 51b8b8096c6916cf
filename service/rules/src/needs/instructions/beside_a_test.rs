//! Strays among loose objects, one of which tests the processor.
//!
//! Where a test's answer goes is not traced. So a module is taken for a stray only if the test is
//! out of its reach, or if nothing about it is like a kernel.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::program::{PartId, Program, Unit};
use super::traps::Traps;
use super::{Judge, extensions_of};
use crate::summary::{Extensions, InstructionSet, Routine, SymbolId};

/// For each part, how it stands to the tests among the loose objects.
pub(super) struct Neighbourhood {
    /// A library that tests is among its referrers, however far up.
    is_below_a_library: Vec<bool>,
    /// Some chain of references, in either direction, joins it to a loose object that tests.
    is_connected: Vec<bool>,
    /// A module that tests, or that is told the answer, is among its referrers, however far up.
    is_below_a_test: Vec<bool>,
    is_below_main: Vec<bool>,
    /// References lead there from a function that always runs, past no module near a test.
    is_reached_regardless: OnceCell<Vec<bool>>,
}

impl Neighbourhood {
    fn of(program: &Program) -> Self {
        let is_own = |&id: &PartId| !program.parts[id].is_runtime;
        // Modules that define one name, such as an inline variable, share it.
        let mut sharers = vec![Vec::new(); program.parts.len()];
        for id in program.ids().filter(is_own) {
            let winners = (program.definitions(id)).filter_map(|name| program.definer(name));
            for winner in winners.filter(is_own).filter(|&it| it != id) {
                if sharers[winner].last() != Some(&id) {
                    sharers[id].push(winner);
                    sharers[winner].push(id);
                }
            }
        }
        let informed = program.ids().filter(|&id| {
            let tells = |&it: &PartId| program.tests(it) && program.is_small(it);
            program.parts[id].unit == Unit::LooseObjects
                && (program.tests(id) || program.suppliers(id).iter().any(tells))
        });
        let neighbours = |id| [program.suppliers(id), program.referrers(id), &sharers[id]].concat();
        let is_testing_library =
            |unit| unit != Unit::LooseObjects && program.testing_units().contains(&unit);
        let suppliers = |id| program.suppliers(id).iter().copied();
        Self {
            is_below_a_library: program.below(is_testing_library),
            is_connected: program.closure(informed, neighbours),
            is_below_a_test: program
                .closure(program.ids().filter(|&id| program.tests(id)), suppliers),
            is_below_main: program.closure(program.definer("main"), suppliers),
            is_reached_regardless: OnceCell::new(),
        }
    }
}

impl<'a> Judge<'a, '_> {
    /// Whether a module is ordinary code with a stray flag, although its link has a test.
    pub(super) fn is_stray_beside_a_test(&self, id: PartId, traps: &mut Traps<'a, '_>) -> bool {
        let program = self.program;
        if program.parts[id].unit != Unit::LooseObjects || traps.has_gate_before_main() {
            return false;
        }
        let near = (self.neighbourhood).get_or_init(|| Neighbourhood::of(program));
        if near.is_below_a_library[id] || !near.is_below_main[id] {
            return false;
        }
        if !near.is_connected[id] {
            return !program.may_be_chosen_by_unread_code(id);
        }
        if !near.is_below_a_test[id] && traps.always_enters_newer_code(id) {
            return !program.is_named_like_a_kernel(id);
        }
        let mut is_reached_regardless = || {
            let reached = near.is_reached_regardless.get_or_init(|| {
                let is_uninformed = |&it: &PartId| !program.is_near_a_test(it);
                let entered = traps.parts_always_entered().filter(is_uninformed);
                let suppliers = |id| program.suppliers(id).iter().copied().filter(is_uninformed);
                program.closure(entered, suppliers)
            });
            reached[id]
        };
        self.is_alone_above_the_baseline(id)
            && !program.is_named_like_a_kernel(id)
            && self.is_ordinary_code(id)
            && is_reached_regardless()
    }

    /// Otherwise the flag may be meant for a whole part of the program, behind one test.
    fn is_alone_above_the_baseline(&self, id: PartId) -> bool {
        let program = self.program;
        let neighbours = program.referrers(id).iter().chain(program.suppliers(id));
        let mut loose = neighbours.filter(|&&it| program.parts[it].unit == Unit::LooseObjects);
        loose.all(|&it| self.chosen(it).is_empty())
    }

    /// A kernel has one dispatcher, and little to offer that does without its extensions. Ordinary
    /// code has several users that know of no test, and offers them much else.
    fn is_ordinary_code(&self, id: PartId) -> bool {
        const FEWEST_USERS: usize = 2;
        const FEWEST_PLAIN_NAMES: usize = 3;
        let program = self.program;
        let (mut users, mut plain, mut has_newer) = (0, HashSet::default(), false);
        for &referrer in program.referrers(id) {
            if program.is_near_a_test(referrer) {
                continue;
            }
            users += 1;
            let imports = program.imports(referrer);
            for name in imports.filter(|name| program.definer(name) == Some(id)) {
                match self.is_newer_throughout(id, SymbolId::of(name.as_bytes())) {
                    true => has_newer = true,
                    false => drop(plain.insert(name)),
                }
            }
        }
        has_newer && users >= FEWEST_USERS && plain.len() >= FEWEST_PLAIN_NAMES
    }

    /// Whether a global function can have no path for an older processor.
    fn is_newer_throughout(&self, id: PartId, symbol: SymbolId) -> bool {
        let paths = self.program.paths(id);
        let routine = (paths.routine_of(symbol)).and_then(|at| paths.routines.get(at as usize));
        routine.is_some_and(|it| self.is_compiled_for_missing_vectors(id, it))
            || self.run_by(id, symbol).is_some()
    }

    pub(super) fn is_compiled_for_missing_vectors(&self, id: PartId, routine: &Routine) -> bool {
        // Other extensions also come as a line of assembly behind a flag.
        let vectors: Extensions = match self.program.set {
            InstructionSet::X86_64 => const { InstructionSet::X86_64.set(&["avx", "avx512f"]) },
            InstructionSet::Aarch64 => const { InstructionSet::Aarch64.set(&["sve"]) },
        };
        extensions_of(&routine.compiled_for).overlaps(self.chosen(id) & vectors)
    }
}
