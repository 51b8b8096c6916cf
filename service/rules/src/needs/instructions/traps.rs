//! Instructions that run whenever a program starts or a library is loaded.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::program::{PartId, Product};
use super::{Cause, Excess, Judge, extensions_of};
use crate::summary::{Callee, Extensions, Routine, Step, SymbolId, Witness};

/// The functions that a program's own start-up code calls.
const ENTRIES: [&str; 2] = ["main", "_start"];

/// How a function comes to run.
#[derive(Clone, Debug)]
pub(super) struct Trap<'a> {
    pub(super) is_from_constructor: bool,
    /// From the root on. A long chain keeps its ends, and has `None` for its middle.
    pub(super) calls: Vec<Option<&'a str>>,
    /// The instruction is on every path. Otherwise the function was compiled for it throughout.
    pub(super) is_on_every_path: bool,
}

/// A routine, by its part and its position there.
type Node = (PartId, u32);

struct Frame<'a> {
    node: Node,
    name: &'a str,
    routine: &'a Routine,
    next_step: usize,
}

pub(super) struct Traps<'a, 'j> {
    judge: &'j Judge<'a, 'j>,
    certain: HashMap<PartId, Excess<'a>>,
    /// The objects with a function that a constructor always calls, and that was compiled for a
    /// newer processor.
    likely: HashMap<PartId, Excess<'a>>,
    /// The objects with a function that is always called, and that was compiled for a newer processor.
    entered: HashSet<PartId>,
    /// For each routine that was followed, whether the process may end within it over a test.
    is_gate: HashMap<Node, bool>,
    has_gate_before_main: OnceCell<bool>,
    definitions: OnceCell<HashMap<SymbolId, (PartId, &'a str)>>,
}

impl<'a> Judge<'a, '_> {
    /// A missing instruction that a global function always runs, there or in its own module.
    pub(super) fn run_by(&self, id: PartId, symbol: SymbolId) -> Option<&'a Witness> {
        const MOST_STEPS: usize = 256;
        let paths = self.program.paths(id);
        let steps_of = |at: u32| {
            paths
                .routines
                .get(at as usize)
                .map_or(&[][..], |it| &it.steps)
        };
        let mut pending = vec![steps_of(paths.routine_of(symbol)?).iter()];
        for _ in 0..MOST_STEPS {
            match pending.last_mut()?.next() {
                Some(Step::Run(it)) if it.extensions.overlaps(self.chosen(id)) => {
                    return Some(it);
                }
                Some(&Step::Call(Callee::Local(at))) => pending.push(steps_of(at).iter()),
                Some(_) => {}
                None => drop(pending.pop()),
            }
        }
        None
    }
}

impl<'a, 'j> Traps<'a, 'j> {
    pub(super) fn find(judge: &'j Judge<'a, 'j>, exceeding: &[PartId]) -> Self {
        let program = judge.program;
        let mut traps = Self {
            judge,
            certain: HashMap::default(),
            likely: HashMap::default(),
            entered: HashSet::default(),
            is_gate: HashMap::default(),
            has_gate_before_main: OnceCell::new(),
            definitions: OnceCell::new(),
        };
        let parts = traps.parts_that_lead_to(exceeding);
        for &id in &parts {
            for &constructor in &program.paths(id).constructors {
                traps.follow(id, constructor, true);
            }
        }
        let is_program = program.product == Product::Program;
        for &id in &parts {
            let paths = program.paths(id);
            let named = ENTRIES
                .iter()
                .filter(|name| is_program && program.definer(name) == Some(id));
            let named = named.filter(|_| !program.is_finished(id));
            let named = named.map(|name| Callee::Symbol(SymbolId::of(name.as_bytes())));
            for entry in paths.entries.iter().copied().chain(named) {
                if !traps.has_gate_before(id) {
                    traps.follow(id, entry, false);
                }
            }
        }
        traps
    }

    pub(super) fn take_certain(&mut self, id: PartId) -> Option<Excess<'a>> {
        self.certain.remove(&id)
    }

    pub(super) fn take_likely(&mut self, id: PartId) -> Option<Excess<'a>> {
        self.likely.remove(&id)
    }

    /// The parts with a function that every run of a link's program calls; some repeat.
    pub(super) fn parts_always_entered(&mut self) -> impl Iterator<Item = PartId> {
        if let Some(id) = self.judge.program.definer("main") {
            self.follow(id, Callee::Symbol(SymbolId::of(b"main")), false);
        }
        self.is_gate.keys().map(|&(id, _)| id)
    }

    /// Whether every run calls a function of the part that has no code for an older processor.
    pub(super) fn always_enters_newer_code(&self, id: PartId) -> bool {
        self.entered.contains(&id)
    }

    /// Whether an object's constructor tests the processor and may then end the process.
    pub(super) fn has_gate_before_main(&self) -> bool {
        let program = self.judge.program;
        *self.has_gate_before_main.get_or_init(|| {
            let mut objects = program.ids().filter(|&id| !program.is_finished(id));
            objects.any(|id| program.tests(id) && self.has_exiting_constructor(id))
        })
    }

    fn has_gate_before(&self, owner: PartId) -> bool {
        match self.judge.program.is_finished(owner) {
            true => self.has_exiting_constructor(owner),
            false => self.has_gate_before_main(),
        }
    }

    fn has_exiting_constructor(&self, id: PartId) -> bool {
        let constructors = self.judge.program.paths(id).constructors.iter();
        let mut frames = constructors.filter_map(|&callee| self.frame(id, callee));
        frames.any(|frame| frame.routine.may_exit)
    }

    /// The parts that may hold a root above a missing instruction, in load order. Working upwards
    /// spares the flow graphs of all others, which in a sound link is nearly every part.
    fn parts_that_lead_to(&self, exceeding: &[PartId]) -> Vec<PartId> {
        let (program, missing) = (self.judge.program, &self.judge.missing);
        // A symbol means the same in every part.
        let key = |id, callee| (matches!(callee, Callee::Local(_)).then_some(id), callee);
        let mut callers: HashMap<_, Vec<(PartId, Callee)>> = HashMap::default();
        let mut leading = HashSet::default();
        let mut is_taken = vec![false; program.parts.len()];
        let mut has_told_referrers = is_taken.clone();
        let (mut parts, mut pending) = (exceeding.to_vec(), Vec::new());
        while !parts.is_empty() {
            for id in parts
                .drain(..)
                .filter(|&id| !std::mem::replace(&mut is_taken[id], true))
            {
                let paths = program.paths(id);
                let mut on = |callee, caller| match leading.contains(&key(id, callee)) {
                    true => pending.push((id, caller)),
                    false => callers
                        .entry(key(id, callee))
                        .or_default()
                        .push((id, caller)),
                };
                let mut own = Vec::new();
                for (at, routine) in (0..).zip(&paths.routines) {
                    let mut used = extensions_of(&routine.compiled_for);
                    for step in &routine.steps {
                        match step {
                            Step::Call(callee) => on(*callee, Callee::Local(at)),
                            Step::Run(witness) => used |= witness.extensions,
                        }
                    }
                    own.extend(
                        used.overlaps(missing[id])
                            .then_some((id, Callee::Local(at))),
                    );
                }
                for &(symbol, at) in &paths.symbols {
                    on(Callee::Local(at), Callee::Symbol(symbol));
                }
                pending.append(&mut own);
            }
            while let Some((id, callee)) = pending.pop() {
                if leading.insert(key(id, callee)) {
                    pending.extend(callers.remove(&key(id, callee)).unwrap_or_default());
                }
                if matches!(callee, Callee::Symbol(_)) && !has_told_referrers[id] {
                    has_told_referrers[id] = true;
                    parts.extend(program.referrers(id));
                }
            }
        }
        program.ids().filter(|&id| is_taken[id]).collect()
    }

    fn definition(&self, symbol: SymbolId) -> Option<(PartId, &'a str)> {
        let program = self.judge.program;
        let definitions = self.definitions.get_or_init(|| {
            let own = program.ids().filter(|&id| !program.parts[id].is_runtime);
            let all = own.flat_map(|id| program.definitions(id).map(move |name| (id, name)));
            let kept = all.filter(|&(id, name)| program.definer(name) == Some(id));
            kept.map(|it| (SymbolId::of(it.1.as_bytes()), it)).collect()
        });
        definitions.get(&symbol).copied()
    }

    fn frame(&self, caller: PartId, callee: Callee) -> Option<Frame<'a>> {
        let program = self.judge.program;
        let (id, at, name) = match callee {
            Callee::Local(at) => (caller, at, ""),
            Callee::Symbol(symbol) => {
                let (id, name) = self.definition(symbol)?;
                (id, program.paths(id).routine_of(symbol)?, name)
            }
        };
        let routine = program.paths(id).routines.get(at as usize)?;
        Some(Frame {
            node: (id, at),
            name: routine.name.as_deref().unwrap_or(name),
            routine,
            next_step: 0,
        })
    }

    /// Takes the steps of a root in order, until the process may have ended over a test.
    fn follow(&mut self, owner: PartId, root: Callee, is_from_constructor: bool) {
        let program = self.judge.program;
        let mut stack: Vec<Frame> = Vec::new();
        let mut next = self.frame(owner, root);
        loop {
            if let Some(frame) = next.take() {
                match self.is_gate.get(&frame.node) {
                    Some(true) => break,
                    Some(false) => {}
                    None => {
                        // What it imports may be the answer of a test, and the reason to abort.
                        let may_refuse =
                            frame.routine.may_abort && program.imports_from_a_test(frame.node.0);
                        self.is_gate.insert(frame.node, false);
                        stack.push(frame);
                        if may_refuse {
                            break;
                        }
                    }
                }
            }
            let Some(frame) = stack.last_mut() else {
                return;
            };
            let (id, routine) = (frame.node.0, frame.routine);
            frame.next_step += 1;
            match routine.steps.get(frame.next_step - 1) {
                Some(&Step::Call(callee)) if self.is_unread_test(callee) => break,
                Some(&Step::Call(callee)) => next = self.frame(id, callee),
                Some(Step::Run(witness)) => self.record(&stack, witness, is_from_constructor, true),
                None => {
                    let counts = || match program.is_finished(id) {
                        true => id == owner,
                        false => is_from_constructor && !program.is_near_a_test(id),
                    };
                    for witness in routine.compiled_for.iter().filter(|_| counts()) {
                        self.record(&stack, witness, is_from_constructor, false);
                    }
                    if self.judge.is_compiled_for_missing_vectors(id, routine) {
                        self.entered.insert(id);
                    }
                    if routine.may_exit && program.tests(id) {
                        break;
                    }
                    stack.pop();
                }
            }
        }
        self.is_gate
            .extend(stack.iter().map(|frame| (frame.node, true)));
    }

    /// Whether the callee is IR that tests, and so for all that is known may end the process.
    fn is_unread_test(&self, callee: Callee) -> bool {
        let (program, Callee::Symbol(symbol)) = (self.judge.program, callee) else {
            return false;
        };
        let definer = self.definition(symbol);
        definer.is_some_and(|(id, _)| program.parts[id].module.ir().is_some() && program.tests(id))
    }

    fn record(
        &mut self,
        stack: &[Frame<'a>],
        witness: &'a Witness,
        is_from_constructor: bool,
        is_on_every_path: bool,
    ) {
        const AT_EACH_END: usize = 4;
        let Some(id) = stack.last().map(|frame| frame.node.0) else {
            return;
        };
        let missing: Extensions = witness.extensions & self.judge.missing[id];
        if missing.is_empty() {
            return;
        }
        let is_certain = is_on_every_path || self.judge.program.is_finished(id);
        if let Some(known) = self.found(is_certain).get_mut(&id) {
            known.missing |= missing;
            return;
        }
        let names =
            |frames: &[Frame<'a>]| Vec::from_iter(frames.iter().map(|it| Some(self.name(it))));
        let mut calls = match stack.len().checked_sub(2 * AT_EACH_END + 1) {
            None | Some(0) => names(stack),
            Some(_) => [
                names(&stack[..AT_EACH_END]),
                vec![None],
                names(&stack[stack.len() - AT_EACH_END..]),
            ]
            .concat(),
        };
        calls.push(Some(&witness.function));
        calls.dedup();
        let trap = Trap {
            is_from_constructor,
            calls,
            is_on_every_path,
        };
        let excess = Excess {
            part: id,
            cause: match is_certain {
                true => Cause::Trap(trap),
                false => Cause::LikelyTrap(trap),
            },
            witness,
            missing,
        };
        self.found(is_certain).insert(id, excess);
    }

    fn found(&mut self, is_certain: bool) -> &mut HashMap<PartId, Excess<'a>> {
        match is_certain {
            true => &mut self.certain,
            false => &mut self.likely,
        }
    }

    /// A global function that its own object calls has its name only in the symbol table.
    fn name(&self, frame: &Frame<'a>) -> &'a str {
        let (id, at) = frame.node;
        let symbols = &self.judge.program.paths(id).symbols;
        let mut own = symbols
            .iter()
            .filter(|row| frame.name.is_empty() && row.1 == at);
        own.find_map(|row| self.definition(row.0))
            .map_or(frame.name, |(_, name)| name)
    }
}
