//! What the three questions share: one machine, its rules, and the order of findings.

use std::cmp::Reverse;

use crate::arch::{Machine, Target};
use crate::finding::{Blame, Conflict, Finding};
use crate::linker::Linker;
use crate::linker::output::Merger;
use crate::summary::{AssumptionsByInput, ElfKind, FileSummary, Module};
use crate::wording::{IS, listed};
use crate::{Code, Diagnostic, Refusal, Text, Toolchain, text};

pub(super) fn modules_of<'a>(files: &[&'a FileSummary]) -> Vec<Module<'a>> {
    let numbered = files.iter().enumerate();
    numbered
        .flat_map(|(input, file)| file.modules_at(input))
        .collect()
}

/// The whole answer where all files are archives without a module, as glibc's `libpthread.a` is.
pub(super) fn only_empty_archives(files: &[&FileSummary]) -> Option<Diagnostic> {
    if files.is_empty() || files.iter().any(|file| !file.modules.is_empty()) {
        return None;
    }
    let archives = (0..files.len()).map(Text::input);
    let message = text![
        "there is no object or bitcode in ",
        listed(archives.clone())
    ];
    let help = "none is needed if the library is a placeholder; otherwise check how it was built";
    Some(
        Diagnostic::warning(Code::NoModules, message)
            .with_help(help)
            .blaming(archives),
    )
}

pub(super) fn machines_of<'a>(modules: &[Module<'a>]) -> Vec<(Module<'a>, Machine<'a>)> {
    modules.iter().map(|&it| (it, Machine::of(it))).collect()
}

pub(super) fn machine_mismatch<'a>(
    machines: impl Iterator<Item = (Module<'a>, Machine<'a>)>,
    blame: Blame,
) -> Option<Finding<'a>> {
    let clash = blame.clash(machines)?;
    let remedy = text![
        "for ",
        clash.expected.value,
        ", with the same --target as the rest"
    ];
    let describe = |machine| text!["for ", machine];
    Some(
        clash
            .error(Code::TargetMismatch, IS, describe, remedy)
            .over(Conflict::Machine),
    )
}

/// Refuses slim GCC objects, of which only a linker with GCC's plugin makes anything.
fn require_code(modules: &[Module]) -> Result<(), Refusal> {
    let slim = modules
        .iter()
        .find(|module| module.elf().is_some_and(|elf| elf.kind == ElfKind::SlimLto));
    let why = ": it holds only GCC's LTO code, which ld.lld ignores; add -ffat-lto-objects";
    slim.map_or(Ok(()), |module| {
        Err(Refusal::unsupported(module.input, text![module, why]))
    })
}

/// The machine of all modules, whether or not it has rules, or else their `target-mismatch`.
pub(super) fn common_machine<'a>(
    modules: &[Module<'a>],
    blame: Blame,
) -> Result<Result<Machine<'a>, Box<Finding<'a>>>, Refusal> {
    require_code(modules)?;
    if let Some(module) = modules
        .iter()
        .find(|module| module.ir().is_some_and(|ir| ir.triple.is_empty()))
    {
        return Err(Refusal::unsupported(
            module.input,
            text![module, " has no target triple"],
        ));
    }
    let machines = machines_of(modules);
    let &(_, first) = machines.first().ok_or_else(nothing_to_judge)?;
    Ok(machine_mismatch(machines.into_iter(), blame).map_or(Ok(first), |found| Err(found.into())))
}

pub(super) fn nothing_to_judge() -> Refusal {
    Refusal::request(text![
        "there is no module to judge: give objects, bitcode or IR text, or an archive that holds some"
    ])
}

/// Makes the refusal of a machine one about a module that has it.
pub(super) fn about(module: Module) -> impl FnOnce(Refusal) -> Refusal {
    move |refusal| Refusal::unsupported(module.input, text![module, ": ", refusal.message])
}

/// Modules that are all for one machine with rules.
pub(super) struct Analysis<'a> {
    pub(super) linker: Linker,
    pub(super) toolchain: Toolchain,
    pub(super) machine: Machine<'a>,
    pub(super) target: Target,
    pub(super) blame: Blame,
    pub(super) assumptions: AssumptionsByInput<'a>,
}

impl<'a> Analysis<'a> {
    /// For a question about all of `modules`, which holds the minority to be at fault.
    pub(super) fn of_all(
        toolchain: Toolchain,
        machine: Machine<'a>,
        modules: &[Module],
        assumptions: AssumptionsByInput<'a>,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            linker: Linker::Lld,
            toolchain,
            machine,
            target: machine.target().map_err(about(modules[0]))?,
            blame: Blame::Minority,
            assumptions,
        })
    }

    /// `modules` are in load order.
    pub(super) fn merger(&self, modules: &[Module<'a>]) -> Merger<'a> {
        let (linked, shared) = modules.iter().partition(|module| module.is_linked_in());
        Merger {
            linker: self.linker,
            version: self.linker.default_version(self.toolchain),
            z_keywords: &[],
            runtime: Vec::new(),
            is_real_link: false,
            assumptions: self.assumptions,
            toolchain: self.toolchain,
            machine: self.machine,
            target: self.target,
            blame: self.blame,
            linked,
            shared,
        }
    }
}

/// Errors first, notes last.
pub(super) fn ranked(mut findings: Vec<Finding>) -> Vec<Diagnostic> {
    findings.sort_by_key(|found| Reverse(found.diagnostic.severity));
    findings.into_iter().map(|found| found.diagnostic).collect()
}
