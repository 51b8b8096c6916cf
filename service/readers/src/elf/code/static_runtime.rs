//! Tells a static program's own tests of the processor from those of the C library within it,
//! without the help of names.

use std::collections::BTreeSet;

use subtarget_rules::summary::InstructionSet;

use super::analysis::Analysis;
use super::call_graph::Reached;
use super::functions::FunctionId;
use super::image::Place;
use super::instruction::sets_first_argument;
use super::processor_tests::LONGEST_GETTER;

impl Analysis<'_> {
    /// Whether every test belongs to the C library: its start-up code and its IFUNCs, which choose
    /// functions that no direct call leads to.
    pub(super) fn has_only_runtime_tests(&self, from_main: &Reached) -> bool {
        let (graph, mains) = (self.graph(), self.mains());
        // On AArch64, `_start` holds a jump to `main`, whose address it passes on.
        let first_calls = self.entry().map_or(&[][..], |entry| graph.callees(entry));
        let start_up =
            graph.reached_from(first_calls.iter().copied().filter(|id| !mains.contains(id)));
        let mut own = from_main.in_order.iter().copied();
        !mains.is_empty()
            && !mains.iter().any(|&main| start_up.contains(main))
            && !self.image().names_a_processor_file
            && self.tests().askers.iter().all(|&id| start_up.contains(id))
            && !self.has_own_resolver()
            && !own.any(|id| !start_up.contains(id) && self.hands_out_answers(id))
    }

    /// The C library's resolvers read what its start-up code found. On AArch64 a resolver is also
    /// handed the processor's features, so that the program's own needs no other test.
    fn has_own_resolver(&self) -> bool {
        let image = self.image();
        let resolvers = image.resolvers.iter();
        let resolvers =
            BTreeSet::from_iter(resolvers.filter_map(|&it| self.functions.containing(it)));
        let is_variable =
            |&place| (image.address_of(place)).is_some_and(|it| !image.code.contains(it));
        let only_looks_up = |&id| {
            let body = self.functions.body(id);
            body.is_some_and(|it| it.calls.is_empty() && it.references.iter().any(is_variable))
        };
        image.set == InstructionSet::Aarch64 && !resolvers.iter().all(only_looks_up)
    }

    /// Whether it is like `__x86_get_cpu_feature_leaf`, which points into the C library's table.
    fn hands_out_answers(&self, id: FunctionId) -> bool {
        const ROW_BYTES: u64 = 32;
        const FEWEST_ROWS: u64 = 4;
        let (image, tests) = (self.image(), self.tests());
        let is_table = |&place: &Place| {
            image.address_of(place).is_some_and(|table| {
                let mut rows = (0..FEWEST_ROWS).map(|row| table.wrapping_add(row * ROW_BYTES));
                rows.all(|row| tests.holds_an_answer(row, ROW_BYTES))
            })
        };
        image.set == InstructionSet::X86_64
            && self.functions.bytes(id).len() <= LONGEST_GETTER
            && (self.functions.body(id))
                .is_some_and(|it| it.calls.is_empty() && it.references.iter().any(is_table))
    }

    /// Whether it passes the number of `SIGILL` and takes a function's address, as a probe does
    /// that installs its handler.
    pub(super) fn may_catch_sigill(&self, id: FunctionId) -> bool {
        const SIGILL: u16 = 4;
        let functions = &self.functions;
        let is_function = |&place: &Place| functions.at(place).is_some();
        sets_first_argument(self.image().set, functions.bytes(id), SIGILL)
            && (functions.body(id)).is_some_and(|it| it.references.iter().any(is_function))
    }
}
