//! The verdict on a link: what ld.lld loads, whether it accepts that, and whether it is sound.

mod chains;
mod unfollowed;
mod vector_functions;

use super::analysis::{Analysis, about, common_machine, ranked};
use crate::arch::Machine;
use crate::finding::{Blame, Conflict, Finding};
use crate::linker::Linker;
use crate::linker::lld::Loader;
use crate::linker::lto::{self, libcalls, module_flags};
use crate::linker::output::Output;
pub use crate::linker::symbols::{Extraction, Referrer};
use crate::linker::symbols::{Unit, UnitKind};
use crate::needs::{Baseline, Needs, unverified_without_tables};
use crate::summary::{ElfKind, FileSummary, FunctionTable, Module, SymbolTable};
use crate::{Code, Diagnostic, Refusal, Toolchain, text};
pub use unfollowed::{Effect, Unfollowed};

const BLAME: Blame = Blame::FirstAndDiffering;

/// One ld.lld command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link<'a> {
    pub toolchain: Toolchain,
    /// In command-line order.
    pub inputs: &'a [LinkInput<'a>],
    /// Referenced from the start, as by `-u`; the entry symbol is one of them.
    pub undefined: &'a [String],
    /// What the result must run on; empty for no such check.
    pub baseline: &'a str,
    /// The value of `-m`; empty where there is none.
    pub emulation: &'a str,
    /// The linker does not search for the libraries that modules ask for.
    pub no_dependent_libraries: bool,
    pub unfollowed: &'a [Unfollowed<'a>],
}

/// One file of a link. IR text stands for the bitcode that it assembles to.
#[derive(Clone, Copy, Debug)]
pub struct LinkInput<'a> {
    pub summary: &'a FileSummary,
    pub symbols: &'a [SymbolTable],
    /// May be empty for a file without IR.
    pub functions: &'a [FunctionTable],
    /// Everything in it is loaded, even if it is also `lazy`.
    pub whole_archive: bool,
    /// A single object is loaded only if a symbol pulls it, as if it were in an archive.
    pub lazy: bool,
    /// The baseline does not bind it.
    pub dispatched: bool,
}

/// After a `target-mismatch` all but the diagnostics is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict<'a> {
    /// ld.lld accepts the inputs. Undefined and duplicate symbols and relocations are not judged.
    pub links: bool,
    /// Errors first, notes last. The link is sound if none is an error.
    pub diagnostics: Vec<Diagnostic>,
    /// In the order in which loading began.
    pub extracted: Vec<Extraction<'a>>,
    /// RISC-V, where it links: the `Tag_RISCV_arch` of the output.
    pub arch: String,
    /// RISC-V, where it links: the `e_flags` of the output.
    pub elf_flags: u32,
}

impl<'a> Link<'a> {
    pub fn check(self) -> Result<Verdict<'a>, Refusal> {
        let units = self.units()?;
        let modules: Vec<_> = units.iter().map(|unit| unit.module).collect();
        if modules.is_empty() && !self.unfollowed.is_empty() {
            let diagnostics = ranked(self.unmodelled().collect());
            return Ok(Verdict {
                links: true,
                diagnostics,
                ..Verdict::default()
            });
        }
        let machine = common_machine(&modules, BLAME)?.and_then(|machine| {
            lto::misread_width(machine, &modules).map_or(Ok(machine), |found| Err(found.into()))
        });
        let machine = match machine {
            Ok(machine) => machine,
            Err(mismatch) => {
                let findings = [*mismatch].into_iter().chain(self.unmodelled());
                return Ok(Verdict {
                    diagnostics: ranked(findings.collect()),
                    ..Verdict::default()
                });
            }
        };
        let analysis = Analysis {
            linker: Linker::Lld,
            toolchain: self.toolchain,
            machine,
            target: machine.target().map_err(about(modules[0]))?,
            blame: BLAME,
        };

        let mut loader = Loader::run(&units, self.undefined);
        let libcalls = libcalls::pull(self.toolchain, machine, &mut loader);
        // Mismatches are reported against the first module, so that must not be a shared library.
        let mut loaded: Vec<_> = loader.loaded().map(|unit| unit.module).collect();
        loaded.sort_by_key(|module| !module.is_linked_in());

        let output = self.judge(&analysis, &loaded)?;
        let mut findings = Vec::from_iter(self.emulation_mismatch(machine, modules[0]));
        findings.extend(output.findings);
        findings.extend(vector_functions::undefined(self.toolchain, &loader));
        let unused = loader.unused().map(|unit| unit.module);
        findings.extend(lto::too_new_though_unused(self.toolchain, unused));
        findings.extend(self.dependent_libraries(&loaded));
        findings.extend(libcalls);
        findings.extend(self.unmodelled());
        let extracted = loader.into_extracted();
        chains::explain(&mut findings, &extracted);

        let mut verdict = Verdict {
            links: analysis.linker.accepts(&findings),
            diagnostics: ranked(findings),
            extracted,
            ..Verdict::default()
        };
        if verdict.links && analysis.target.xlen().is_some() {
            verdict.arch = output.arch.map(|isa| isa.to_string()).unwrap_or_default();
            verdict.elf_flags = output.elf_flags;
        }
        Ok(verdict)
    }

    /// The modules that the linker looks at, in order.
    fn units(self) -> Result<Vec<Unit<'a>>, Refusal> {
        let mut units =
            Vec::with_capacity(self.inputs.iter().map(|input| input.symbols.len()).sum());
        for (position, input) in self.inputs.iter().enumerate() {
            for (module, symbols) in input.summary.modules_at(position).zip(input.symbols) {
                let is_member = module.summary.member.is_some();
                let kind = match module.elf().map(|elf| elf.kind) {
                    None => UnitKind::Bitcode,
                    Some(ElfKind::Relocatable) => UnitKind::Object,
                    // The linker passes over other members with a warning.
                    Some(_) if is_member => continue,
                    Some(ElfKind::Shared) => UnitKind::Shared,
                    Some(_) => {
                        let why = " is an ELF file, but neither an object nor a shared library";
                        return Err(Refusal::unsupported(position, text![module, why]));
                    }
                };
                let may_wait = !input.whole_archive && kind != UnitKind::Shared;
                units.push(Unit {
                    module,
                    symbols,
                    kind,
                    is_lazy: may_wait && (is_member || input.lazy),
                });
            }
        }
        Ok(units)
    }

    fn emulation_mismatch(self, machine: Machine, first: Module<'a>) -> Option<Finding<'a>> {
        let wanted = Machine::of_emulation(self.emulation).filter(|&wanted| wanted != machine)?;
        let message = text![
            first,
            " is for ",
            machine,
            ", but -m ",
            self.emulation,
            " links for ",
            wanted
        ];
        let error = Diagnostic::error(Code::TargetMismatch, message)
            .with_help("compile and link with the same --target");
        Some(Finding::new(error, vec![first]).over(Conflict::Machine))
    }

    /// What the linker makes of the loaded modules, and what those need.
    fn judge(self, analysis: &Analysis<'a>, loaded: &[Module<'a>]) -> Result<Output<'a>, Refusal> {
        let (toolchain, target) = (self.toolchain, analysis.target);
        let mut output = analysis.merger(loaded).merge();
        let mut findings = lto::refusals(toolchain, loaded);
        findings.append(&mut output.findings);
        let links = analysis.linker.accepts(&findings);
        if links {
            findings.extend(module_flags::thin_lto_conflicts(loaded));
        }
        let is_bound = |module: Module| !self.inputs[module.input].dispatched;
        if !target.has_tables() {
            let bound = loaded.iter().copied().filter(|&module| is_bound(module));
            findings.extend(unverified_without_tables(self.baseline, bound));
            return Ok(Output { findings, ..output });
        }
        let needs = Needs::of(toolchain, target, loaded);
        findings.extend(needs.version_mismatches(BLAME));
        if let Some(baseline) = Baseline::parse(toolchain, target, self.baseline)? {
            findings.extend(baseline.check(&needs, is_bound));
            findings.extend(baseline.check_functions(&needs, is_bound));
            findings.extend(needs.doubts());
        }
        if let Some(recorded) = output.arch.as_ref().filter(|_| links) {
            findings.extend(needs.understated(recorded, |module| module.ir().is_some()));
        }
        findings.extend(
            needs.differing_copies(|module| self.inputs[module.input].functions.get(module.index)),
        );
        Ok(Output { findings, ..output })
    }
}
