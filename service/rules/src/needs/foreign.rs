//! Code for another architecture than that of the baseline.

use super::{Baseline, Part};
use crate::arch::{Machine, Target};
use crate::finding::Finding;
use crate::summary::Module;
use crate::wording::{IS, quoted, shortened, subject};
use crate::{Code, Diagnostic, Refusal, Text, Toolchain, text};

impl<'b> Baseline<'b> {
    pub(super) fn target_of(toolchain: Toolchain, name: &'b str) -> Option<Target> {
        let mut targets = Target::ALL.into_iter();
        targets.find(|&target| Self::read(toolchain, target, name).is_ok())
    }

    /// Refuses a name that is a baseline for no target.
    pub(crate) fn require_known(toolchain: Toolchain, name: &'b str) -> Result<(), Refusal> {
        Self::known_target(toolchain, name).map(drop)
    }

    /// `None` for the empty name.
    fn known_target(toolchain: Toolchain, name: &'b str) -> Result<Option<Target>, Refusal> {
        let name = name.trim_ascii();
        if name.is_empty() {
            return Ok(None);
        }
        let why = " is not a baseline: it names no processor or architecture";
        let refusal = || Refusal::request(text![quoted(name), why]);
        Self::target_of(toolchain, name)
            .map(Some)
            .ok_or_else(refusal)
    }

    /// The error for `modules` if their machine has no rules, since every baseline has some.
    pub(crate) fn excludes<'a>(
        toolchain: Toolchain,
        name: &'b str,
        machine: Machine,
        modules: &[Module<'a>],
    ) -> Result<Option<Finding<'a>>, Refusal> {
        if machine.target().is_ok() {
            return Ok(None);
        }
        let wanted = Self::known_target(toolchain, name)?.filter(|_| !modules.is_empty());
        Ok(wanted.map(|wanted| {
            let error = error(subject(modules, IS), text![machine], name, wanted);
            Finding::new(error, modules.to_vec())
        }))
    }

    /// The error for all of `parts`, if the baseline is one of another architecture.
    pub(super) fn for_another_target<'a>(&self, parts: &[Part<'a>]) -> Option<Finding<'a>> {
        self.foreign?;
        let has_own = parts.iter().any(|part| !part.is_runtime);
        let blamed = parts.iter().filter(|part| !(has_own && part.is_runtime));
        let modules = Vec::from_iter(blamed.map(|part| part.module));
        modules.first()?;
        let error = self.foreign_error(subject(&modules, IS))?;
        Some(Finding::new(error, modules))
    }

    /// `subject` ends in "is" or "are".
    pub(super) fn foreign_error(&self, subject: Text) -> Option<Diagnostic> {
        let own = name_with_width(self.target).into();
        Some(error(subject, own, self.name, self.foreign?))
    }
}

fn name_with_width(target: Target) -> &'static str {
    match target.xlen() {
        Some(xlen) => xlen.choose("32-bit RISC-V", "64-bit RISC-V"),
        None => target.name(),
    }
}

fn error(subject: Text, own: Text, baseline: &str, wanted: Target) -> Diagnostic {
    let (baseline, wanted) = (shortened(baseline), name_with_width(wanted));
    let message = text![
        subject,
        " for ",
        own,
        ", but the baseline ",
        baseline,
        " is for ",
        wanted
    ];
    let help = text![
        "build with a compiler for ",
        wanted,
        ", or choose a baseline for ",
        own
    ];
    Diagnostic::error(Code::ExceedsBaseline, message).with_help(help)
}
