//! Says how the members that a finding blames came into the link.

use foldhash::{HashMap, HashSet};

use crate::finding::Finding;
use crate::linker::loading::{Extraction, Referrer};
use crate::summary::Module;
use crate::symbol_names::shown_symbol;
use crate::{Severity, Text, text};

const MAX_CHAINS: usize = 3;
/// A longer chain keeps its first step and its last ones.
const MAX_STEPS: usize = 6;

/// Adds notes such as `main.o → printf → libc.a(printf.o)`, each once for a code.
pub(super) fn explain(findings: &mut [Finding], extracted: &[Extraction]) {
    if findings.iter().all(|found| found.blamed.is_empty()) {
        return;
    }
    let chains = Chains::new(extracted);
    let mut told = HashSet::default();
    for Finding {
        diagnostic, blamed, ..
    } in findings
    {
        // Sound links have warnings too, which must not fill the screen.
        let most = if diagnostic.severity == Severity::Error {
            MAX_CHAINS
        } else {
            1
        };
        let pulled = blamed
            .iter()
            .filter_map(|&module| chains.step_of(module))
            .take(most);
        let untold = pulled.filter(|&step| told.insert((diagnostic.code, step)));
        diagnostic
            .notes
            .extend(untold.map(|step| chains.ending_in(step)));
    }
}

/// Steps are positions in `extracted`.
struct Chains<'a> {
    extracted: &'a [Extraction<'a>],
    by_member: HashMap<(usize, usize), usize>,
    steps: Vec<Step>,
}

struct Step {
    previous: Option<usize>,
    first: usize,
}

impl<'a> Chains<'a> {
    fn new(extracted: &'a [Extraction<'a>]) -> Self {
        let mut chains = Self {
            extracted,
            by_member: HashMap::default(),
            steps: Vec::with_capacity(extracted.len()),
        };
        for (
            at,
            Extraction {
                member, needed_by, ..
            },
        ) in extracted.iter().enumerate()
        {
            // A module is loaded before its references count, so its own step is already known.
            let previous = match *needed_by {
                Referrer::Module(module) => chains.step_of(module),
                Referrer::Request | Referrer::Libcall => None,
            };
            let first = previous.map_or(at, |previous| chains.steps[previous].first);
            chains.steps.push(Step { previous, first });
            chains.by_member.insert(member.place(), at);
        }
        chains
    }

    fn step_of(&self, module: Module) -> Option<usize> {
        self.by_member.get(&module.place()).copied()
    }

    fn ending_in(&self, last: usize) -> Text {
        let first = self.steps[last].first;
        let backwards = std::iter::successors(Some(last), |&at| self.steps[at].previous);
        let tail: Vec<usize> = backwards
            .take_while(|&at| at != first)
            .take(MAX_STEPS - 1)
            .collect();
        let step = |at: usize| {
            let Extraction { symbol, member, .. } = self.extracted[at];
            text![" → ", shown_symbol(symbol), " → ", member]
        };
        let mut chain = match self.extracted[first].needed_by {
            Referrer::Module(module) => text![module],
            Referrer::Request => text!["the entry point or -u"],
            Referrer::Libcall => text!["code generation"],
        };
        chain.push(&step(first));
        if tail
            .last()
            .is_some_and(|&at| self.steps[at].previous != Some(first))
        {
            chain.push(" → …");
        }
        tail.into_iter().rev().for_each(|at| chain.push(&step(at)));
        chain
    }
}
