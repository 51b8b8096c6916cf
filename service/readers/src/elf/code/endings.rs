//! Which calls return, and which functions may end the process over a test of the processor.

use std::cell::RefCell;

use foldhash::HashMap;

use super::analysis::Analysis;
use super::body::{Edge, Effect};
use super::functions::FunctionId;
use super::image::Place;
use super::instruction::plainly_returns;
use super::roles::Role;

/// What a call does to the path that it is on, from the least likely in a sound run to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    /// The path does not count.
    Fails,
    /// The path counts only in a function that has tested the processor, which may be why it ends.
    Aborts,
    /// The path ends, and counts.
    Exits,
    Returns,
}

pub(super) struct Endings<'a, 'm> {
    analysis: &'m Analysis<'a>,
    of_functions: RefCell<HashMap<FunctionId, Ending>>,
    enders: RefCell<HashMap<FunctionId, bool>>,
    gates: RefCell<HashMap<FunctionId, bool>>,
}

impl<'a, 'm> Endings<'a, 'm> {
    pub(super) fn new(analysis: &'m Analysis<'a>) -> Self {
        Self {
            analysis,
            of_functions: RefCell::default(),
            enders: RefCell::default(),
            gates: RefCell::default(),
        }
    }

    pub(super) fn of_call(&self, place: Place) -> Ending {
        let functions = &self.analysis.functions;
        let Some(id) = functions.at(place) else {
            return self.by_name(place);
        };
        *self.of_functions.borrow_mut().entry(id).or_insert_with(|| {
            if plainly_returns(functions.image.set, functions.bytes(id)) {
                return Ending::Returns;
            }
            match self.by_name(place) {
                Ending::Returns => self.by_code(id),
                ending => ending,
            }
        })
    }

    /// Whether it knows what a test found, and may then end the process.
    pub(super) fn is_gate(&self, id: FunctionId) -> bool {
        let is_gate = || self.may_know_the_processor(id) && self.may_end_the_process(id);
        *self.gates.borrow_mut().entry(id).or_insert_with(is_gate)
    }

    /// Which function reads `/proc/cpuinfo` is not traced, so in a file that names it any may.
    pub(super) fn may_know_the_processor(&self, id: FunctionId) -> bool {
        self.analysis.image().names_a_processor_file || self.analysis.is_informed(id)
    }

    /// Whether it exits, aborts or traps somewhere, or a function that it calls does.
    pub(super) fn may_end_the_process(&self, id: FunctionId) -> bool {
        let ends = |id| self.may_abort(id) || self.has_call_that(Ending::Exits, id);
        let mut near = std::iter::once(&id).chain(self.analysis.graph().callees(id));
        near.any(|&id| *(self.enders.borrow_mut().entry(id)).or_insert_with(|| ends(id)))
    }

    pub(super) fn may_abort(&self, id: FunctionId) -> bool {
        let body = self.analysis.functions.body(id);
        let mut nodes = body.into_iter().flat_map(|body| &body.nodes);
        nodes.any(|node| node.edges.contains(&Edge::Trap)) || self.has_call_that(Ending::Aborts, id)
    }

    fn has_call_that(&self, ending: Ending, id: FunctionId) -> bool {
        let body = self.analysis.functions.body(id);
        let mut calls = body.into_iter().flat_map(|body| &body.calls);
        calls.any(|&place| self.of_call(place) == ending)
    }

    fn by_name(&self, place: Place) -> Ending {
        match self.analysis.role(place) {
            Role::Exit => Ending::Exits,
            Role::Abort => Ending::Aborts,
            Role::FailedCheck => Ending::Fails,
            Role::Test | Role::Probe(_) | Role::Other => Ending::Returns,
        }
    }

    /// A function that never returns, and names no reason, may be a stripped program's `exit`.
    fn by_code(&self, id: FunctionId) -> Ending {
        let Some(body) = self.analysis.functions.body(id) else {
            return Ending::Returns;
        };
        let (mut is_seen, mut pending) = (vec![false; body.nodes.len()], vec![0]);
        let mut likeliest = None;
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut is_seen[at], true) {
                continue;
            }
            let node = body.nodes[at];
            let ending = match node.effect {
                Effect::Call(call) => self.by_name(body.calls[call as usize]),
                Effect::None | Effect::Use { .. } => Ending::Returns,
            };
            for edge in node.edges {
                match (ending, edge) {
                    (Ending::Returns, Edge::To(next)) => pending.push(next as usize),
                    (Ending::Returns, Edge::Leave) => return Ending::Returns,
                    (Ending::Returns, Edge::Stay) => likeliest = Some(Ending::Exits),
                    (Ending::Returns, Edge::Trap) => {}
                    (ending, _) => likeliest = likeliest.max(Some(ending)),
                }
            }
        }
        likeliest.unwrap_or(Ending::Exits)
    }
}
