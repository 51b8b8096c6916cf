//! Whether the instructions of x86-64 and AArch64 modules run on a baseline.
//!
//! Sound programs are full of newer instructions behind a test of the processor. So an instruction
//! is a fault only where it is certain to run, or where nothing that leads to it could have tested.

mod beside_a_test;
mod guards;
mod program;
mod traps;
mod weak_copies;
mod wording;

use std::cell::OnceCell;

pub(crate) use program::{Loaded, Part, Product, Program, Unit};
pub(crate) use wording::{Wanted, findings, flushed_denormals, unread, unread_constructors};

use crate::summary::{Extensions, InstructionSet, SymbolId, Unread, Witness, names_an_isa};
use beside_a_test::Neighbourhood;
use guards::Guard;
use program::PartId;
use traps::{Trap, Traps};

/// Why a module's newer instructions matter, from the strongest reason to the weakest.
#[derive(Clone, Debug)]
enum Cause<'a> {
    Trap(Trap<'a>),
    /// The linker keeps its copy of an inline function in place of this module's.
    WinsOver(PartId),
    Unguarded,
    /// The link has a test, but not where it could guard this module.
    BesideATest,
    /// A constructor always calls a function that has them, though not on every path.
    LikelyTrap(Trap<'a>),
    OnlyByAddress,
    Pervasive,
    /// A test, a programmer or a caller may guard them.
    CannotTell,
}

/// The strongest finding about one module.
pub(crate) struct Excess<'a> {
    part: PartId,
    cause: Cause<'a>,
    witness: &'a Witness,
    /// What the baseline lacks, of the extensions that the cause is about.
    missing: Extensions,
}

fn extensions_of(witnesses: &[Witness]) -> Extensions {
    witnesses.iter().map(|it| it.extensions).collect()
}

/// A program, against the extensions that a baseline offers.
struct Judge<'a, 'p> {
    program: &'p Program<'a>,
    /// For each part, what it uses and the baseline lacks.
    missing: Vec<Extensions>,
    neighbourhood: OnceCell<Neighbourhood>,
}

impl<'a> Program<'a> {
    /// For each part, all that it uses.
    pub(crate) fn uses(&self) -> Vec<Extensions> {
        self.prepare();
        self.ids()
            .map(|id| extensions_of(&self.survey(id).uses))
            .collect()
    }

    /// Why a part may need more than its instructions show.
    pub(crate) fn why_unread(&self, id: PartId) -> Option<&'a Unread> {
        let why = self.survey(id).unread.as_ref();
        // Beside a test, what one more function holds would not change the verdict.
        why.filter(|why| **why == Unread::Module || self.guard(id) == Guard::None)
            .filter(|_| !self.parts[id].is_dispatched)
    }

    /// For each part, what a baseline must offer for it to get no error or warning.
    pub(crate) fn needed(&self) -> Vec<Extensions> {
        let mut needed = vec![Extensions::NONE; self.parts.len()];
        // A strong finding hides a weaker one, which may be about other extensions.
        loop {
            let mut excesses = self.excesses_beyond(|id| needed[id]);
            excesses.retain(|excess| !matches!(excess.cause, Cause::CannotTell));
            if excesses.is_empty() {
                return needed;
            }
            excesses.iter().for_each(|it| needed[it.part] |= it.missing);
        }
    }

    /// In load order, at most one for each module.
    pub(crate) fn excesses(&self, offered: Extensions) -> Vec<Excess<'a>> {
        self.excesses_beyond(|_| offered)
    }

    fn excesses_beyond(&self, offered: impl Fn(PartId) -> Extensions) -> Vec<Excess<'a>> {
        let uses = self.uses().into_iter().enumerate();
        let missing =
            uses.map(|(id, used)| used - offered(id) - streaming(self.set, used & offered(id)));
        let judge = Judge {
            program: self,
            missing: missing.collect(),
            neighbourhood: OnceCell::new(),
        };
        let exceeding: Vec<_> = self
            .ids()
            .filter(|&id| !judge.missing[id].is_empty())
            .collect();
        if exceeding.is_empty() {
            return Vec::new();
        }
        let mut traps = Traps::find(&judge, &exceeding);
        let mut copies = judge.winning_copies(&exceeding);
        // A module that declares too much has its error already.
        let is_reported = |id: PartId| self.declares_more[id] && !self.parts[id].is_dispatched;
        let each = exceeding
            .into_iter()
            .filter(|&id| !is_reported(id))
            .filter_map(|id| {
                let certain = traps.take_certain(id).or_else(|| copies.remove(&id));
                certain.or_else(|| judge.uncertain(id, &mut traps))
            });
        each.collect()
    }
}

/// A processor with SME runs most of SVE in its streaming mode, even if it has no SVE otherwise.
fn streaming(set: InstructionSet, available: Extensions) -> Extensions {
    use InstructionSet::Aarch64;
    if set == Aarch64 && available.overlaps(const { Aarch64.set(&["sme", "sme2"]) }) {
        const { Aarch64.set(&["sve", "sve2", "sve2p1"]) }
    } else {
        Extensions::NONE
    }
}

impl<'a> Judge<'a, '_> {
    /// A finding, if `witnesses` show some of the extensions `among`.
    fn excess(
        &self,
        part: PartId,
        cause: Cause<'a>,
        witnesses: impl IntoIterator<Item = &'a Witness> + Clone,
        among: Extensions,
    ) -> Option<Excess<'a>> {
        let shown: Extensions = witnesses
            .clone()
            .into_iter()
            .map(|it| it.extensions)
            .collect();
        let witness = witnesses
            .into_iter()
            .find(|it| it.extensions.overlaps(among))?;
        Some(Excess {
            part,
            cause,
            witness,
            missing: shown & among,
        })
    }

    /// The missing extensions that a stray `-march` would explain.
    fn chosen(&self, id: PartId) -> Extensions {
        self.missing[id] & self.program.set.chosen_by_compilers()
    }

    fn cannot_tell(&self, id: PartId) -> Option<Excess<'a>> {
        let uses = &self.program.survey(id).uses;
        self.excess(id, Cause::CannotTell, uses, self.missing[id])
    }

    /// The finding about a module with no instruction that is certain to run.
    fn uncertain(&self, id: PartId, traps: &mut Traps<'a, '_>) -> Option<Excess<'a>> {
        let found = match (
            self.program.parts[id].is_dispatched,
            self.program.is_finished(id),
        ) {
            (true, _) => None,
            (false, true) => self.finished_file(id),
            (false, false) => self.object(id, traps),
        };
        match found.as_ref().map(|it| &it.cause) {
            None | Some(Cause::CannotTell) => traps.take_likely(id).or(found),
            Some(_) => found,
        }
    }

    fn object(&self, id: PartId, traps: &mut Traps<'a, '_>) -> Option<Excess<'a>> {
        let program = self.program;
        let guard = program.guard(id);
        let fault = |cause| match program.product {
            Product::Program => self.excess(id, cause, &program.survey(id).uses, self.chosen(id)),
            Product::Library => {
                let reach = &program.paths(id).reach;
                let unexempt = reach.called.iter().chain(&reach.addressed);
                self.excess(id, cause, unexempt, self.chosen(id))
            }
        };
        match guard {
            Guard::Own => None,
            Guard::None if !self.chosen(id).is_empty() => fault(Cause::Unguarded),
            Guard::None => self.cannot_tell(id),
            Guard::Referrer | Guard::Above => {
                let is_stray =
                    !self.chosen(id).is_empty() && self.is_stray_beside_a_test(id, traps);
                let stray = is_stray.then(|| fault(Cause::BesideATest)).flatten();
                stray.or_else(|| self.cannot_tell(id).filter(|_| guard == Guard::Above))
            }
        }
    }

    fn finished_file(&self, id: PartId) -> Option<Excess<'a>> {
        let (program, chosen) = (self.program, self.chosen(id));
        let (reach, guard) = (&program.paths(id).reach, program.guard(id));
        let is_untested = guard == Guard::None;
        let is_unguarded = is_untested || reach.only_runtime_tests;
        let called = || self.excess(id, Cause::Unguarded, &reach.called, chosen);
        let imported = || {
            let imports = program
                .imported_from(id)
                .filter(|name| names_an_isa(name.as_bytes()));
            let mut witnesses =
                imports.filter_map(|it| self.run_by(id, SymbolId::of(it.as_bytes())));
            self.excess(id, Cause::Unguarded, witnesses.next(), chosen)
        };
        let addressed = || self.excess(id, Cause::OnlyByAddress, &reach.addressed, chosen);
        let is_quiet = program.is_link && matches!(guard, Guard::Own | Guard::Referrer);
        (is_unguarded.then(called).flatten())
            .or_else(|| (is_untested && program.product == Product::Program).then(imported)?)
            .or_else(|| is_unguarded.then(addressed)?)
            .or_else(|| self.excess(id, Cause::Pervasive, &reach.pervasive, chosen))
            .or_else(|| self.cannot_tell(id).filter(|_| !is_quiet))
    }
}
