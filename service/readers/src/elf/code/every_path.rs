//! What happens on every path through a function.

use std::cell::LazyCell;
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use subtarget_rules::summary::Extensions;

use super::analysis::Analysis;
use super::body::{Body, Edge, Effect, Site};
use super::endings::{Ending, Endings};
use super::functions::FunctionId;
use super::image::Place;

/// Something that happens on every path.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Call(Place),
    Run(Site),
}

pub(super) struct EveryPath<'a, 'm> {
    analysis: &'m Analysis<'a>,
    pub(super) endings: Endings<'a, 'm>,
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
            endings: Endings::new(analysis),
            needs: HashMap::default(),
        };
        let graph = analysis.graph();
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
        let has_tests = !self.analysis.tests().askers.is_empty();
        match self.endings.of_call(place) {
            Ending::Returns
                if has_tests && (self.callee(place)).is_some_and(|it| self.endings.is_gate(it)) =>
            {
                Ending::Exits
            }
            ending => ending,
        }
    }

    /// The function's graph with only two kinds of end: `Leave` counts, and `Trap` does not.
    fn flow(&self, id: FunctionId) -> Option<Flow<'m>> {
        let body = self.analysis.functions.body(id)?;
        if !self.analysis.image().affords(body.nodes.len()) {
            return None;
        }
        let is_informed = LazyCell::new(|| self.endings.may_know_the_processor(id));
        let edges = body.nodes.iter().map(|node| {
            let ending = match node.effect {
                Effect::Call(call) => self.ending(body.calls[call as usize]),
                Effect::None | Effect::Use { .. } => Ending::Returns,
            };
            node.edges.map(|edge| match (ending, edge) {
                (Ending::Exits, _) | (Ending::Returns, Edge::Stay) => Edge::Leave,
                (Ending::Aborts, _) | (Ending::Returns, Edge::Trap) if *is_informed => Edge::Leave,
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
        // Its callers pass the two arguments that it compares, so neither branch is taken.
        if self.is_unoptimised_initialiser(id) {
            let branches = flow.edges.iter_mut().filter(|it| it[0] != it[1]);
            branches.take(2).for_each(|edges| edges[1] = edges[0]);
        }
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

    /// Whether it is the function in which GCC, up to release 12, constructs a file's variables.
    fn is_unoptimised_initialiser(&self, id: FunctionId) -> bool {
        const NAME: &str = "_Z41__static_initialization_and_destruction_0ii";
        let symbol = self.analysis.functions.get(id).symbol;
        symbol.is_some_and(|index| self.analysis.image().symbol(index).is_named(NAME))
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
