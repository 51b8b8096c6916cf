//! What a triple, a processor and flags come to: the ABI, the features and `e_flags`.

mod compiler;
mod named;
mod riscv_target;
mod spelling;

use crate::arch::riscv::Abi;
use crate::arch::{Subtarget, Target, Triple, aarch64, amdgpu, arm, rust, split_modifiers};
use crate::summary::ElfSummary;
use crate::tables::Flag;
use crate::wording::{did_you_mean, listed, nearest, quoted};
use crate::{Code, Diagnostic, Refusal, Text, Toolchain, is_sound, text};
pub use compiler::{FEATURE_STATES, target_options};
use spelling::Spelling;

/// Raise it whenever a fingerprint's meaning changes, so that old and new ones never meet.
const FINGERPRINT_SCHEME: &str = "subtarget target fingerprint 1";
/// Further unknown features share one warning, without suggestions.
const MOST_UNKNOWN_FEATURES: usize = 8;

/// A target as a compiler is told it. Only the triple, or a command that shows it, is required.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    /// LLVM's or Rust's. With a command, it is what that compiler builds for by default.
    pub triple: &'a str,
    /// As `-mcpu`, with any modifiers; for AMDGCN, a target ID.
    pub cpu: &'a str,
    /// As `-mattr`, applied in order after `cpu` and `arch`. An entry may be a comma list.
    pub features: &'a [String],
    /// As `-march`.
    pub arch: &'a str,
    /// As `-target-abi`.
    pub abi: &'a str,
    /// gcc, clang or rustc with its arguments, in place of `cpu`, `arch` and `abi`.
    pub command: &'a [String],
    /// What the compiler itself makes of the command: the job that a driver prints for `-###`, or
    /// the options that rustc's `native` stands for. Without it, the usual defaults are assumed.
    pub expansion: &'a [String],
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
    /// What else went into the fingerprint: tuning, options of the ABI, and all that is not understood.
    pub options: Vec<String>,
    /// Equal for every spelling of one resolved target, and different otherwise.
    pub fingerprint: String,
}

/// Resolves a target as the toolchain's back end does.
pub fn compute(toolchain: Toolchain, query: &Query) -> Result<TargetAbi, Refusal> {
    let mut spelling = Spelling::of(toolchain, query)?;
    let target = Triple::parse(&spelling.triple).target()?;
    if target == Target::Arm {
        spelling.triple = named::arm_triple(toolchain, &spelling);
    }
    let triple = Triple::parse(&spelling.triple);
    let mut resolver = Resolver {
        toolchain,
        target,
        triple: &triple,
        spelling: &spelling,
        diagnostics: Vec::new(),
        options: spelling.options.clone(),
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
        answer.options = resolver.options;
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
    let names: [&str; 4] = [
        &toolchain.to_string(),
        &target.triple,
        &target.cpu,
        &target.abi,
    ];
    // No feature has an empty name, so one parts them from the options.
    let options = target.options.iter().flat_map(|option| ["", option]);
    for name in names
        .into_iter()
        .chain(target.features.iter().copied())
        .chain(options)
    {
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
    spelling: &'a Spelling<'a>,
    diagnostics: Vec<Diagnostic>,
    options: Vec<String>,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self) -> Result<TargetAbi, Fatal> {
        // On RISC-V, no compiler takes `native` for an ISA string.
        let arch = self.target.xlen().map_or(&*self.spelling.arch, |_| "");
        let names = [&self.spelling.cpu, arch, self.spelling.tune];
        if names
            .iter()
            .any(|name| split_modifiers(name).0.split(':').next() == Some("native"))
        {
            let message = "'native' is whichever processor a worker has, so one cache key would \
                           stand for different code on each worker and poison a shared cache";
            let help = "name the oldest processor that the code must run on, or run \
                        `subtarget abi -- COMPILER ARGUMENT…` on the worker";
            return Err(Diagnostic::error(Code::NativeCpu, message)
                .with_help(help)
                .into());
        }
        match self.target.xlen() {
            Some(xlen) => self.resolve_riscv(xlen),
            None => self.resolve_by_processor(),
        }
    }

    fn resolve_by_processor(&mut self) -> Result<TargetAbi, Fatal> {
        let (cpu, mut flags) = match self.target {
            Target::Amdgcn if self.spelling.arch.is_empty() => self.target_id()?,
            _ => self.named()?,
        };
        flags.extend(self.flags());
        let subtarget = self.subtarget(cpu, &flags);
        if !subtarget.is_cpu_known {
            self.diagnostics.push(self.unknown_cpu(cpu));
        }
        let elf_flags = match self.target {
            Target::Amdgcn | Target::R600 => {
                amdgpu::elf_flags(self.toolchain, self.target, self.triple, &subtarget, &flags)
            }
            Target::Arm => arm::EF_EABI_5,
            Target::Aarch64 | Target::I386 | Target::Riscv(_) | Target::X86_64 => 0,
        };
        Ok(TargetAbi {
            abi: self.abi().to_owned(),
            elf_flags,
            ..self.describe(&subtarget)
        })
    }

    fn target_id(&self) -> Result<(&'a str, Vec<Flag<'a>>), Fatal> {
        let id = &self.spelling.cpu;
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
        let (asked, default) = (self.spelling.abi, self.target.abi(self.triple));
        let is_choice = match self.target {
            Target::Aarch64 => aarch64::ABIS.contains(&asked),
            Target::Arm => asked == arm::HARD_FLOAT_ABI,
            Target::Amdgcn | Target::I386 | Target::R600 | Target::Riscv(_) | Target::X86_64 => {
                false
            }
        };
        if is_choice {
            return asked;
        }
        if !asked.is_empty() && asked != default {
            let message = text![
                "the ABI ",
                quoted(asked),
                " changes only the fingerprint; this triple uses ",
                quoted(default)
            ];
            self.ignore_abi(message, text!["leave the ABI out, or change the triple"]);
        }
        default
    }

    /// Another compiler may honour an ABI that the back end passes over.
    fn ignore_abi(&mut self, message: Text, help: Text) {
        self.diagnostics
            .push(Diagnostic::warning(Code::AbiIgnored, message).with_help(help));
        self.options.push(format!("-mabi={}", self.spelling.abi));
    }

    /// The flags in the back end's names.
    fn flags(&mut self) -> Vec<Flag<'a>> {
        let vocabulary = &self.target.back_end(self.toolchain).features;
        let mut flags = rust::in_llvm_names(self.target, vocabulary, &self.spelling.flags);
        let linking = flags
            .extract_if(.., |flag| flag.name == rust::STATIC_RUNTIME)
            .last();
        let linking =
            linking.filter(|flag| Some(flag.enables) != self.spelling.is_static_by_default);
        self.options.extend(linking.as_ref().map(Flag::to_string));
        flags
    }

    /// Resolves features, and warns of unknown ones.
    fn subtarget(&mut self, cpu: &'a str, flags: &[Flag<'a>]) -> Subtarget<'a> {
        let (toolchain, target) = (self.toolchain, self.target);
        let mut subtarget = target.resolve(toolchain, self.triple, cpu, flags);
        let vocabulary = &target.back_end(toolchain).features;
        for flag in &self.spelling.lone_flags {
            let own = vocabulary.set(&[&flag.name]);
            subtarget.features = if flag.enables {
                subtarget.features | own
            } else {
                subtarget.features - own
            };
        }
        self.options
            .extend(subtarget.unknown_flags.iter().map(Flag::to_string));
        self.note_tuning(subtarget.cpu);
        let known = vocabulary.all();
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
                None => text!["remove it; it changes only the fingerprint"],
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
                .push(warning.with_help("remove them; they change only the fingerprint"));
        }
        subtarget
    }

    fn note_tuning(&mut self, cpu: &str) {
        let tune = self
            .target
            .back_end(self.toolchain)
            .canonical_name(self.spelling.tune);
        // The levels of x86-64 are no processors, and are tuned for none.
        let is_default = tune == cpu
            || (tune == "generic" && (cpu.starts_with("x86-64") || cpu.starts_with("generic")));
        if !tune.is_empty() && !is_default {
            self.options.push(format!("-mtune={tune}"));
        }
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
        let help = match nearest(cpu, known.iter().copied()) {
            Some(name) => text!["use -mcpu=", name],
            None => text!["name a known processor; an unknown one brings no features"],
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
