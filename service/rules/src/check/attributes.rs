//! The `e_flags` and attribute sections that a linker writes, and why it would refuse to.

use super::analysis::{Analysis, common_machine, modules_of, only_empty_archives};
use crate::arch::Target;
use crate::finding::Blame;
pub use crate::linker::output::{Attribute, Section, Value};
use crate::linker::{Linker, Version, lto};
use crate::summary::{AssumptionsByInput, FileSummary};
use crate::{Code, Diagnostic, Refusal, Severity, Toolchain, text};

/// A diagnostic is an error only if the linker refuses; the other fields are then empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    pub diagnostics: Vec<Diagnostic>,
    pub elf_flags: u32,
    /// Sorted by name.
    pub sections: Vec<Section>,
}

/// Predicts the link of all modules of `files`, in order. The linker is taken to have the plugin that
/// bitcode needs.
///
/// Shared libraries and executables add nothing to the output. Given nothing else, the answer is
/// about those files themselves.
pub fn resolve(
    linker: Linker,
    version: Option<Version>,
    toolchain: Toolchain,
    files: &[&FileSummary],
    assumptions: AssumptionsByInput,
) -> Result<Resolved, Refusal> {
    let only = |diagnostic| {
        Ok(Resolved {
            diagnostics: vec![diagnostic],
            ..Resolved::default()
        })
    };
    if let Some(warning) = only_empty_archives(files) {
        return only(warning);
    }
    let modules = modules_of(files);
    let machine = match common_machine(&modules, Blame::Minority)? {
        Ok(machine) => machine,
        Err(mismatch) => return only(mismatch.diagnostic),
    };
    if let Some(misread) = lto::misread_width(machine, &modules).filter(|_| linker == Linker::Lld) {
        return only(misread.diagnostic);
    }
    let analysis = Analysis::of_all(toolchain, machine, &modules, assumptions)?;
    if let Some(module) = lto::for_other_formats(&modules).next() {
        let why = " is not for an ELF system, and only ELF links have attribute sections";
        return Err(Refusal::unsupported(module.input, text![module, why]));
    }
    if analysis.target == Target::R600
        && let Some(module) = modules.iter().find(|module| module.ir().is_some())
    {
        let why = " is R600 bitcode, for which ld.lld writes meaningless e_flags";
        return Err(Refusal::unsupported(module.input, text![module, why]));
    }
    let mut merger = analysis.merger(&modules).or_finished_files();
    merger.linker = linker;
    merger.version = version.unwrap_or(linker.default_version(toolchain));
    let mut output = merger.merge();
    // A clash of ABIs is one of module flags too, and says more.
    if linker.accepts(&output.findings) {
        output.findings.extend(lto::refusals(toolchain, &modules));
    }
    let mut resolved = Resolved::default();
    if linker.accepts(&output.findings) {
        resolved.elf_flags = output.elf_flags;
        resolved.sections = output.sections;
        let has_bitcode = modules.iter().any(|module| module.ir().is_some());
        if analysis.target == Target::Arm && has_bitcode && resolved.sections.is_empty() {
            let message = "the .ARM.attributes that come from compiling bitcode are not predicted";
            let note = Diagnostic::note(Code::InputUnverified, message);
            resolved
                .diagnostics
                .push(note.with_help("give objects built without LTO"));
        }
    }
    for mut finding in output.findings {
        if !linker.fails_over(&finding) {
            finding.diagnostic.severity = finding.diagnostic.severity.min(Severity::Warning);
        }
        resolved.diagnostics.push(finding.diagnostic);
    }
    Ok(resolved)
}
