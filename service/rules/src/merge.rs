//! What a program linked from some modules needs, who needs it, and whether the modules fit.

mod baseline;
mod functions;
mod needs;
mod riscv;
mod shortfall;
mod tally;

pub(crate) use baseline::Baseline;
pub(crate) use needs::Needs;
pub use tally::{Override, Overrides, Requirement};

use crate::finding::{Blame, Finding};
use crate::memo::Memo;
use crate::sections::{Linker, Machines, Output, is_linked_in, machines, target_of};
use crate::summary::{Body, Module};
use crate::target::{Target, Triple};
use crate::wording::{USES, shortened};
use crate::{Code, Diagnostic, Refusal, Severity, Toolchain, text};

/// After a `target-mismatch` all but the diagnostics is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Merged<'a> {
    /// Errors first, notes last.
    pub diagnostics: Vec<Diagnostic>,
    pub abi: String,
    /// RISC-V: what the linked program needs.
    pub arch: String,
    /// RISC-V: what the linker will record.
    pub linker_arch: String,
    /// Sorted by feature.
    pub requirements: Vec<Requirement<'a>>,
    /// In module order.
    pub overrides: Vec<Overrides<'a>>,
}

/// Merges the needs of all `modules`, and holds them against `baseline` unless that is empty.
///
/// Shared libraries and executables count towards the needs, but not towards what is recorded.
pub fn merge<'a>(
    toolchain: Toolchain,
    modules: &[Module<'a>],
    baseline: &str,
) -> Result<Merged<'a>, Refusal> {
    let machine = match machines(modules.iter().copied(), Blame::Minority)? {
        Machines::One(machine) => machine,
        Machines::Several(mismatch) => {
            return Ok(Merged {
                diagnostics: vec![mismatch.diagnostic],
                ..Merged::default()
            });
        }
    };
    let target = target_of(machine, modules)?;
    let baseline = Baseline::parse(toolchain, target, baseline)?;
    let needs = Needs::of(toolchain, target, modules);
    let linker = Linker::new(toolchain, machine, modules, Blame::Minority);
    let mut output = linker.or_finished_files().link();
    let mut merged = Merged {
        requirements: needs.requirements(),
        overrides: needs.overrides(),
        ..Merged::default()
    };
    match target {
        Target::Riscv(_) => merge_riscv(&needs, &mut output, &mut merged),
        _ => merged.abi = system_abi(target, modules, &mut output.findings).to_owned(),
    }
    let mut findings = output.findings;
    findings.extend(
        baseline
            .into_iter()
            .flat_map(|baseline| baseline.check(&needs, |_| true)),
    );
    findings.extend(needs.doubts());
    merged.diagnostics = findings
        .into_iter()
        .map(|finding| finding.diagnostic)
        .collect();
    merged
        .diagnostics
        .sort_by_key(|found| std::cmp::Reverse(found.severity));
    Ok(merged)
}

fn merge_riscv<'a>(needs: &Needs<'a>, output: &mut Output<'a>, merged: &mut Merged) {
    let findings = &mut output.findings;
    let is_conflict = |finding: &Finding| finding.diagnostic.code == Code::ExtensionConflict;
    if let Some(union) = needs.union() {
        let conflicts = needs.conflicts(&union);
        if conflicts.is_empty() {
            merged.arch = union.to_string();
        } else {
            // These cover the linker's, which sees only what modules declare.
            findings.retain(|finding| !is_conflict(finding));
            findings.extend(conflicts);
        }
    }
    for mut mismatch in needs.version_mismatches(Blame::Minority) {
        mismatch.diagnostic.severity = Severity::Warning;
        findings.push(mismatch);
    }
    if let Some(recorded) = output
        .arch
        .as_ref()
        .filter(|isa| isa.conflicts().is_empty())
    {
        merged.linker_arch = recorded.to_string();
        findings.extend(needs.understated(recorded, is_linked_in));
    }
    findings.extend(needs.inferred());
    merged.abi = output.riscv_abi.map(|abi| abi.name()).unwrap_or_default();
}

/// The ABI that the modules' system decides.
fn system_abi<'a>(
    target: Target,
    modules: &[Module<'a>],
    findings: &mut Vec<Finding<'a>>,
) -> &'a str {
    let mut by_triple = Memo::default();
    let each = modules.iter().map(|&module| match &module.summary.body {
        Body::Elf(elf) => (module, target.elf_abi(elf)),
        Body::Ir(ir) => (
            module,
            *by_triple.get(&ir.triple, || target.abi(&Triple::parse(&ir.triple))),
        ),
    });
    let each: Vec<_> = each.collect();
    let first = each.first().map_or("", |&(_, abi)| abi);
    // GPU systems that differ show in the code object version, and libraries serve several.
    let is_cpu = matches!(target, Target::Aarch64 | Target::X86_64);
    let Some(clash) = Blame::Minority.clash(each).filter(|_| is_cpu) else {
        return first;
    };
    let describe = |abi| text!["the ABI ", shortened(abi)];
    let remedy = text!["with the same --target as the rest"];
    findings.push(clash.error(Code::AbiMismatch, USES, describe, remedy));
    clash.expected.value
}
