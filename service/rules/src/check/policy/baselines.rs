//! A baseline for each architecture, for a caller who need not know what its files are built for.

use crate::arch::{Machine, Target, Triple};
use crate::check::link::Link;
use crate::needs::{Baseline, PlannedCode};
use crate::summary::{FileSummary, Module};
use crate::wording::quoted;
use crate::{Refusal, Toolchain, text};

#[derive(Debug, Default)]
pub struct Baselines<'a>(Vec<(Target, &'a str)>);

impl<'a> Baselines<'a> {
    /// `architecture` is spelled as in a triple.
    pub fn add(&mut self, architecture: &str, baseline: &'a str) -> Result<(), Refusal> {
        let refuse = |why| Refusal::request(text![quoted(architecture), why]);
        let spelled = architecture.replace('-', "_");
        let target = Machine::of_triple(&Triple::parse(&spelled)).target();
        let target = target.map_err(|_| {
            refuse(" is no architecture: expected x86_64, i386, aarch64, arm, riscv64, riscv32, amdgcn or r600")
        })?;
        if self.0.iter().any(|(known, _)| *known == target) {
            return Err(refuse(" has a baseline already, under another name"));
        }
        if baseline.trim_ascii().is_empty() {
            return Err(refuse(" has an empty baseline"));
        }
        self.0.push((target, baseline));
        Ok(())
    }

    /// As [`Baselines::add`], but refuses a baseline that no toolchain knows.
    pub fn add_known(&mut self, architecture: &str, baseline: &'a str) -> Result<(), Refusal> {
        self.add(architecture, baseline)?;
        let (target, _) = self.0[self.0.len() - 1];
        let parse = |toolchain| Baseline::parse(toolchain, target, baseline).map(drop);
        let [default, older @ ..] = Toolchain::ALL;
        parse(default).or_else(|refusal| {
            let is_known = older.into_iter().any(|toolchain| parse(toolchain).is_ok());
            is_known.then_some(()).ok_or(refusal)
        })
    }

    /// Empty where the link's architecture has none.
    pub fn for_link(&self, link: &Link) -> &'a str {
        if self.0.is_empty() {
            return "";
        }
        let demanded = Machine::of_emulation(link.emulation).and_then(|it| it.target().ok());
        let taken = link.inputs.iter().filter(|input| !input.state.skipped);
        let compiled = || Some(PlannedCode::of(link.toolchain, link.compiler.as_ref()?)?.target);
        let found = || target_of(taken.map(|input| input.summary));
        self.of(demanded.or_else(found).or_else(compiled))
    }

    /// Empty where the files' architecture has none.
    pub fn for_files<'f>(&self, files: impl Iterator<Item = &'f FileSummary>) -> &'a str {
        match self.0.is_empty() {
            true => "",
            false => self.of(target_of(files)),
        }
    }

    fn of(&self, target: Option<Target>) -> &'a str {
        let found = self.0.iter().find(|(known, _)| Some(*known) == target);
        found.map_or("", |(_, baseline)| baseline)
    }
}

/// An archive is asked last, since one for another machine does no harm until a member is pulled.
fn target_of<'f>(files: impl Iterator<Item = &'f FileSummary>) -> Option<Target> {
    let mut firsts: Vec<Module> = files.filter_map(|it| it.modules_at(0).next()).collect();
    firsts.sort_by_key(|module| module.summary.member.is_some());
    (firsts.into_iter()).find_map(|module| Machine::of(module).target().ok())
}
