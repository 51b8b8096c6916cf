//! The `e_flags` and attribute sections that ld.lld writes, and why it would refuse to.

use super::analysis::{Analysis, common_machine, modules_of, only_empty_archives};
use crate::finding::Blame;
use crate::linker::lto;
pub use crate::linker::output::{Attribute, Section, Value};
use crate::summary::FileSummary;
use crate::{Diagnostic, Refusal, Severity, Toolchain, text};

/// A diagnostic is an error only if the linker refuses; the other fields are then empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    pub diagnostics: Vec<Diagnostic>,
    pub elf_flags: u32,
    /// Sorted by name.
    pub sections: Vec<Section>,
}

/// Predicts a link of all modules of `files`, in order.
///
/// Shared libraries and executables add nothing to the output. Given nothing else, the answer is
/// about those files themselves.
pub fn resolve(toolchain: Toolchain, files: &[&FileSummary]) -> Result<Resolved, Refusal> {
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
    if let Some(misread) = lto::misread_width(machine, &modules) {
        return only(misread.diagnostic);
    }
    let analysis = Analysis::of_all(toolchain, machine, &modules)?;
    if let Some(module) = lto::for_other_formats(&modules).next() {
        let why = " is not for an ELF system, and only ELF links have attribute sections";
        return Err(Refusal::unsupported(module.input, text![module, why]));
    }
    let linker = analysis.linker;
    let mut output = analysis.merger(&modules).or_finished_files().merge();
    // A clash of ABIs is one of module flags too, and says more.
    if linker.accepts(&output.findings) {
        output.findings.extend(lto::refusals(toolchain, &modules));
    }
    let mut resolved = Resolved::default();
    if linker.accepts(&output.findings) {
        resolved.elf_flags = output.elf_flags;
        resolved.sections = output.sections;
    }
    for mut finding in output.findings {
        if !linker.fails_over(&finding) {
            finding.diagnostic.severity = finding.diagnostic.severity.min(Severity::Warning);
        }
        resolved.diagnostics.push(finding.diagnostic);
    }
    Ok(resolved)
}
