//! Inline functions whose kept copy has instructions that the copies it replaces do not.

use foldhash::{HashMap, HashSet};

use super::program::PartId;
use super::{Cause, Excess, Judge};
use crate::summary::Witness;

impl<'a> Judge<'a, '_> {
    /// By the module whose copy wins over that of a module for the baseline.
    pub(super) fn winning_copies(&self, exceeding: &[PartId]) -> HashMap<PartId, Excess<'a>> {
        let program = self.program;
        let newer_copies = |id: PartId| {
            let uses = program.survey(id).weak_uses.iter();
            uses.filter(move |it| it.extensions.overlaps(self.missing[id]))
        };
        let mut kept: HashMap<&str, (PartId, &'a Witness)> = HashMap::default();
        for &id in exceeding {
            for witness in newer_copies(id).filter(|it| program.definer(&it.function) == Some(id)) {
                kept.entry(&witness.function).or_insert((id, witness));
            }
        }
        let mut excesses = HashMap::default();
        for loser in program
            .ids()
            .filter(|&id| !kept.is_empty() && !program.is_finished(id))
        {
            // A module that tests is built for the baseline, apart from some functions.
            let is_for_baseline = self.missing[loser].is_empty() || program.survey(loser).tests;
            if !is_for_baseline || program.declares_more[loser] {
                continue;
            }
            let as_new: HashSet<&str> = newer_copies(loser).map(|it| &*it.function).collect();
            let replaced = program
                .definitions(loser)
                .filter(|name| !as_new.contains(name));
            for &(part, witness) in replaced.filter_map(|name| kept.get(name)) {
                let missing = witness.extensions & self.missing[part];
                let cause = Cause::WinsOver(loser);
                let excess = Excess {
                    part,
                    cause,
                    witness,
                    missing,
                };
                excesses.entry(part).or_insert(excess).missing |= missing;
            }
        }
        excesses
    }
}
