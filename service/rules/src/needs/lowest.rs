//! What modules use, and the lowest x86-64 level or Arm architecture that they run on.

use super::Needs;
use super::instructions::{Loaded, Product, Program};
use super::judgement::extensions_in;
use crate::Toolchain;
use crate::arch::{Target, aarch64, x86};
use crate::summary::{Extensions, InstructionSet, Module};

/// What a processor must be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lowest {
    /// Such as `x86-64-v3` or `armv8.1-a`.
    pub level: &'static str,
    /// What is needed besides, and no level has; sorted.
    pub extras: Vec<&'static str>,
}

/// What each module's code holds, and what of that or of its declarations a processor must have.
pub(crate) struct Usage<'a> {
    set: InstructionSet,
    /// In rising order.
    levels: Vec<(&'static str, Extensions)>,
    pub(crate) modules: Vec<ModuleUsage<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct ModuleUsage<'a> {
    pub(crate) module: Module<'a>,
    pub(crate) used: Extensions,
    /// Absent where some of its code could not be read.
    pub(crate) needed: Option<Extensions>,
}

impl<'a> Needs<'a> {
    /// `None` for a target whose instructions are not read.
    pub(crate) fn usage(&self, loaded: Loaded<'a>) -> Option<Usage<'a>> {
        let set = self.target.instruction_set()?;
        // A kernel that is left to its caller to choose still needs what it uses.
        let loaded = Loaded {
            product: Product::Program,
            ..loaded
        };
        let program = Program::new(set, loaded, vec![false; self.modules.len()]);
        let extensions = |features| extensions_in(set, self.vocabulary(), features);
        let declared: Vec<_> = self
            .distinct
            .values()
            .map(|need| extensions(need.features))
            .collect();
        let each = self
            .positions()
            .zip(program.uses())
            .zip(program.needed())
            .enumerate();
        let modules = each.map(|(id, (((module, need), used), needed))| ModuleUsage {
            module,
            used,
            needed: program
                .why_unread(id)
                .is_none()
                .then_some(needed | declared[need]),
        });
        Some(Usage {
            set,
            levels: levels(self.toolchain, set)
                .map(|(name, it)| (name, extensions(it)))
                .collect(),
            modules: modules.collect(),
        })
    }
}

fn levels(
    toolchain: Toolchain,
    set: InstructionSet,
) -> impl Iterator<Item = (&'static str, crate::tables::FeatureSet)> {
    let names = match set {
        InstructionSet::X86_64 => &x86::LEVELS[..],
        InstructionSet::Aarch64 => &aarch64::LEVELS[..],
    };
    names.iter().filter_map(move |&name| {
        let offered = match set {
            InstructionSet::X86_64 => toolchain.tables().x86.offered_by(name),
            InstructionSet::Aarch64 => Target::Aarch64.offered_by(toolchain, name).ok(),
        };
        Some((name, offered?))
    })
}

impl Usage<'_> {
    /// Sorted.
    pub(crate) fn names(&self, extensions: Extensions) -> Vec<&'static str> {
        let mut names: Vec<_> = self.set.names(extensions).collect();
        names.sort_unstable();
        names
    }

    /// The first level that leaves the least of `needed` out.
    pub(crate) fn lowest(&self, needed: Extensions) -> Lowest {
        // Armv9 is mostly SVE2, and is no answer for code that only needs SVE or half precision.
        let is_of_use = |name: &str| {
            !name.starts_with("armv9") || self.set.names(needed).any(|it| it == "sve2")
        };
        let levels = self.levels.iter().filter(|(name, _)| is_of_use(name));
        let left = levels.map(|&(name, offered)| (name, needed - offered));
        let (level, extras) = left
            .min_by_key(|(_, left)| left.each().count())
            .unwrap_or_default();
        Lowest {
            level,
            extras: self.names(extras),
        }
    }
}
