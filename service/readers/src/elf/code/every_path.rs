//! What happens on every path through a function.

use std::cell::{LazyCell, RefCell};
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use subtarget_rules::summary::Extensions;

use super::analysis::Analysis;
use super::body::{Body, Edge, Effect, Site};
use super::functions::FunctionId;
use super::image::Place;
use super::instruction::plainly_returns;
use super::roles::Role;

/// What a call does to the path that it is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    Returns,
    /// The path ends, and counts.
    Exits,
    /// The path counts only in a function that has tested the processor, which may be why it ends.
    Aborts,
    Fails,
}

/// Something that happens on every path.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Call(Place),
    Run(Site),
}

pub(super) struct EveryPath<'a, 'm> {
    analysis: &'m Analysis<'a>,
    endings: RefCell<HashMap<FunctionId, Ending>>,
    enders: RefCell<HashMap<FunctionId, bool>>,
    /// The functions that test the processor and may then end the process.
    gates: HashSet<FunctionId>,
    /// For each function, with its callees: an instruction for each extension of every path.
    needs: HashMap<FunctionId, Vec<Site>>,
}

fn extensions_of(sites: &[Site]) -> Extensions {
    sites.iter().map(|site| site.extensions).collect()
}

impl<'a, 'm> EveryPath<'a, 'm> {
    /// Works upwards from the functions that use an extension, as far as some caller always does.
    pub(super) fn solve(analysis: &'m Analysis<'a>) -> Self {
        let mut solved = Self {
            analysis,
            endings: RefCell::default(),
            enders: RefCell::default(),
            gates: HashSet::default(),
            needs: HashMap::default(),
        };
        let (graph, tests) = (analysis.graph(), analysis.tests());
        let near = tests.near.iter().copied();
        let gates: Vec<_> = near.filter(|&id| solved.ends_the_process(id)).collect();
        let callers = gates.iter().flat_map(|&id| graph.callers(id));
        solved.gates = gates
            .iter()
            .chain(callers.filter(|id| tests.near.contains(id)))
            .copied()
            .collect();
        let users = analysis
            .functions
            .notable()
            .filter(|(_, it)| !it.uses.is_empty());
        let mut pending: Vec<_> = users.map(|(id, _)| id).collect();
        while !pending.is_empty() {
            let mut callers = Vec::new();
            for id in pending {
                let sites = solved
                    .flow(id)
                    .map(|flow| solved.runs(&flow))
                    .unwrap_or_default();
                let sites: Vec<_> = sites.into_iter().map(|(_, site)| site).collect();
                if !(extensions_of(&sites) - extensions_of(solved.needs_of(id))).is_empty() {
                    solved.needs.insert(id, sites);
                    callers.extend(graph.callers(id));
                }
            }
            callers.sort_unstable();
            callers.dedup();
            pending = callers;
        }
        solved
    }

    pub(super) fn needs_of(&self, id: FunctionId) -> &[Site] {
        self.needs.get(&id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_gate(&self, id: FunctionId) -> bool {
        self.gates.contains(&id)
    }

    /// Whether it calls something like `exit` or `abort`.
    fn ends_the_process(&self, id: FunctionId) -> bool {
        let ends = |&place: &Place| matches!(self.ending(place), Ending::Exits | Ending::Aborts);
        let calls = self
            .analysis
            .functions
            .body(id)
            .map_or(&[][..], |body| &body.calls);
        *(self.enders.borrow_mut().entry(id)).or_insert_with(|| calls.iter().any(ends))
    }

    /// Whether it does so, or a function that it calls does.
    pub(super) fn may_end_the_process(&self, id: FunctionId) -> bool {
        let mut near = std::iter::once(&id).chain(self.analysis.graph().callees(id));
        near.any(|&id| self.ends_the_process(id))
    }

    /// In order. What an event's callee itself always runs is not repeated.
    pub(super) fn events(&self, id: FunctionId) -> Vec<Event> {
        let Some(flow) = self.flow(id) else {
            return Vec::new();
        };
        let calls = self.always_called(&flow);
        let runs = self.runs(&flow);
        let mut events = Vec::new();
        let (mut calls, mut runs) = (calls.into_iter().peekable(), runs.into_iter().peekable());
        for position in 0..flow.path.len() {
            let call = calls.next_if(|&(at, _)| at == position);
            events.extend(call.map(|(_, place)| Event::Call(place)));
            while let Some((_, site)) = runs.next_if(|&(at, _)| at == position) {
                events.extend(call.is_none().then_some(Event::Run(site)));
            }
        }
        events
    }

    /// The function whose code a call is sure to run.
    fn callee(&self, place: Place) -> Option<FunctionId> {
        let is_fixed = matches!(place, Place::Address(_));
        is_fixed.then(|| self.analysis.functions.at(place))?
    }

    fn ending(&self, place: Place) -> Ending {
        let functions = &self.analysis.functions;
        let Some(id) = functions.at(place) else {
            return self.ending_by_name(place);
        };
        *self.endings.borrow_mut().entry(id).or_insert_with(|| {
            if plainly_returns(functions.image.set, functions.bytes(id)) {
                return Ending::Returns;
            }
            match self.ending_by_name(place) {
                Ending::Returns => self.ending_by_code(id),
                ending => ending,
            }
        })
    }

    fn ending_by_name(&self, place: Place) -> Ending {
        match self.analysis.role(place) {
            Role::Exit => Ending::Exits,
            Role::Abort => Ending::Aborts,
            Role::FailedCheck => Ending::Fails,
            Role::Test | Role::Probe(_) | Role::Other => Ending::Returns,
        }
    }

    fn ending_by_code(&self, id: FunctionId) -> Ending {
        let Some(body) = self.analysis.functions.body(id) else {
            return Ending::Returns;
        };
        let (mut is_seen, mut pending) = (vec![false; body.nodes.len()], vec![0]);
        let mut result = Ending::Fails;
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut is_seen[at], true) {
                continue;
            }
            let node = body.nodes[at];
            let ending = match node.effect {
                Effect::Call(call) => self.ending_by_name(body.calls[call as usize]),
                Effect::None | Effect::Use { .. } => Ending::Returns,
            };
            for edge in node.edges {
                match (ending, edge) {
                    (Ending::Returns, Edge::To(next)) => pending.push(next as usize),
                    (Ending::Returns, Edge::Leave) => return Ending::Returns,
                    (Ending::Returns, Edge::Stay) | (Ending::Exits, _) => result = Ending::Exits,
                    (Ending::Aborts, _) if result == Ending::Fails => result = Ending::Aborts,
                    _ => {}
                }
            }
        }
        result
    }

    /// The function's graph with only two kinds of end: `Leave` counts, and `Trap` does not.
    fn flow(&self, id: FunctionId) -> Option<Flow<'m>> {
        let body = self.analysis.functions.body(id)?;
        if !self.analysis.image().affords(body.nodes.len()) {
            return None;
        }
        let is_informed = LazyCell::new(|| self.analysis.is_informed(id));
        let edges = body.nodes.iter().map(|node| {
            let ending = match node.effect {
                Effect::Call(call) => match body.calls[call as usize] {
                    place
                        if !self.gates.is_empty()
                            && self.callee(place).is_some_and(|it| self.is_gate(it)) =>
                    {
                        Ending::Exits
                    }
                    place => self.ending(place),
                },
                Effect::None | Effect::Use { .. } => Ending::Returns,
            };
            node.edges.map(|edge| match (ending, edge) {
                (Ending::Exits, _) | (Ending::Returns, Edge::Stay) => Edge::Leave,
                (Ending::Aborts, _) if *is_informed => Edge::Leave,
                (Ending::Aborts | Ending::Fails, _) => Edge::Trap,
                (Ending::Returns, edge) => edge,
            })
        });
        let mut flow = Flow {
            start: self.analysis.functions.get(id).extent.start,
            body,
            edges: edges.collect(),
            path: Vec::new(),
        };
        // An endless loop is a way for a sound run to go on, so it counts up to its first repeat.
        let is_endless = self.meet(&flow.edges, |_| 0, 0)?;
        for (at, edges) in flow.edges.iter_mut().enumerate() {
            for edge in edges.iter_mut().filter(|_| is_endless[at] != 0) {
                if matches!(*edge, Edge::To(next) if next as usize <= at) {
                    *edge = Edge::Leave;
                }
            }
        }
        flow.path = shortest_path(&flow.edges).or_else(|| {
            let traps = flow
                .edges
                .iter_mut()
                .flatten()
                .filter(|it| **it == Edge::Trap);
            traps.for_each(|edge| *edge = Edge::Leave);
            shortest_path(&flow.edges)
        })?;
        Some(flow)
    }

    /// For each node, the bits that `own` gives somewhere on every path from it. A trap has `trap`.
    fn meet(
        &self,
        edges: &[[Edge; 2]],
        own: impl Fn(usize) -> u128,
        trap: u128,
    ) -> Option<Vec<u128>> {
        let own: Vec<_> = (0..edges.len()).map(own).collect();
        let mut bits = vec![u128::MAX; edges.len()];
        while self.analysis.image().affords(edges.len()) {
            let mut has_changed = false;
            for at in (0..edges.len()).rev() {
                let [a, b] = edges[at].map(|edge| match edge {
                    Edge::To(next) => bits[next as usize],
                    Edge::Leave | Edge::Stay => 0,
                    Edge::Trap => trap,
                });
                let new = own[at] | (a & b);
                has_changed |= std::mem::replace(&mut bits[at], new) != new;
            }
            if !has_changed {
                return Some(bits);
            }
        }
        None
    }

    /// Where on the shortest path each extension of every path first shows.
    fn runs(&self, flow: &Flow) -> Vec<(usize, Site)> {
        let sites_at = |at: usize| {
            let (own, callee) = match flow.body.nodes[at].effect {
                Effect::None => (None, None),
                Effect::Use { kind, offset } => {
                    let extensions = flow.body.uses[usize::from(kind)].extensions;
                    let address = flow.start + u64::from(offset);
                    (
                        Some(Site {
                            extensions,
                            address,
                        }),
                        None,
                    )
                }
                Effect::Call(_) if self.needs.is_empty() => (None, None),
                Effect::Call(call) => (None, self.callee(flow.body.calls[call as usize])),
            };
            let callees = callee.map_or(&[][..], |id| self.needs_of(id));
            own.into_iter().chain(callees.iter().copied())
        };
        if flow.path.iter().all(|&at| sites_at(at).next().is_none()) {
            return Vec::new();
        }
        let own = |at| Extensions::from_iter(sites_at(at).map(|it| it.extensions)).bits();
        let always = self.meet(&flow.edges, own, u128::MAX);
        let mut unshown = Extensions::from_bits(always.map_or(0, |bits| bits[0]));
        let mut runs = Vec::new();
        for (position, &at) in flow.path.iter().enumerate() {
            for site in sites_at(at) {
                let extensions = site.extensions & unshown;
                if !extensions.is_empty() {
                    unshown = unshown - extensions;
                    runs.push((position, Site { extensions, ..site }));
                }
            }
        }
        runs
    }

    /// What is called on every path, with its first position on the shortest one.
    fn always_called(&self, flow: &Flow) -> Vec<(usize, Place)> {
        let callee_at = |at: usize| match flow.body.nodes[at].effect {
            Effect::Call(call) => Some(flow.body.calls[call as usize]),
            Effect::None | Effect::Use { .. } => None,
        };
        let mut seen = HashSet::default();
        let on_path = flow.path.iter().enumerate();
        let on_path = on_path.filter_map(|(position, &at)| Some((position, callee_at(at)?)));
        let candidates: Vec<_> = on_path.filter(|&(_, place)| seen.insert(place)).collect();
        let mut always = Vec::new();
        for batch in candidates.chunks(u128::BITS as usize) {
            let bits: HashMap<_, u128> = (batch.iter().zip(0..))
                .map(|(it, bit)| (it.1, 1 << bit))
                .collect();
            let own = |at| {
                callee_at(at)
                    .and_then(|place| bits.get(&place).copied())
                    .unwrap_or(0)
            };
            let called = self
                .meet(&flow.edges, own, u128::MAX)
                .map_or(0, |bits| bits[0]);
            always.extend(batch.iter().filter(|(_, place)| called & bits[place] != 0));
        }
        always
    }
}

struct Flow<'m> {
    start: u64,
    body: &'m Body,
    edges: Vec<[Edge; 2]>,
    /// The nodes of the shortest path that counts. What is on every path is on this one.
    path: Vec<usize>,
}

fn shortest_path(edges: &[[Edge; 2]]) -> Option<Vec<usize>> {
    let mut previous = vec![None; edges.len()];
    let mut queue = VecDeque::from([0]);
    while let Some(at) = queue.pop_front() {
        for edge in edges[at] {
            match edge {
                Edge::To(next @ 1..) if previous[next as usize].is_none() => {
                    previous[next as usize] = Some(at);
                    queue.push_back(next as usize);
                }
                Edge::Leave => {
                    let mut path: Vec<_> =
                        std::iter::successors(Some(at), |&at| previous[at]).collect();
                    path.reverse();
                    return Some(path);
                }
                _ => {}
            }
        }
    }
    None
}
