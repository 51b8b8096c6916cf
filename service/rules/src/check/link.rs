//! The verdict on a link: what the linker loads, whether it accepts that, and whether it is sound.

mod calls;
mod chains;
mod compiler_flags;
mod inputs;
mod running;
mod unfollowed;
mod vector_functions;

use super::analysis::{
    Analysis, about, common_machine, machines_of, nothing_to_judge, only_empty_archives, ranked,
};
use crate::arch::Machine;
use crate::finding::{Blame, Conflict, Finding};
pub use crate::linker::command::{
    Assignment, Effect, InputState, Link, LinkInput, Options, OutputKind, Plugin, Symbolic,
    Unfollowed, VersionNode,
};
use crate::linker::faults;
pub use crate::linker::loading::{Extraction, Referrer};
use crate::linker::lto::{self, libcalls, module_flags, plugins};
use crate::linker::output::Output;
use crate::linker::resolution::Resolution;
use crate::linker::units::{self, Unit, UnitKind};
pub use crate::linker::{Linker, Version};
use crate::needs::{Baseline, Loaded, Needs};
use crate::summary::{CodeSource, Lto, Module};
use crate::wording::{HAS, subject};
use crate::{Code, Diagnostic, Refusal, Severity, Text, text};

const BLAME: Blame = Blame::FirstAndDiffering;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict<'a> {
    /// Nothing was found that the linker is sure to refuse.
    pub links: bool,
    /// Errors first, notes last.
    pub diagnostics: Vec<Diagnostic>,
    /// What the verdict does not cover. The link is sound if this is empty and there is no error.
    pub unchecked: Vec<&'static str>,
    /// Some input is of a target or a format without rules.
    pub unjudged: bool,
    /// In the order in which loading began.
    pub extracted: Vec<Extraction<'a>>,
    /// RISC-V, where it links: the `Tag_RISCV_arch` of the output.
    pub arch: String,
    /// RISC-V, where it links: the `e_flags` of the output.
    pub elf_flags: u32,
}

impl<'a> Link<'a> {
    pub fn check(&self, code: &'a dyn CodeSource) -> Result<Verdict<'a>, Refusal> {
        let (mut units, misfits) = units::of(self);
        if self.linker.is_none()
            && let Some(mismatch) = self.screen_for_default_linker(&units, &misfits)?
        {
            return Ok(self.verdict(vec![mismatch], Vec::new()));
        }
        let mut findings = self.set_unjudged_aside(&mut units);
        let is_open = !findings.is_empty()
            || self.inputs.iter().any(|input| input.state.skipped)
            || self.unfollowed.iter().any(|it| it.effect.hides_symbols());
        let modules: Vec<_> = units.iter().map(|unit| unit.module).collect();
        let machines = machines_of(&modules);
        // GNU ld and gold never look at a member that they do not pull.
        let is_seen_at_once =
            |unit: &Unit| unit.archive.is_none() || !self.linker().searches_in_order();
        let first = machines
            .get(units.iter().position(is_seen_at_once).unwrap_or(0))
            .map(|it| it.1);
        let demanded = inputs::demanded_machine(self).map(|it| it.0);
        let machine = demanded
            .filter(|wanted| machines.iter().any(|it| it.1 == *wanted))
            .or(first);
        findings.extend(inputs::skipped(self, machine.or(demanded)));
        if machine.is_none()
            && findings.is_empty()
            && misfits.is_empty()
            && self.unfollowed.is_empty()
        {
            return self.without_modules(demanded.is_some());
        }
        let machine = machine.unwrap_or(Machine::Other(""));

        let resolution = Resolution::of(self, machine, units, is_open);
        let units = &resolution.table.units;
        let seen = (0..units.len()).filter(|&id| {
            units[id].kind != UnitKind::Indirect
                && (resolution.loading.is_loaded[id] || is_seen_at_once(&units[id]))
        });
        let seen: Vec<_> = seen.map(|id| machines[id]).collect();
        findings.extend(inputs::other_machines(self, &seen));
        findings.extend(inputs::converted(self, machine));
        findings.extend(inputs::refused(&resolution, misfits));
        findings.extend(plugins::faults(&resolution));
        if self.linker == Some(Linker::Lld) {
            findings.extend(lto::misread_width(machine, &modules));
        }

        let fits = |&id: &usize| {
            machines[id].1 == machine
                && modules[id].ir().is_none_or(|ir| ir.lto != Lto::SummaryOnly)
        };
        // Mismatches are reported against the first module, so that must not be a shared library.
        let linked = resolution
            .loading
            .order
            .iter()
            .filter(|&&id| units[id].is_linked_in());
        let loaded_ids = linked
            .chain(&resolution.kept_libraries)
            .copied()
            .filter(fits);
        let loaded = Vec::from_iter(loaded_ids.clone().map(|id| modules[id]));
        let behind = resolution.libraries_behind.iter().copied().filter(fits);
        let running = self.running(loaded_ids.chain(behind).map(|id| units[id]), code)?;
        let in_symbols = self.symbol_findings(&resolution, machine);
        let extracted = resolution.loading.extractions(&resolution.table);
        // This is much of a large link's memory, and from here on only the rules on LTO read it.
        let for_lto = resolution.has_lto().then_some(resolution);
        let for_lto = for_lto.as_ref();
        let mut output = Output::default();
        match (machine.target(), loaded.first()) {
            (Ok(target), _) => {
                let analysis = Analysis {
                    linker: self.linker(),
                    toolchain: self.toolchain,
                    machine,
                    target,
                    blame: BLAME,
                    assumptions: self.assumptions,
                };
                output = self.judge(&analysis, for_lto, &loaded, running, &mut findings)?;
            }
            (Err(refusal), Some(&first)) => {
                let own = loaded.iter().filter(|it| !self.state_of(**it).runtime);
                let own = Vec::from_iter(own.copied());
                let foreign = Baseline::excludes(self.toolchain, self.baseline, machine, &own)?;
                let why = about(first)(refusal).message;
                findings.extend(foreign);
                findings.push(unfollowed::unjudged(why, [first.into()]));
            }
            (Err(_), None) => Baseline::require_known(self.toolchain, self.baseline)?,
        }
        findings.extend(compiler_flags::check(self, for_lto.is_some())?);
        findings.extend(in_symbols);

        let mut verdict = self.verdict(findings, extracted);
        if verdict.links && machine.target().is_ok_and(|it| it.xlen().is_some()) {
            verdict.arch = output.recorded_arch;
            verdict.elf_flags = output.elf_flags;
        }
        Ok(verdict)
    }

    fn symbol_findings(
        &self,
        resolution: &Resolution<'a, '_>,
        machine: Machine<'a>,
    ) -> Vec<Finding<'a>> {
        let mut findings = Vec::new();
        if self.linker.is_some() && !resolution.table.units.is_empty() {
            findings.extend(faults::of(resolution));
        }
        findings.extend(vector_functions::undefined(resolution));
        findings.extend(self.unmatched_members());
        findings.extend(unfollowed::in_modules(resolution));
        findings.extend(libcalls::unverified(resolution, machine));
        findings
    }

    /// A request that names no linker is refused if any input has no rules, and ends at a
    /// mismatch of machines.
    fn screen_for_default_linker(
        &self,
        units: &[Unit<'a>],
        misfits: &[Module],
    ) -> Result<Option<Finding<'a>>, Refusal> {
        if let Some(&misfit) = misfits.first() {
            let why = " is an ELF file, but neither an object nor a shared library";
            return Err(Refusal::unsupported(misfit.input, text![misfit, why]));
        }
        let modules: Vec<_> = units.iter().map(|unit| unit.module).collect();

        let Some(&first) = modules.first() else {
            return Ok(None);
        };
        let machine = match common_machine(&modules, BLAME)? {
            Ok(machine) => machine,
            Err(mismatch) => return Ok(Some(*mismatch)),
        };
        machine.target().map_err(about(first))?;
        Ok(lto::misread_width(machine, &modules))
    }

    /// Takes out the IR that names no target, and reports it with the files that have no reader.
    fn set_unjudged_aside(&self, units: &mut Vec<Unit<'a>>) -> Vec<Finding<'a>> {
        let unreadable = self
            .unreadable
            .iter()
            .map(|(input, why)| unfollowed::unjudged(why.clone(), [Text::input(*input)]));
        let mut findings: Vec<_> = unreadable.collect();
        let aimless = units.extract_if(.., |unit| {
            unit.module.ir().is_some_and(|ir| ir.triple.is_empty())
        });
        let aimless: Vec<Text> = aimless.map(|unit| unit.module.into()).collect();
        if !aimless.is_empty() {
            findings.push(unfollowed::unjudged(
                text![subject(&aimless, HAS), " no target triple"],
                aimless,
            ));
        }
        findings
    }

    /// Only GNU ld and gold know a machine where neither an input nor an option gives one.
    fn without_modules(&self, has_machine: bool) -> Result<Verdict<'a>, Refusal> {
        let files: Vec<_> = self.inputs.iter().map(|input| input.summary).collect();
        let Some(mut found) = only_empty_archives(&files).filter(|_| self.linker.is_some()) else {
            return Err(nothing_to_judge());
        };
        let links = match self.linker() {
            Linker::Gnu | Linker::Gold => true,
            Linker::Lld => has_machine,
            Linker::Mold => false,
        };
        found.severity = if links {
            Severity::Note
        } else {
            Severity::Error
        };
        found.linker_decides = !links;
        let found = Finding {
            conflict: (!links).then_some(Conflict::Input),
            ..Finding::new(found, Vec::new())
        };
        Ok(self.verdict(vec![found], Vec::new()))
    }

    /// Merges the `loaded` modules as the linker does, and holds all that will be `running`, with
    /// the libraries behind libraries, to the baseline.
    fn judge(
        &self,
        analysis: &Analysis<'a>,
        for_lto: Option<&Resolution>,
        loaded: &[Module<'a>],
        running: Loaded<'a>,
        findings: &mut Vec<Finding<'a>>,
    ) -> Result<Output<'a>, Refusal> {
        let (toolchain, target) = (self.toolchain, analysis.target);
        let mut merger = analysis.merger(loaded);
        (merger.version, merger.is_real_link) = (self.version(), self.linker.is_some());
        merger.z_keywords = self.options.z_keywords;
        merger.runtime = self
            .inputs
            .iter()
            .map(|input| input.state.runtime)
            .collect();
        let mut output = merger.merge();
        findings.extend(lto::unmergeable(loaded));
        findings.append(&mut output.findings);
        let links = self.accepts(findings);
        if links {
            findings.extend(module_flags::thin_lto_conflicts(loaded));
        }
        let modules = Vec::from_iter(running.parts.iter().map(|part| part.module));
        // Modules whose ABIs differ disagree on every such call.
        if findings
            .iter()
            .all(|found| found.diagnostic.code != Code::AbiMismatch)
        {
            findings.extend(calls::mismatches(self, target, loaded));
        }
        let mut needs = Needs::of(toolchain, target, &modules).with_assumptions(self.assumptions);
        if !self.baseline.is_empty() {
            needs.take_gcc_options(analysis.machine, |module| units::gcc_options(self, module));
        }
        findings.extend(needs.version_mismatches(BLAME));
        let baseline = Baseline::parse(toolchain, target, self.baseline)?;
        findings.extend(needs.judge(baseline.as_ref(), running));
        if let Some(baseline) = &baseline {
            findings.extend(needs.doubts());
            let has_level = |level: &str| baseline.has_processor(toolchain, target, level);
            let is_spared = |module: Module| self.state_of(module).dispatched;
            findings.extend(merger.isa_notes_beyond(self.baseline, has_level, is_spared));
        }
        if let Some(recorded) = output.arch.as_ref().filter(|_| links) {
            findings.extend(needs.understated(recorded, |module| module.ir().is_some()));
        }
        findings.extend(needs.differing_copies(
            |module| self.inputs[module.input].functions.get(module.index),
            |name| self.linker.is_some() && for_lto.is_some_and(|it| it.is_defined_by_object(name)),
        ));
        Ok(output)
    }

    fn accepts(&self, findings: &[Finding]) -> bool {
        !findings
            .iter()
            .filter_map(|found| found.conflict)
            .any(|conflict| self.refuses(conflict))
    }

    fn verdict(
        &self,
        mut findings: Vec<Finding<'a>>,
        extracted: Vec<Extraction<'a>>,
    ) -> Verdict<'a> {
        findings.extend(unfollowed::in_command(self));
        let mut unchecked = Vec::new();
        if self.linker.is_none() {
            unchecked.push("symbols and relocations");
        }
        if self.options.fatal_warnings {
            unchecked.push("the linker's other warnings");
            let warned = findings
                .iter_mut()
                .filter(|found| found.conflict == Some(Conflict::Warning));
            for found in warned
                .map(|found| &mut found.diagnostic)
                .filter(|found| found.severity != Severity::Error)
            {
                (found.severity, found.linker_decides) = (Severity::Error, true);
                found.notes.push(
                    "the linker warns of this, and --fatal-warnings makes that an error".into(),
                );
            }
        }
        for phrase in findings.iter().filter_map(|found| found.unchecked) {
            if !unchecked.contains(&phrase) {
                unchecked.push(phrase);
            }
        }
        chains::explain(&mut findings, &extracted);
        Verdict {
            links: self.accepts(&findings),
            unjudged: findings
                .iter()
                .any(|found| found.diagnostic.code == Code::InputUnjudged),
            diagnostics: ranked(findings),
            unchecked,
            extracted,
            ..Verdict::default()
        }
    }
}
