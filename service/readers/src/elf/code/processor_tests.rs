//! Which functions ask what processor they run on, and which know the answer.

use std::collections::BTreeSet;

use foldhash::HashSet;
use subtarget_rules::summary::{InstructionSet, Probe};

use super::aarch64;
use super::analysis::Analysis;
use super::body::Body;
use super::functions::FunctionId;
use super::image::{FileKind, Place, Symbol};
use super::instruction::sets_first_argument;
use super::roles::Role;

/// How many calls away from a test a function is still taken to know its answer.
const CALLS_FROM_A_TEST: usize = 2;

/// In bytes: a function that only hands out a stored answer is short.
pub(super) const LONGEST_GETTER: usize = 96;

/// The arguments of `getauxval` that ask about the processor.
const AT_HWCAPS: [u16; 2] = [16, 26];

pub(super) struct Tests {
    /// The functions that ask, by an instruction, a call or a probe.
    pub(super) askers: Vec<FunctionId>,
    /// Those, and their near callers.
    pub(super) near: BTreeSet<FunctionId>,
    /// The variables that they refer to; sorted.
    answers: Vec<u64>,
}

fn is_getauxval(symbol: &Symbol) -> bool {
    symbol.is_named("getauxval") || symbol.is_named("__getauxval")
}

impl Tests {
    pub(super) fn find(analysis: &Analysis) -> Self {
        let (functions, graph) = (&analysis.functions, analysis.graph());
        let by_instruction = functions.notable().filter(|(_, body)| body.traits.has_test);
        let mut askers: Vec<_> = by_instruction.map(|(id, _)| id).collect();
        askers.extend(analysis.getauxval_callers());
        let (mut catchers, mut returners) = (HashSet::<FunctionId>::default(), Vec::new());
        for (index, symbol) in (0..).zip(&analysis.image().symbols) {
            let importers = graph.importers(index);
            if importers.is_empty() || symbol.address.is_some() || is_getauxval(symbol) {
                continue;
            }
            match analysis.role_of_symbol(index) {
                Role::Test => askers.extend(importers),
                Role::Probe(Probe::Catch) => catchers.extend(importers),
                Role::Probe(Probe::Return) => returners.extend(importers),
                Role::Exit | Role::Abort | Role::FailedCheck | Role::Other => {}
            }
        }
        askers.extend(returners.into_iter().filter(|id| catchers.contains(id)));
        if analysis.image().kind == FileKind::StaticProgram {
            askers.extend(functions.ids().filter(|&id| analysis.may_catch_sigill(id)));
        }
        askers.sort_unstable();
        askers.dedup();

        let mut near: BTreeSet<_> = askers.iter().copied().collect();
        for _ in 0..CALLS_FROM_A_TEST {
            let callers: Vec<_> = near.iter().flat_map(|&id| graph.callers(id)).collect();
            near.extend(callers);
        }
        let bodies = askers.iter().filter_map(|&id| functions.body(id));
        let referred = bodies.flat_map(|body| &body.references);
        let referred = referred.filter_map(|&place| analysis.image().address_of(place));
        let mut answers: Vec<_> = referred
            .filter(|&at| !analysis.image().code.contains(at))
            .collect();
        answers.sort_unstable();
        Self {
            askers,
            near,
            answers,
        }
    }

    /// Whether a test refers to any of the `size` bytes at `address`, or to the word that holds them.
    pub(super) fn holds_an_answer(&self, address: u64, size: u64) -> bool {
        let first = self
            .answers
            .partition_point(|&it| it < address.saturating_sub(7));
        (self.answers.get(first)).is_some_and(|&it| it < address.saturating_add(size.max(1)))
    }
}

impl Analysis<'_> {
    /// Whether the module has a test. An object's imports are left to the rules.
    pub(super) fn has_test(&self) -> bool {
        let image = self.image();
        if image.names_a_processor_file
            || !image.resolvers.is_empty()
            || self
                .functions
                .notable()
                .any(|(_, body)| body.traits.has_test)
        {
            return true;
        }
        if image.kind == FileKind::Object {
            return false;
        }
        // These need the call graph, which most files never do.
        let mut depends_on_callers = image.kind == FileKind::StaticProgram;
        for (index, symbol) in (0..).zip(&image.symbols) {
            match symbol
                .address
                .map_or_else(|| self.role_of_symbol(index), |_| Role::Other)
            {
                Role::Test if is_getauxval(symbol) && !self.is_only_addressed(index) => {
                    depends_on_callers = true;
                }
                Role::Test => return true,
                Role::Probe(Probe::Return) => depends_on_callers = true,
                _ => {}
            }
        }
        depends_on_callers && !self.tests().askers.is_empty()
    }

    /// Whether no direct call leads to an import, so that its callers are unknown.
    fn is_only_addressed(&self, symbol: u32) -> bool {
        self.graph().importers(symbol).is_empty()
    }

    /// Whether the function may know what a test found.
    pub(super) fn is_informed(&self, id: FunctionId) -> bool {
        let tests = self.tests();
        let is_answer = |&place: &Place| match (place, self.image().address_of(place)) {
            (_, Some(address)) => tests.holds_an_answer(address, 1),
            (Place::Symbol(index), None) => self.role_of_symbol(index) == Role::Test,
            _ => false,
        };
        let reads_answer = |body: &Body| body.references.iter().any(is_answer);
        let is_getter =
            |&&callee: &&FunctionId| self.functions.bytes(callee).len() <= LONGEST_GETTER;
        let callees = if tests.askers.is_empty() {
            &[]
        } else {
            self.graph().callees(id)
        };
        let getters = callees.iter().filter(is_getter);
        tests.near.contains(&id)
            || (std::iter::once(&id).chain(getters))
                .any(|&id| self.functions.body(id).is_some_and(reads_answer))
    }

    fn passes_hwcap(&self, id: FunctionId) -> bool {
        let passes = |key| sets_first_argument(self.image().set, self.functions.bytes(id), key);
        AT_HWCAPS.into_iter().any(passes)
    }

    /// In a static AArch64 program that has lost its names.
    fn callers_of_unnamed_getauxval(&self) -> Vec<FunctionId> {
        let (functions, mut callers) = (&self.functions, Vec::new());
        let unnamed = functions
            .ids()
            .filter(|&id| functions.get(id).symbol.is_none());
        for id in unnamed.filter(|&id| aarch64::looks_like_getauxval(functions.bytes(id))) {
            // glibc's has a short cut for each key, which other functions of its shape do not.
            let has_short_cut = |key| aarch64::compares_first_argument(functions.bytes(id), key);
            let is_certain = AT_HWCAPS.into_iter().all(has_short_cut);
            let mut theirs = self.graph().callers(id).to_vec();
            theirs.dedup();
            theirs.retain(|&caller| {
                let is_wrapper = || functions.bytes(caller).len() <= LONGEST_GETTER;
                (is_certain && is_wrapper())
                    || (self.image().affords(functions.bytes(caller).len())
                        && self.passes_hwcap(caller))
            });
            callers.append(&mut theirs);
        }
        callers
    }

    /// Leaves out the constructor that serves the outline atomics, which every AArch64 file has.
    /// On x86-64 most callers ask about something else, as Rust's start-up code does.
    fn getauxval_callers(&self) -> Vec<FunctionId> {
        let (image, functions, graph) = (self.image(), &self.functions, self.graph());
        let mut callers = Vec::new();
        // Two names, in two tables.
        const MOST_ALIASES: usize = 4;
        let aliases = (0..).zip(&image.symbols).filter(|(_, it)| is_getauxval(it));
        for (index, symbol) in aliases.take(MOST_ALIASES) {
            callers.extend(graph.importers(index));
            let defined = symbol
                .address
                .and_then(|address| functions.containing(address));
            callers.extend(defined.map_or(&[][..], |id| graph.callers(id)));
        }
        if image.kind == FileKind::StaticProgram && image.set == InstructionSet::Aarch64 {
            callers.extend(self.callers_of_unnamed_getauxval());
        }
        let atomics = functions
            .notable()
            .filter(|(_, it)| it.traits.is_outline_atomic);
        let flags: HashSet<_> = atomics.flat_map(|(_, body)| &body.references).collect();
        callers.sort_unstable();
        callers.dedup();
        callers.retain(|&id| {
            let mut references = functions.body(id).into_iter().flat_map(|it| &it.references);
            match image.set {
                InstructionSet::X86_64 => self.passes_hwcap(id),
                InstructionSet::Aarch64 => !references.any(|place| flags.contains(place)),
            }
        });
        callers
    }
}
