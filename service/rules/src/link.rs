//! The verdict on a link: what ld.lld loads, whether it accepts that, and whether it is sound.

mod arm;
mod chains;
mod comdats;
mod libcalls;
mod libraries;
mod loading;
mod unresolved;

use std::cmp::Reverse;

use crate::finding::{Blame, Finding};
use crate::merge::{Baseline, Needs};
use crate::sections::{
    Linker, Machines, Output, is_linked_in, linker_machines, lto_refusals, target_of,
    thin_lto_conflicts, too_new_though_unused,
};
use crate::summary::{ElfKind, FileSummary, FunctionTable, Module, SymbolTable};
use crate::target::{Machine, Target};
use crate::{Diagnostic, Refusal, Text, TextPart, Toolchain, text};
use loading::{Loader, Unit, UnitKind};

const BLAME: Blame = Blame::FirstAndDiffering;

/// One ld.lld command.
#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    pub toolchain: Toolchain,
    /// In command-line order.
    pub inputs: &'a [LinkInput<'a>],
    /// Referenced from the start, as by `-u`; the entry symbol is one of them.
    pub undefined: &'a [String],
    /// What the result must run on; empty for no such check.
    pub baseline: &'a str,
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

/// A module that a symbol pulled in: one row of `--why-extract`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extraction<'a> {
    pub member: Module<'a>,
    pub symbol: &'a str,
    pub needed_by: Referrer<'a>,
}

/// In a [`Text`] it reads as in `--why-extract`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referrer<'a> {
    /// [`Link::undefined`].
    Request,
    /// Code generation, which may call the symbol.
    Libcall,
    Module(Module<'a>),
}

impl TextPart for Referrer<'_> {
    fn append_to(&self, text: &mut Text) {
        match self {
            Self::Request => text.push("<internal>"),
            Self::Libcall => text.push("<libcall>"),
            Self::Module(module) => text.push(module),
        }
    }
}

impl<'a> Link<'a> {
    pub fn check(self) -> Result<Verdict<'a>, Refusal> {
        let units = self.units()?;
        let machine = match linker_machines(units.iter().map(|unit| unit.module), BLAME)? {
            Machines::One(machine) => machine,
            Machines::Several(mismatch) => {
                return Ok(Verdict {
                    diagnostics: vec![mismatch.diagnostic],
                    ..Verdict::default()
                });
            }
        };
        let first = [units[0].module];
        let target = (!machine.is_arm())
            .then(|| target_of(machine, &first))
            .transpose()?;

        let mut loader = Loader::run(&units, self.undefined);
        let libcalls = libcalls::pull(self.toolchain, machine, &mut loader);
        // Shared libraries come last, so that none is ever the measure of the other modules.
        let mut loaded: Vec<_> = loader.loaded().map(|unit| unit.module).collect();
        loaded.sort_by_key(|&module| !is_linked_in(module));

        let (links, mut output) = self.judge(machine, target, &loaded)?;
        output
            .findings
            .extend(unresolved::vector_functions(self.toolchain, &loader));
        let unused = loader.unused().map(|unit| unit.module);
        (output.findings).extend(too_new_though_unused(self.toolchain, unused));
        output.findings.extend(libraries::unverified(&loaded));
        output.findings.extend(libcalls);
        let extracted = loader.into_extracted();
        chains::explain(&mut output.findings, &extracted);
        output
            .findings
            .sort_by_key(|found| Reverse(found.diagnostic.severity));

        let mut verdict = Verdict {
            links,
            diagnostics: output
                .findings
                .into_iter()
                .map(|found| found.diagnostic)
                .collect(),
            extracted,
            ..Verdict::default()
        };
        if links && matches!(target, Some(Target::Riscv(_))) {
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
                        return Err(Refusal(text![module, why]));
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

    /// Whether the linker accepts the loaded modules, and what it makes of them. There is no
    /// `target` for 32-bit Arm, which has rules for links only.
    fn judge(
        self,
        machine: Machine<'a>,
        target: Option<Target>,
        loaded: &[Module<'a>],
    ) -> Result<(bool, Output<'a>), Refusal> {
        let mut output = Linker::new(self.toolchain, machine, loaded, BLAME).link();
        let mut findings = lto_refusals(self.toolchain, loaded);
        findings.append(&mut output.findings);
        if machine.is_arm() {
            findings.extend(arm::convention_mismatch(loaded));
        }
        let links = findings.iter().all(|found| !found.stops_link);
        if links {
            findings.extend(thin_lto_conflicts(loaded));
        }
        match target {
            Some(target) => {
                let needs = Needs::of(self.toolchain, target, loaded);
                findings.extend(needs.version_mismatches(BLAME));
                findings.extend(self.against_baseline(target, &needs)?);
                if let Some(recorded) = output.arch.as_ref().filter(|_| links) {
                    findings.extend(needs.understated(recorded, |module| module.ir().is_some()));
                }
                findings.extend(comdats::differing_copies(self.inputs, loaded, &needs));
            }
            None => {
                let bound = loaded
                    .iter()
                    .copied()
                    .filter(|&module| self.is_bound(module));
                findings.extend(arm::unverified_baseline(self.baseline, bound));
            }
        }
        Ok((links, Output { findings, ..output }))
    }

    fn against_baseline(
        self,
        target: Target,
        needs: &Needs<'a>,
    ) -> Result<Vec<Finding<'a>>, Refusal> {
        let Some(baseline) = Baseline::parse(self.toolchain, target, self.baseline)? else {
            return Ok(Vec::new());
        };
        let mut findings = baseline.check(needs, |module| self.is_bound(module));
        findings.extend(baseline.check_functions(needs, |module| self.is_bound(module)));
        findings.extend(needs.doubts());
        Ok(findings)
    }

    fn is_bound(self, module: Module) -> bool {
        !self.inputs[module.input].dispatched
    }
}
