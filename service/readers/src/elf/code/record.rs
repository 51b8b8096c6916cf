//! Turns the analysis of a module into its records.

use foldhash::HashMap;
use subtarget_rules::summary::{Callee, Paths, Routine, Step, Survey, SymbolId, Unread, Witness};

use super::analysis::Analysis;
use super::body::{Origin, Site};
use super::every_path::{Event, EveryPath};
use super::functions::FunctionId;
use super::image::{FileKind, Place, Scope, Symbol, SymbolKind};
use super::processor_tests::LONGEST_GETTER;
use super::roles::Role;

impl<'a> Analysis<'a> {
    pub(super) fn survey(&self) -> Survey {
        let functions = &self.functions;
        let is_unread = |&id: &FunctionId| {
            functions.get(id).origin != Origin::Guessed && functions.body(id).is_none()
        };
        let unread = functions.notable_ids().find(is_unread);
        Survey {
            uses: self.witnesses(self.sites(functions.notable_ids())),
            tests: self.has_test(),
            weak_uses: self.weak_uses(),
            unread: match functions.is_exhausted() {
                true => Some(Unread::Module),
                false => unread.map(|id| Unread::Function(self.name(id))),
            },
        }
    }

    fn weak_uses(&self) -> Vec<Witness> {
        let image = self.image();
        let weak = self.global_functions().filter(|(symbol, _)| symbol.is_weak);
        let mut uses = Vec::new();
        for (symbol, id) in weak.filter(|_| image.kind == FileKind::Object) {
            let Some(body) = self.functions.notable_body(id) else {
                continue;
            };
            let is_import = |place: &&Place| image.address_of(**place).is_none();
            let mut imports = body.calls.iter().chain(&body.references).filter(is_import);
            let is_affordable =
                image.affords(body.calls.len() + body.references.len() + 64 * body.uses.len());
            if is_affordable
                && !body.traits.has_test
                && !imports.any(|&it| self.role(it) == Role::Test)
            {
                let function = String::from_utf8_lossy(image.name(symbol)).into();
                let named = |witness| Witness {
                    function: Clone::clone(&function),
                    ..witness
                };
                uses.extend(
                    self.witnesses(body.uses.iter().copied())
                        .into_iter()
                        .map(named),
                );
            }
        }
        uses
    }

    /// The functions that other modules can call by name.
    fn global_functions(&self) -> impl Iterator<Item = (&Symbol<'a>, FunctionId)> {
        let symbols = self.image().symbols.iter();
        let global = symbols.filter(|it| it.scope != Scope::Local && it.kind != SymbolKind::Ifunc);
        global.filter_map(|it| Some((it, self.functions.at(Place::Address(it.address?))?)))
    }

    pub(super) fn paths(&self) -> Paths {
        let image = self.image();
        let is_object = image.kind == FileKind::Object;
        let mut builder = Builder {
            analysis: self,
            every_path: EveryPath::solve(self),
            mains: self.mains(),
            positions: HashMap::default(),
            queue: Vec::new(),
            ids: HashMap::default(),
        };
        let mut paths = Paths::default();
        let constructors = image.constructors.iter();
        paths
            .constructors
            .extend(constructors.filter_map(|&place| builder.callee(place)));
        if let Some(entry) = self.entry() {
            let entries = builder.mains.clone().into_iter().chain([entry]);
            paths.entries.extend(
                entries
                    .filter_map(|id| builder.position(id))
                    .map(Callee::Local),
            );
        }
        // A finished file's other exports are certain to do nothing that matters.
        for (symbol, id) in self.global_functions() {
            let every_path = &builder.every_path;
            let is_gate = || self.tests().near.contains(&id) && every_path.endings.is_gate(id);
            let matters = is_object || is_gate() || !every_path.needs_of(id).is_empty();
            if let Some(position) = matters.then(|| builder.position(id)).flatten() {
                paths
                    .symbols
                    .push((SymbolId::of(image.name(symbol)), position));
            }
        }
        paths.symbols.sort_unstable();
        while let Some(&id) = builder.queue.get(paths.routines.len()) {
            paths.routines.push(builder.routine(id));
        }
        paths.answers = self.answers();
        if self
            .functions
            .notable()
            .any(|(_, body)| !body.uses.is_empty())
        {
            paths.reach = self.reach();
        }
        paths
    }

    /// The variables that a test fills, and the functions that only ask and tell.
    fn answers(&self) -> Vec<SymbolId> {
        const LONGEST_TEST: usize = 1024;
        let (image, functions, tests) = (self.image(), &self.functions, self.tests());
        if tests.askers.is_empty() {
            return Vec::new();
        }
        let only_asks = |&place: &Place| match (functions.at(place), place) {
            (Some(id), _) => tests.near.contains(&id) || self.is_leaf(id),
            (None, Place::Symbol(it)) => {
                self.role(place) != Role::Other || runs_once(image.symbol(it))
            }
            (None, _) => false,
        };
        let tells = |id| {
            let longest = match self.graph().callees(id) {
                _ if tests.near.contains(&id) => LONGEST_TEST,
                [] | [_] => LONGEST_GETTER,
                _ => 0,
            };
            let body = (functions.bytes(id).len() <= longest).then(|| functions.body(id));
            body.flatten().is_some_and(|it| {
                it.uses.is_empty() && self.is_informed(id) && it.calls.iter().all(only_asks)
            })
        };
        let telling = self.global_functions().filter(|&(_, id)| tells(id));
        let filled = image.symbols.iter().filter(|it| {
            let is_variable = it.kind == SymbolKind::Variable && it.scope != Scope::Local;
            is_variable
                && it
                    .address
                    .is_some_and(|at| tests.holds_an_answer(at, it.size))
        });
        let symbols = telling.map(|(symbol, _)| symbol).chain(filled);
        let mut answers: Vec<_> = symbols.map(|it| SymbolId::of(image.name(it))).collect();
        answers.sort_unstable();
        answers
    }

    /// Whether it calls nothing and uses no extension.
    fn is_leaf(&self, id: FunctionId) -> bool {
        (self.functions.body(id)).is_none_or(|body| body.calls.is_empty() && body.uses.is_empty())
    }
}

fn runs_once(symbol: &Symbol) -> bool {
    let names = [
        "pthread_once",
        "call_once",
        "__cxa_guard_acquire",
        "__cxa_guard_release",
    ];
    names.iter().any(|name| symbol.is_named(name))
}

/// Numbers functions as they are first mentioned.
struct Builder<'a, 'm> {
    analysis: &'m Analysis<'a>,
    every_path: EveryPath<'a, 'm>,
    mains: Vec<FunctionId>,
    positions: HashMap<FunctionId, u32>,
    /// By position.
    queue: Vec<FunctionId>,
    ids: HashMap<u32, SymbolId>,
}

impl Builder<'_, '_> {
    fn position(&mut self, id: FunctionId) -> Option<u32> {
        (!self.analysis.is_leaf(id)).then(|| {
            *self.positions.entry(id).or_insert_with(|| {
                self.queue.push(id);
                self.queue.len() as u32 - 1
            })
        })
    }

    fn callee(&mut self, place: Place) -> Option<Callee> {
        let (image, functions) = (self.analysis.image(), &self.analysis.functions);
        match place {
            Place::Address(_) => self.position(functions.at(place)?).map(Callee::Local),
            Place::Symbol(index) => {
                let id = || SymbolId::of(image.name(image.symbol(index)));
                Some(Callee::Symbol(*self.ids.entry(index).or_insert_with(id)))
            }
            Place::Unknown => None,
        }
    }

    fn routine(&mut self, id: FunctionId) -> Routine {
        let analysis = self.analysis;
        let endings = &self.every_path.endings;
        let true_main = self.mains.contains(&id).then(|| analysis.true_main(id));
        let events = match true_main.flatten() {
            Some(main) => vec![Event::Call(main)],
            None => self.every_path.events(id),
        };
        let is_object = analysis.image().kind == FileKind::Object;
        // In an object the test may be another module's, which only the link can tell.
        let may_exit = match is_object {
            true => endings.may_end_the_process(id),
            false => endings.is_gate(id),
        };
        let may_abort = endings.may_abort(id);
        let steps = events.into_iter().filter_map(|event| match event {
            Event::Call(place) => self.callee(place).map(Step::Call),
            Event::Run(site) => analysis.witness(site).map(Step::Run),
        });
        let steps = steps.collect();
        let symbol = analysis.functions.get(id).symbol;
        let is_global = symbol.is_some_and(|it| analysis.image().symbol(it).scope != Scope::Local);
        Routine {
            name: (!is_object || !is_global).then(|| analysis.name(id)),
            steps,
            may_exit,
            may_abort,
            compiled_for: self.compiled_for(id),
        }
    }

    fn compiled_for(&self, id: FunctionId) -> Vec<Witness> {
        let analysis = self.analysis;
        let Some(body) = analysis.functions.notable_body(id) else {
            return Vec::new();
        };
        if body.traits.newer.is_empty() || body.traits.has_superseded || analysis.is_informed(id) {
            return Vec::new();
        }
        let chosen = body.traits.newer & analysis.image().set.chosen_by_compilers();
        let newer = |site: &Site| Site {
            extensions: site.extensions & chosen,
            ..*site
        };
        analysis.witnesses(body.uses.iter().map(newer))
    }
}
