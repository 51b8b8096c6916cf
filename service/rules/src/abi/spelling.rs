//! One form for a target, however it was asked for.

use super::{Query, compiler};
use crate::arch::rust::{RustTarget, STATIC_RUNTIME};
use crate::tables::Flag;
use crate::{Refusal, Toolchain, text};

/// Whose idea of a processor or an architecture applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Defaults {
    #[default]
    BackEnd,
    Clang,
    Gcc,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Spelling<'a> {
    pub(super) triple: String,
    /// This and `arch` may have modifiers.
    pub(super) cpu: String,
    pub(super) arch: String,
    pub(super) defaults: Defaults,
    /// Applied after those of `cpu` and `arch`.
    pub(super) modifiers: Vec<&'a str>,
    pub(super) flags: Vec<Flag<'a>>,
    /// Applied last, and without implications.
    pub(super) lone_flags: Vec<Flag<'a>>,
    /// RISC-V: the features get all that their ISA string has, as a driver gives them.
    pub(super) closes_isa: bool,
    pub(super) tune: &'a str,
    pub(super) abi: &'a str,
    /// Whether the C library is linked statically unless a flag says otherwise, where that is known.
    pub(super) is_static_by_default: Option<bool>,
    /// What else tells the target from others, as written.
    pub(super) options: Vec<String>,
}

impl From<RustTarget> for Spelling<'_> {
    fn from(target: RustTarget) -> Self {
        Self {
            triple: target.triple,
            cpu: target.cpu.to_owned(),
            abi: target.abi,
            closes_isa: true,
            is_static_by_default: Some(target.flags.iter().any(|flag| flag.name == STATIC_RUNTIME)),
            flags: target.flags,
            ..Self::default()
        }
    }
}

impl<'a> Spelling<'a> {
    pub(super) fn of(toolchain: Toolchain, query: &Query<'a>) -> Result<Self, Refusal> {
        let [triple, cpu, arch, abi] =
            [query.triple, query.cpu, query.arch, query.abi].map(str::trim_ascii);
        let mut spelling = if query.command.is_empty() {
            let mut spelling = match RustTarget::unknown_to_llvm(triple) {
                Some(target) if arch.is_empty() => target.into(),
                Some(target) => Self::of_triple(&target.triple),
                None => Self::of_triple(triple),
            };
            if !cpu.is_empty() {
                spelling.cpu = cpu.to_owned();
            }
            if !abi.is_empty() {
                spelling.abi = abi;
            }
            spelling.arch = arch.to_owned();
            spelling
        } else if [cpu, arch, abi] == [""; 3] {
            compiler::read(toolchain, triple, query.command, query.expansion)?
        } else {
            return Err(Refusal::request(text![
                "a command names its own processor, architecture and ABI; give those as its flags"
            ]));
        };
        query
            .features
            .iter()
            .for_each(|list| spelling.add_flags(list));
        Ok(spelling)
    }

    pub(super) fn of_triple(triple: &str) -> Self {
        Self {
            triple: triple.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn add_flags(&mut self, list: &'a str) {
        self.flags.extend(Flag::list(list));
    }
}
