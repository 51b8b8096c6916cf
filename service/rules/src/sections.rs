//! The `e_flags` and attribute sections that ld.lld writes, and why it would refuse to.

pub(crate) mod amdgpu;
mod linker;
mod lto;
mod machines;
mod module_flags;
mod notes;
mod properties;
pub(crate) mod riscv;

pub(crate) use linker::{Linker, Output, is_linked_in};
pub(crate) use lto::{lto_refusals, too_new_though_unused};
pub(crate) use machines::{Machines, linker_machines, machines};
pub(crate) use module_flags::thin_lto_conflicts;
pub(crate) use properties::property_word;

use crate::finding::Blame;
use crate::summary::Module;
use crate::target::{Machine, Target};
use crate::wording::listed;
use crate::{Code, Diagnostic, Refusal, Severity, Text, Toolchain, text};

/// A diagnostic is an error only if the linker refuses; the other fields are then empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    pub diagnostics: Vec<Diagnostic>,
    pub elf_flags: u32,
    /// Sorted by name.
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub name: &'static str,
    pub content: Vec<u8>,
    /// The content, decoded, in order.
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub tag: u32,
    pub name: &'static str,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Number(u64),
    Text(String),
}

/// Predicts a link of all `modules`, in order.
///
/// Shared libraries and executables add nothing to the output. Given nothing else, the answer is
/// about those files themselves.
pub fn resolve(toolchain: Toolchain, modules: &[Module]) -> Result<Resolved, Refusal> {
    let output = match linker_machines(modules.iter().copied(), Blame::Minority)? {
        Machines::Several(mismatch) => Output {
            findings: vec![mismatch],
            ..Output::default()
        },
        Machines::One(machine) => {
            target_of(machine, modules)?;
            require_elf(modules)?;
            let linker = Linker::new(toolchain, machine, modules, Blame::Minority);
            let mut output = linker.or_finished_files().link();
            // A clash of ABIs is one of module flags too, and says more.
            if output.findings.iter().all(|finding| !finding.stops_link) {
                output.findings.extend(lto_refusals(toolchain, modules));
            }
            output
        }
    };
    let mut resolved = Resolved::default();
    if output.findings.iter().all(|finding| !finding.stops_link) {
        resolved.elf_flags = output.elf_flags;
        resolved.sections = output.sections;
    }
    for mut finding in output.findings {
        if !finding.stops_link {
            finding.diagnostic.severity = finding.diagnostic.severity.min(Severity::Warning);
        }
        resolved.diagnostics.push(finding.diagnostic);
    }
    Ok(resolved)
}

/// What to say of `inputs` archives that hold no module between them, as glibc's `libpthread.a`.
pub fn no_modules(inputs: usize) -> Diagnostic {
    let archives = (0..inputs).map(Text::input);
    let message = text![
        "there is no object or bitcode in ",
        listed(archives.clone())
    ];
    let help = "none is needed if the library is a placeholder; otherwise check how it was built";
    Diagnostic::warning(Code::NoModules, message)
        .with_help(help)
        .blaming(archives)
}

/// The rules for the machine that all `modules` have. A refusal names the first of them.
pub(crate) fn target_of(machine: Machine, modules: &[Module]) -> Result<Target, Refusal> {
    machine
        .target()
        .map_err(|Refusal(why)| match modules.first() {
            Some(first) => Refusal(text![first, ": ", why]),
            None => Refusal(why),
        })
}

fn require_elf(modules: &[Module]) -> Result<(), Refusal> {
    let why = " is not for an ELF system, and only ELF links have attribute sections";
    let foreign = lto::for_other_formats(modules).next();
    foreign.map_or(Ok(()), |module| Err(Refusal(text![module, why])))
}
