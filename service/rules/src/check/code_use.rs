//! What a file's instructions use, and which records it takes to judge them.

use super::merge::{Dispatched, Lowest, MergeInput, all_loaded};
use crate::Toolchain;
use crate::arch::{Machine, Target};
use crate::needs::Needs;
use crate::summary::{CodeSource, FileSummary, Module, Symbols};

/// What one x86-64 or AArch64 ELF module uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeUse<'a> {
    pub module: Module<'a>,
    /// Whether or not a test guards them; sorted.
    pub extensions: Vec<&'static str>,
    /// Absent where some of its code could not be read.
    pub lowest: Option<Lowest>,
}

/// The module's target, if the instructions of that are read.
fn read_target(module: Module) -> Option<Target> {
    (Machine::of(module).target().ok()).filter(|target| target.instruction_set().is_some())
}

/// Whether a question reads the symbols and the code record of a file. IR matters to it only
/// beside a baseline.
pub fn reads_code_of(file: &FileSummary, has_baseline: bool) -> bool {
    (file.modules_at(0)).any(|it| (has_baseline || it.elf().is_some()) && read_target(it).is_some())
}

/// The members of an archive are judged together, since one may test for another.
pub fn code_uses<'a>(
    input: usize,
    summary: &'a FileSummary,
    symbols: &'a [Symbols],
    code: &'a dyn CodeSource,
) -> Vec<CodeUse<'a>> {
    let file = MergeInput {
        summary,
        symbols,
        dispatched: Dispatched::default(),
    };
    let of_target = |target| {
        let is_for_target = |it: &Module| it.elf().is_some() && read_target(*it) == Some(target);
        let modules: Vec<_> = summary.modules_at(input).filter(is_for_target).collect();
        modules.first()?;
        let needs = Needs::of(Toolchain::default(), target, &modules);
        let usage = needs.usage(all_loaded(|_| &file, &modules, code))?;
        let each = usage.modules.iter().map(|each| CodeUse {
            module: each.module,
            extensions: usage.names(each.used),
            lowest: each.needed.map(|needed| usage.lowest(needed)),
        });
        Some(each.collect::<Vec<_>>())
    };
    let targets = [Target::X86_64, Target::Aarch64];
    targets
        .into_iter()
        .filter_map(of_target)
        .flatten()
        .collect()
}
