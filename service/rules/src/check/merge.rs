//! What a program linked from some modules needs, who needs it, and whether the modules fit.

use super::analysis::{Analysis, common_machine, modules_of, only_empty_archives, ranked};
use crate::arch::Target;
use crate::finding::{Blame, Finding};
use crate::linker::output::Output;
use crate::needs::{Baseline, Loaded, Needs, Part, Product, Unit, Usage};
pub use crate::needs::{Dispatched, Lowest, Override, Overrides, Requirement};
use crate::ordered::OrderedMap;
use crate::summary::{
    AssumptionsByInput, CodeSource, Extensions, FileSummary, Module, SymbolTable, Symbols,
};
use crate::wording::{USES, shortened};
use crate::{Code, Diagnostic, Refusal, Severity, Toolchain, text};

/// One file of a merge.
#[derive(Clone, Debug)]
pub struct MergeInput<'a> {
    pub summary: &'a FileSummary,
    /// Needed only for x86-64 and AArch64.
    pub symbols: &'a [Symbols],
    pub dispatched: Dispatched,
}

/// After a `target-mismatch` all but the diagnostics is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Merged<'a> {
    /// Errors first, notes last.
    pub diagnostics: Vec<Diagnostic>,
    /// What the answer does not cover. The modules are sound if this is empty and there is no error.
    pub unchecked: Vec<&'static str>,
    pub abi: String,
    /// RISC-V: what the linked program needs.
    pub arch: String,
    /// RISC-V: what the linker will record.
    pub linker_arch: String,
    /// Sorted by feature.
    pub requirements: Vec<Requirement<'a>>,
    /// In module order.
    pub overrides: Vec<Overrides<'a>>,
    /// x86-64 and AArch64, without a baseline: what instructions use, guarded or not; sorted.
    pub uses: Vec<Requirement<'a>>,
    /// Likewise, unless some code could not be read: the least that the modules run on.
    pub lowest: Option<Lowest>,
}

/// Merges the needs of all modules of `files`, and holds them against `baseline` unless that is empty.
///
/// Shared libraries and executables count towards the needs, but not towards what is recorded.
pub fn merge<'a>(
    toolchain: Toolchain,
    inputs: &[MergeInput<'a>],
    baseline: &str,
    code: &'a dyn CodeSource,
    assumptions: AssumptionsByInput<'a>,
) -> Result<Merged<'a>, Refusal> {
    let files = &Vec::from_iter(inputs.iter().map(|input| input.summary));
    let only = |diagnostic| {
        Baseline::require_known(toolchain, baseline)?;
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
        Ok(machine) => match Baseline::excludes(toolchain, baseline, machine, modules)? {
            Some(error) => return only(error.diagnostic),
            None => Analysis::of_all(toolchain, machine, modules, assumptions)?,
        },
        Err(mismatch) => return only(mismatch.diagnostic),
    };
    let target = analysis.target;
    let baseline = Baseline::parse(toolchain, target, baseline)?;
    let needs = Needs::of(toolchain, target, modules).with_assumptions(assumptions);
    let mut output = analysis.merger(modules).or_finished_files().merge();
    let mut merged = Merged {
        requirements: needs.requirements(),
        overrides: needs.overrides(),
        ..Merged::default()
    };
    match target {
        Target::Riscv(_) => merge_riscv(&needs, &mut output, &mut merged),
        Target::Aarch64
        | Target::Amdgcn
        | Target::Arm
        | Target::I386
        | Target::R600
        | Target::X86_64 => {
            merged.abi = system_abi(&analysis, modules, &mut output.findings).to_owned()
        }
    }
    let mut findings = output.findings;
    let loaded = all_loaded(|input| &inputs[input], modules, code);
    if baseline.is_none()
        && let Some(usage) = needs.usage(loaded.clone())
    {
        let needed = usage.modules.iter().map(|each| each.needed);
        merged.lowest = needed
            .collect::<Option<Extensions>>()
            .map(|it| usage.lowest(it));
        merged.uses = uses(&usage);
    }
    findings.extend(needs.judge(baseline.as_ref(), loaded));
    findings.extend(needs.doubts());
    merged.unchecked = findings
        .iter()
        .filter_map(|found| found.unchecked)
        .collect();
    merged.unchecked.sort_unstable();
    merged.unchecked.dedup();
    merged.diagnostics = ranked(findings);
    Ok(merged)
}

/// As in a link that loads every member. Without a `main`, it is taken to make a library.
pub(super) fn all_loaded<'a: 'i, 'i>(
    input_at: impl Fn(usize) -> &'i MergeInput<'a>,
    modules: &[Module<'a>],
    code: &'a dyn CodeSource,
) -> Loaded<'a> {
    let parts = modules.iter().map(|&module| {
        let input = input_at(module.input);
        let is_finished = module.elf().is_some_and(|it| !it.kind.is_relocatable());
        Part {
            module,
            symbols: (input.symbols.get(module.index))
                .map_or(const { &SymbolTable::EMPTY }, |it| &it.table),
            unit: match is_finished || module.summary.member.is_some() {
                true => Unit::File(module.input),
                false => Unit::LooseObjects,
            },
            is_runtime: false,
            is_dispatched: input.dispatched.covers(module),
        }
    });
    let parts: Vec<_> = parts.collect();
    let has_main = parts.iter().any(|part| part.defines("main"));
    Loaded {
        parts,
        product: if has_main {
            Product::Program
        } else {
            Product::Library
        },
        is_link: false,
        wrapped: &[],
        code,
    }
}

fn uses<'a>(usage: &Usage<'a>) -> Vec<Requirement<'a>> {
    let all: Extensions = usage.modules.iter().map(|each| each.used).collect();
    let each = all.each().filter_map(|extension| {
        let mut users = usage
            .modules
            .iter()
            .filter(|it| it.used.overlaps(extension));
        Some(Requirement {
            feature: usage.names(extension).concat(),
            first_module: users.next()?.module,
            module_count: 1 + users.count(),
        })
    });
    let mut uses: Vec<_> = each.collect();
    uses.sort_by(|a, b| a.feature.cmp(&b.feature));
    uses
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
    analysis: &Analysis<'a>,
    modules: &[Module<'a>],
    findings: &mut Vec<Finding<'a>>,
) -> &'a str {
    let target = analysis.target;
    let mut by_triple = OrderedMap::default();
    let each = modules.iter().filter_map(|&module| {
        let abi = || target.abi_of(module, analysis.assumptions);
        // Only on Arm does more than the triple of IR have a say.
        match module.ir().filter(|_| target != Target::Arm) {
            Some(ir) => *by_triple.entry(&ir.triple).or_insert_with(abi),
            None => abi(),
        }
        .map(|abi| (module, abi))
    });
    let each: Vec<_> = each.collect();
    let first = each.first().map_or("", |&(_, abi)| abi);
    // GPU systems that differ show in the code object version, and libraries serve several.
    let Some(clash) = Blame::Minority.clash(each).filter(|_| !target.is_gpu()) else {
        return first;
    };
    // Merging the build attributes has reported it.
    if target == Target::Arm {
        return clash.expected.value;
    }
    let describe = |abi| text!["the ABI ", shortened(abi)];
    let remedy = text!["with the same --target as the rest"];
    findings.push(clash.error(Code::AbiMismatch, USES, describe, remedy));
    clash.expected.value
}
