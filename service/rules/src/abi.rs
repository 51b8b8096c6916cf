//! What a triple, a processor and flags come to: the ABI, the features and `e_flags`.

mod riscv_target;

use crate::arch::riscv::Abi;
use crate::arch::{Subtarget, Target, Triple, aarch64, amdgpu};
use crate::summary::ElfSummary;
use crate::tables::Flag;
use crate::wording::{did_you_mean, listed, nearest, quoted};
use crate::{Code, Diagnostic, Refusal, Toolchain, is_sound, text};

/// Raise it whenever a fingerprint's meaning changes, so that old and new ones never meet.
const FINGERPRINT_SCHEME: &str = "subtarget target fingerprint 1";
/// Further unknown features share one warning, without suggestions.
const MOST_UNKNOWN_FEATURES: usize = 8;

/// A target as a compiler is told it. Only the triple is required.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    pub triple: &'a str,
    /// As `-mcpu`; for AMDGCN, a target ID.
    pub cpu: &'a str,
    /// As `-mattr`, applied in order after `cpu` and `arch`. An entry may be a comma list.
    pub features: &'a [String],
    /// RISC-V: an ISA string or a profile, as `-march`.
    pub arch: &'a str,
    /// As `-target-abi`.
    pub abi: &'a str,
}

/// Where a diagnostic is an error, only `triple` is filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetAbi {
    pub diagnostics: Vec<Diagnostic>,
    /// In normal form.
    pub triple: String,
    /// With the default and aliases resolved.
    pub cpu: String,
    pub abi: String,
    /// RISC-V: the canonical ISA string.
    pub arch: String,
    /// Sorted bytewise.
    pub features: Vec<&'static str>,
    pub elf_flags: u32,
    /// Equal for every spelling of one resolved target, and different otherwise.
    pub fingerprint: String,
}

/// Resolves a target as the toolchain's back end does.
pub fn compute(toolchain: Toolchain, query: &Query) -> Result<TargetAbi, Refusal> {
    let triple = Triple::parse(query.triple);
    let mut resolver = Resolver {
        toolchain,
        target: triple.target()?,
        triple: &triple,
        query: Query {
            cpu: query.cpu.trim_ascii(),
            arch: query.arch.trim_ascii(),
            abi: query.abi.trim_ascii(),
            ..*query
        },
        diagnostics: Vec::new(),
    };
    let resolved = resolver.resolve();
    let mut diagnostics = resolver.diagnostics;
    let resolved = resolved.unwrap_or_else(|error| {
        diagnostics.push(*error);
        TargetAbi::default()
    });
    let is_sound = is_sound(&diagnostics);
    let mut answer = TargetAbi {
        diagnostics,
        triple: triple.to_string(),
        ..if is_sound {
            resolved
        } else {
            TargetAbi::default()
        }
    };
    if is_sound {
        answer.fingerprint = fingerprint(toolchain, &answer);
    }
    Ok(answer)
}

/// The ABI that a RISC-V file's class and `e_flags` give; `None` for another machine.
pub fn of_riscv_file(elf: &ElfSummary) -> Option<String> {
    Some(Abi::of_file(elf)?.name())
}

fn fingerprint(toolchain: Toolchain, target: &TargetAbi) -> String {
    let mut hasher = blake3::Hasher::new_derive_key(FINGERPRINT_SCHEME);
    hasher.update(&target.elf_flags.to_le_bytes());
    let names = [toolchain.name(), &target.triple, &target.cpu, &target.abi];
    for name in names.iter().chain(&target.features) {
        hasher.update(&(name.len() as u64).to_le_bytes());
        hasher.update(name.as_bytes());
    }
    hasher.finalize().to_string()
}

/// An error that leaves nothing to resolve.
type Fatal = Box<Diagnostic>;

struct Resolver<'a> {
    toolchain: Toolchain,
    target: Target,
    triple: &'a Triple<'a>,
    query: Query<'a>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self) -> Result<TargetAbi, Fatal> {
        if self.query.cpu.split(':').next() == Some("native") {
            let message = "'native' is whichever processor a worker has, so one cache key would \
                           stand for different code on each worker and poison a shared cache";
            let help = "name the oldest processor that the code must run on";
            return Err(Diagnostic::error(Code::NativeCpu, message)
                .with_help(help)
                .into());
        }
        match self.target.xlen() {
            Some(xlen) => self.resolve_riscv(xlen),
            None if self.query.arch.is_empty() => self.resolve_by_processor(),
            None => {
                let message = text!["an ISA string is for RISC-V, not ", self.target.name()];
                let help = "give a processor and features instead";
                Err(Diagnostic::error(Code::InvalidArch, message)
                    .with_help(help)
                    .into())
            }
        }
    }

    fn resolve_by_processor(&mut self) -> Result<TargetAbi, Fatal> {
        let (cpu, mut flags) = self.target_id()?;
        flags.extend(self.flags());
        let subtarget = self.subtarget(cpu, &flags);
        if !subtarget.is_cpu_known {
            self.diagnostics.push(self.unknown_cpu(cpu));
        }
        let elf_flags = match self.target {
            Target::Amdgcn | Target::R600 => {
                amdgpu::elf_flags(self.toolchain, self.target, self.triple, &subtarget, &flags)
            }
            Target::Aarch64 | Target::Arm | Target::Riscv(_) | Target::X86_64 => 0,
        };
        Ok(TargetAbi {
            abi: self.abi().to_owned(),
            elf_flags,
            ..self.describe(&subtarget)
        })
    }

    fn target_id(&self) -> Result<(&'a str, Vec<Flag<'a>>), Fatal> {
        let id = self.query.cpu;
        if self.target != Target::Amdgcn {
            return Ok((id, Vec::new()));
        }
        amdgpu::parse_target_id(self.toolchain, id).map_err(|why| {
            let message = text![quoted(id), " is not a target ID: ", why];
            let help = "write the processor and then each of its settings at most once, \
                        as in gfx90a:sramecc+:xnack-";
            Diagnostic::error(Code::InvalidTargetId, message)
                .with_help(help)
                .into()
        })
    }

    fn abi(&mut self) -> &'a str {
        let (asked, default) = (self.query.abi, self.target.abi(self.triple));
        if self.target == Target::Aarch64 && aarch64::ABIS.contains(&asked) {
            return asked;
        }
        if !asked.is_empty() && asked != default {
            let message = text![
                "the ABI ",
                quoted(asked),
                " is ignored; this triple uses ",
                quoted(default)
            ];
            let ignored = Diagnostic::warning(Code::AbiIgnored, message);
            self.diagnostics
                .push(ignored.with_help("leave the ABI out, or change the triple"));
        }
        default
    }

    fn flags(&self) -> impl Iterator<Item = Flag<'a>> + use<'a> {
        self.query.features.iter().flat_map(|list| Flag::list(list))
    }

    /// Resolves features, and warns of unknown ones.
    fn subtarget(&mut self, cpu: &'a str, flags: &[Flag<'a>]) -> Subtarget<'a> {
        let (toolchain, target) = (self.toolchain, self.target);
        let subtarget = target.resolve(toolchain, self.triple, cpu, flags);
        let known = target.back_end(toolchain).features.all();
        let ignored = |names, hint| {
            let message = text![
                toolchain,
                " does not know ",
                names,
                " for ",
                target.name(),
                hint
            ];
            Diagnostic::warning(Code::UnknownFeature, message)
        };
        let mut unknown = subtarget.unknown_flags.iter().peekable();
        for flag in unknown.by_ref().take(MOST_UNKNOWN_FEATURES) {
            let hint = did_you_mean(&flag.name, known.iter().copied());
            let help = match nearest(&flag.name, known.iter().copied()) {
                Some(name) => text!["write ", if flag.enables { "+" } else { "-" }, name],
                None => text!["remove it; it has no effect"],
            };
            let warning = ignored(text!["the feature ", quoted(&flag.name)], hint);
            self.diagnostics.push(warning.with_help(help));
        }
        if unknown.peek().is_some() {
            let warning = ignored(
                listed(unknown.map(|flag| quoted(&flag.name))),
                text![" either"],
            );
            self.diagnostics
                .push(warning.with_help("remove them; they have no effect"));
        }
        subtarget
    }

    fn unknown_cpu(&self, cpu: &str) -> Diagnostic {
        let known = self.target.back_end(self.toolchain).processor_names();
        let hint = did_you_mean(cpu, known.iter().copied());
        let target = self.target.name();
        let message = text![
            self.toolchain,
            " does not know the processor ",
            quoted(cpu),
            " for ",
            target,
            hint
        ];
        let with_modifiers = cpu.split_once('+').filter(|(name, _)| known.contains(name));
        let help = match (with_modifiers, nearest(cpu, known.iter().copied())) {
            (Some((name, _)), _) => text![
                "give the processor as ",
                name,
                ", and its modifiers as features"
            ],
            (_, Some(name)) => text!["use -mcpu=", name],
            _ => text!["name a known processor; an unknown one brings no features"],
        };
        Diagnostic::warning(Code::UnknownCpu, message).with_help(help)
    }

    fn describe(&self, subtarget: &Subtarget) -> TargetAbi {
        let vocabulary = &self.target.back_end(self.toolchain).features;
        TargetAbi {
            cpu: subtarget.cpu.to_owned(),
            features: vocabulary.names(subtarget.features).collect(),
            ..TargetAbi::default()
        }
    }
}
