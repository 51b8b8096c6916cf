//! From a triple, a processor and flags to the features that the back end ends up with.

use super::{Target, Triple, aarch64, amdgpu, arm, x86};
use crate::Toolchain;
use crate::summary::{FunctionGroup, IrSummary, Str};
use crate::tables::{FeatureSet, Flag};

#[derive(Clone, Debug)]
pub(crate) struct Subtarget<'a> {
    /// With the default and aliases resolved; empty where the target has no default.
    pub(crate) cpu: &'a str,
    pub(crate) is_cpu_known: bool,
    pub(crate) features: FeatureSet,
    pub(crate) unknown_flags: Vec<Flag<'a>>,
}

impl Target {
    /// The processor that `cpu` stands for, which may be empty or an alias.
    pub(crate) fn processor_name<'a>(
        self,
        toolchain: Toolchain,
        triple: &Triple,
        cpu: &'a str,
    ) -> &'a str {
        match (self, cpu) {
            (Self::Riscv(xlen), "" | "generic") => xlen.generic_cpu(),
            (Self::Arm | Self::I386 | Self::X86_64, "") => "generic",
            (Self::Aarch64, "") => aarch64::default_cpu(triple),
            (
                Self::Aarch64
                | Self::Amdgcn
                | Self::Arm
                | Self::I386
                | Self::R600
                | Self::Riscv(_)
                | Self::X86_64,
                _,
            ) => self.back_end(toolchain).canonical_name(cpu),
        }
    }

    /// Starts from the processor's features, tuning included, and applies `flags` in order.
    pub(crate) fn resolve<'a>(
        self,
        toolchain: Toolchain,
        triple: &Triple,
        cpu: &'a str,
        flags: &[Flag<'a>],
    ) -> Subtarget<'a> {
        let back_end = self.back_end(toolchain);
        let vocabulary = &back_end.features;
        let implicit: &[&str] = match self {
            Self::I386 => &["32bit-mode"],
            Self::X86_64 => x86::implicit_features(triple),
            Self::Aarch64 if cpu.is_empty() && flags.is_empty() => &["v8a"],
            Self::Aarch64 | Self::Amdgcn | Self::Arm | Self::R600 | Self::Riscv(_) => &[],
        };
        let cpu = self.processor_name(toolchain, triple, cpu);
        let mut features = back_end.processor_features(cpu, cpu);
        features = vocabulary.enable(features, implicit);
        if self == Self::Arm {
            features |= arm::implicit_features(back_end, triple, cpu);
        }
        let mut unknown_flags = Vec::new();
        for flag in flags {
            if !vocabulary.apply(&mut features, flag) {
                unknown_flags.push(flag.clone());
            }
        }
        match self {
            Self::I386 | Self::X86_64
                if toolchain.release().adds_evex512 && x86::wants_evex512(flags) =>
            {
                features |= vocabulary.set(&["evex512"]);
            }
            Self::Amdgcn if toolchain.release().adds_a_wave_size => {
                let keeps_one = toolchain.release().keeps_one_wave_size;
                features = amdgpu::with_wave_size(vocabulary, features, keeps_one);
            }
            Self::Aarch64
            | Self::Amdgcn
            | Self::Arm
            | Self::I386
            | Self::R600
            | Self::Riscv(_)
            | Self::X86_64 => {}
        }
        Subtarget {
            cpu,
            is_cpu_known: cpu.is_empty() || back_end.processor(cpu).is_some(),
            features,
            unknown_flags,
        }
    }

    /// The features that say which instructions a processor must have. RISC-V has ISA strings
    /// for that instead.
    pub(crate) fn requirable_features(self, toolchain: Toolchain) -> FeatureSet {
        let back_end = self.back_end(toolchain);
        match self {
            Self::Aarch64 => back_end.selectable_except(aarch64::NOT_REQUIREMENTS),
            Self::Amdgcn => back_end.selectable_except(amdgpu::NOT_REQUIREMENTS),
            Self::Arm => arm::requirable_features(&back_end.features),
            // Every processor since the Athlon 64 has it, and 32-bit code never uses it.
            Self::I386 => {
                back_end.selectable_except(x86::NOT_REQUIREMENTS)
                    - back_end.features.set(&["64bit"])
            }
            Self::X86_64 => back_end.selectable_except(x86::NOT_REQUIREMENTS),
            Self::R600 | Self::Riscv(_) => FeatureSet::default(),
        }
    }

    /// System features and hints: no compiler emits them unasked, or any processor runs them.
    pub(crate) fn harmless_features(self) -> &'static [&'static str] {
        match self {
            Self::Aarch64 => aarch64::HARMLESS,
            Self::I386 | Self::X86_64 => x86::HARMLESS,
            Self::Riscv(_) => &["zicbop", "zihintntl", "zihintpause"],
            Self::Amdgcn | Self::Arm | Self::R600 => &[],
        }
    }
}

/// All that decides the subtarget of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FunctionTarget<'a> {
    triple: &'a Str,
    cpu: Option<&'a Str>,
    features: Option<&'a Str>,
}

impl<'a> FunctionTarget<'a> {
    pub(crate) fn of(ir: &'a IrSummary, group: &'a FunctionGroup) -> Self {
        Self {
            triple: &ir.triple,
            cpu: group.attributes.get("target-cpu"),
            features: group.attributes.get("target-features"),
        }
    }

    /// Whether the function says anything about its target.
    pub(crate) fn is_stated(self) -> bool {
        self.cpu.is_some() || self.features.is_some()
    }

    pub(crate) fn triple(self) -> Triple<'a> {
        Triple::parse(self.triple)
    }

    pub(crate) fn flags(self) -> Vec<Flag<'a>> {
        Flag::list(self.features.map_or("", |list| list)).collect()
    }

    pub(crate) fn resolve(self, toolchain: Toolchain, target: Target) -> Subtarget<'a> {
        let cpu = self.cpu.map_or("", |cpu| cpu);
        target.resolve(toolchain, &self.triple(), cpu, &self.flags())
    }
}
