//! How a module's newer instructions can be reached.

use subtarget_rules::summary::{Extensions, InstructionSet, Reach, Witness, names_an_isa};

use super::analysis::Analysis;
use super::body::Site;
use super::call_graph::Reached;
use super::functions::FunctionId;
use super::image::{FileKind, Place, Scope, SymbolKind};

impl Analysis<'_> {
    pub(super) fn reach(&self) -> Reach {
        let (image, graph) = (self.image(), self.graph());
        let roots = self.roots();
        let from_roots = graph.reached_from(roots.iter().copied().chain(self.entry()));
        let mut reach = Reach::default();
        if image.kind != FileKind::Object {
            reach.pervasive = self.pervasive(&from_roots);
        }
        if image.kind == FileKind::StaticProgram && !image.resolvers.is_empty() {
            let from_main = graph.reached_from(roots);
            reach.only_runtime_tests = self.has_only_runtime_tests(&from_main);
            reach.called = self.witnesses(self.sites(from_main.in_order));
            // The C library's own kernels are in no table.
            let in_tables = image
                .words_in_data()
                .filter(|&word| image.code.contains(word));
            let in_tables = in_tables.filter_map(|word| self.functions.at(Place::Address(word)));
            reach.addressed = self.witnesses(self.sites(graph.reached_from(in_tables).in_order));
            return reach;
        }

        // Beside a test, it matters only how an object's kernels are named.
        if image.kind != FileKind::Object && self.has_test() {
            return reach;
        }
        let (mut plain, mut for_callers) = (from_roots.in_order, Vec::new());
        for symbol in &image.symbols {
            let is_offered = symbol.scope != Scope::Local && symbol.kind != SymbolKind::Ifunc;
            let address = symbol.address.filter(|_| is_offered);
            if let Some(id) = address.and_then(|it| self.functions.at(Place::Address(it))) {
                match symbol.scope == Scope::Exported && names_an_isa(image.name(symbol)) {
                    true => for_callers.push(id),
                    false => plain.push(id),
                }
            }
        }
        for_callers.sort_unstable();
        for_callers.dedup();
        let called = graph.reached_from(plain);
        let referred = for_callers.iter().filter_map(|&id| self.functions.body(id));
        let referred = referred.flat_map(|body| &body.references);
        let referred = referred.filter_map(|&place| self.functions.at(place));
        let chosen = graph.reached_from(for_callers.iter().copied().chain(referred));
        let rest = (self.functions.notable_ids())
            .filter(|&id| !called.contains(id) && !chosen.contains(id));
        // What the caller's kernels use anyway is most likely theirs, or left over from them.
        let theirs: Extensions = (self.sites(chosen.in_order.iter().copied()))
            .map(|it| it.extensions)
            .collect();
        let others = self.sites(rest).map(|it| Site {
            extensions: it.extensions - theirs,
            ..it
        });
        reach.addressed = self.witnesses(others);
        reach.called = self.witnesses(self.sites(called.in_order.iter().copied()));
        reach
    }

    /// The extensions that so many reachable functions were compiled for that dispatch is no
    /// likely reason: five at least, and a quarter as many as those that do without.
    fn pervasive(&self, reached: &Reached) -> Vec<Witness> {
        const FEWEST: usize = 5;
        const SHARE: usize = 4;
        let set = self.image().set;
        // Each takes the place of an older way to do the same.
        let replacing = match set {
            InstructionSet::X86_64 => const { InstructionSet::X86_64.set(&["avx", "avx512f"]) },
            InstructionSet::Aarch64 => const { InstructionSet::Aarch64.set(&["lse"]) },
        };
        let reached = || reached.in_order.iter().copied();
        let newer = |id| {
            self.functions
                .notable_body(id)
                .map_or(Extensions::NONE, |it| it.traits.newer)
        };
        let pervasive = replacing.each().filter_map(|extension| {
            let users = reached().filter(|&id| newer(id).overlaps(extension));
            let most_others = SHARE * users.clone().count();
            let does_without = |&id: &FunctionId| match newer(id) {
                newer if newer.overlaps(extension) => false,
                newer if newer.overlaps(replacing) => true,
                _ => self
                    .functions
                    .body(id)
                    .is_some_and(|it| it.traits.has_superseded),
            };
            if most_others < SHARE * FEWEST
                || reached().filter(does_without).nth(most_others).is_some()
            {
                return None;
            }
            let site = self
                .sites(users)
                .find(|site| site.extensions.overlaps(extension))?;
            Some(Site {
                extensions: extension,
                ..site
            })
        });
        self.witnesses(pervasive)
    }
}
