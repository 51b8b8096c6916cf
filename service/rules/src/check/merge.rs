//! What a program linked from some modules needs, who needs it, and whether the modules fit.

use super::analysis::{Analysis, common_machine, modules_of, only_empty_archives, ranked};
use crate::arch::{Target, Triple};
use crate::finding::{Blame, Finding};
use crate::linker::output::Output;
use crate::needs::{Baseline, Needs};
pub use crate::needs::{Override, Overrides, Requirement};
use crate::ordered::OrderedMap;
use crate::summary::{Body, FileSummary, Module};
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

/// Merges the needs of all modules of `files`, and holds them against `baseline` unless that is empty.
///
/// Shared libraries and executables count towards the needs, but not towards what is recorded.
pub fn merge<'a>(
    toolchain: Toolchain,
    files: &[&'a FileSummary],
    baseline: &str,
) -> Result<Merged<'a>, Refusal> {
    let only = |diagnostic| {
        Ok(Merged {
            diagnostics: vec![diagnostic],
            ..Merged::default()
        })
    };
    if let Some(warning) = only_empty_archives(files) {
        return only(warning);
    }
    let modules = &modules_of(files);
    let analysis = match common_machine(modules, Blame::Minority)? {
        Ok(machine) => Analysis::of_all(toolchain, machine, modules)?,
        Err(mismatch) => return only(mismatch.diagnostic),
    };
    let target = analysis.target;
    let baseline = Baseline::parse(toolchain, target, baseline)?;
    let needs = Needs::of(toolchain, target, modules);
    let mut output = analysis.merger(modules).or_finished_files().merge();
    let mut merged = Merged {
        requirements: needs.requirements(),
        overrides: needs.overrides(),
        ..Merged::default()
    };
    match target {
        Target::Riscv(_) => merge_riscv(&needs, &mut output, &mut merged),
        Target::Aarch64 | Target::Amdgcn | Target::Arm | Target::R600 | Target::X86_64 => {
            merged.abi = system_abi(target, modules, &mut output.findings).to_owned()
        }
    }
    let mut findings = output.findings;
    findings.extend(
        baseline
            .into_iter()
            .flat_map(|baseline| baseline.check(&needs, |_| true)),
    );
    findings.extend(needs.doubts());
    merged.diagnostics = ranked(findings);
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
        findings.extend(needs.understated(recorded, Module::is_linked_in));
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
    let mut by_triple = OrderedMap::default();
    let each = modules.iter().map(|&module| match &module.summary.body {
        Body::Elf(elf) => (module, target.elf_abi(elf)),
        Body::Ir(ir) => (
            module,
            *by_triple
                .entry(&ir.triple)
                .or_insert_with(|| target.abi(&Triple::parse(&ir.triple))),
        ),
    });
    let each: Vec<_> = each.collect();
    let first = each.first().map_or("", |&(_, abi)| abi);
    // GPU systems that differ show in the code object version, and libraries serve several.

    let Some(clash) = Blame::Minority.clash(each).filter(|_| !target.is_gpu()) else {
        return first;
    };
    let describe = |abi| text!["the ABI ", shortened(abi)];
    let remedy = text!["with the same --target as the rest"];
    findings.push(clash.error(Code::AbiMismatch, USES, describe, remedy));
    clash.expected.value
}
