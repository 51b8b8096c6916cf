//! AMDGCN and R600: target IDs and `e_flags`.

mod module;

pub(crate) use module::{
    ABI_VERSION_OFFSET, WITH_SETTINGS, abi_version, gpu_flags, has_settings, processor_text,
};

use super::{Subtarget, Target, Triple};
use crate::tables::{FeatureSet, Flag, Gpu, Vocabulary};
use crate::wording::{did_you_mean, quoted};
use crate::{Text, Toolchain, text};

/// A wavefront size is a mode that each kernel chooses.
pub(super) const NOT_REQUIREMENTS: &[&str] = &["wavefrontsize"];

/// The bits of `e_flags` that hold the processor's number.
pub(crate) const PROCESSOR_MASK: u32 = 0xff;
const FIRST_GENERIC_VERSION: u32 = 1 << 24;

/// A mode of the GPU that code is built for.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub(crate) name: &'static str,
    /// The feature of processors that have the mode.
    support: &'static str,
    /// Where its two bits lie in the `e_flags` of `amdhsa`.
    shift: u32,
    /// Its one bit on other systems.
    legacy_bit: u32,
}

pub(crate) const SETTINGS: [Setting; 2] = [
    Setting {
        name: "xnack",
        support: "xnack-support",
        shift: 8,
        legacy_bit: 0x100,
    },
    Setting {
        name: "sramecc",
        support: "sramecc-support",
        shift: 10,
        legacy_bit: 0x200,
    },
];

impl Setting {
    const ANY: u32 = 1;
    const OFF: u32 = 2;
    const ON: u32 = 3;

    pub(crate) fn mask(self) -> u32 {
        0b11 << self.shift
    }

    /// Whether the `e_flags` of `amdhsa` demand the mode on or off.
    pub(crate) fn stated_in(self, elf_flags: u32) -> Option<bool> {
        let bits = (elf_flags & self.mask()) >> self.shift;
        (bits >= Self::OFF).then_some(bits == Self::ON)
    }

    pub(crate) fn with(self, elf_flags: u32, is_on: bool) -> u32 {
        let bits = if is_on { Self::ON } else { Self::OFF };
        elf_flags & !self.mask() | bits << self.shift
    }

    /// As in a target ID.
    pub(crate) fn spelled(self, is_on: bool) -> Text {
        text![self.name, if is_on { "+" } else { "-" }]
    }

    /// Its two bits: 0 where the processor lacks the mode.
    fn bits(self, vocabulary: &Vocabulary, features: FeatureSet, flags: &[Flag]) -> u32 {
        if !vocabulary.has(features, self.support) {
            return 0;
        }
        match flags.iter().rfind(|flag| flag.name == self.name) {
            None => Self::ANY,
            Some(flag) if flag.enables => Self::ON,
            Some(_) => Self::OFF,
        }
    }
}

fn gpu(toolchain: Toolchain, name: &str) -> Option<&'static Gpu> {
    toolchain.tables().gpus.iter().find(|gpu| gpu.name == name)
}

/// The processor that `e_flags` name.
pub(crate) fn processor_in(toolchain: Toolchain, elf_flags: u32) -> Option<&'static str> {
    let mut gpus = toolchain.tables().gpus.iter();
    let found = gpus.find(|gpu| gpu.number == elf_flags & PROCESSOR_MASK);
    found.map(|gpu| gpu.name)
}

/// Whether code for this processor runs on a whole family.
fn is_generic(cpu: &str) -> bool {
    cpu.ends_with("-generic")
}

/// Whether code built for one processor loads on another.
pub(crate) fn runs_on(built_for: &str, cpu: &str) -> bool {
    built_for == cpu
        || match built_for {
            "gfx9-generic" => cpu.starts_with("gfx90") && !matches!(cpu, "gfx908" | "gfx90a"),
            "gfx9-4-generic" => matches!(cpu, "gfx942" | "gfx950"),
            "gfx10-1-generic" => cpu.starts_with("gfx101"),
            "gfx10-3-generic" => cpu.starts_with("gfx103"),
            "gfx11-generic" => cpu.starts_with("gfx11"),
            "gfx12-generic" => cpu.starts_with("gfx120"),
            _ => false,
        }
}

pub(crate) fn elf_flags(
    toolchain: Toolchain,
    target: Target,
    triple: &Triple,
    subtarget: &Subtarget,
    flags: &[Flag],
) -> u32 {
    let vocabulary = &target.back_end(toolchain).features;
    let cpu = match subtarget.cpu {
        "" if target == Target::R600 => "r600",
        cpu => cpu,
    };
    let known = gpu(toolchain, cpu).filter(|_| subtarget.is_cpu_known);
    let mut elf_flags = known.map_or(0, |gpu| gpu.number);
    let is_hsa = triple.os() == "amdhsa";
    for setting in SETTINGS {
        elf_flags |= match setting.bits(vocabulary, subtarget.features, flags) {
            bits if is_hsa => bits << setting.shift,
            Setting::ANY | Setting::ON => setting.legacy_bit,
            _ => 0,
        };
    }
    if is_hsa
        && toolchain.release().versions_generic_gpus
        && known.is_some_and(|gpu| is_generic(gpu.name))
    {
        elf_flags |= FIRST_GENERIC_VERSION;
    }
    elf_flags
}

/// Splits a target ID such as `gfx90a:xnack+` into its processor and flags.
pub(crate) fn parse_target_id(
    toolchain: Toolchain,
    id: &str,
) -> Result<(&str, Vec<Flag<'_>>), Text> {
    let Some((cpu, settings)) = id.split_once(':') else {
        return Ok((id, Vec::new()));
    };
    let back_end = Target::Amdgcn.back_end(toolchain);
    let known = gpu(toolchain, back_end.canonical_name(cpu));
    let known = known.filter(|_| back_end.processor(cpu).is_some());
    let known = known.ok_or_else(|| {
        let names = back_end.processor_names().iter().copied();
        text![
            quoted(cpu),
            " is no AMDGCN processor",
            did_you_mean(cpu, names)
        ]
    })?;
    let mut flags: Vec<Flag> = Vec::new();
    for setting in settings.split_terminator(':') {
        let Some(name) = setting.strip_suffix(['+', '-']) else {
            return Err(text![quoted(setting), " must end in + or -"]);
        };
        if !known.settings.contains(&name) {
            let hint = did_you_mean(name, known.settings.iter().copied());
            return Err(text![cpu, " has no setting ", quoted(name), hint]);
        }
        if flags.iter().any(|flag| flag.name == name) {
            return Err(text![name, " is set twice"]);
        }
        flags.push(Flag {
            enables: setting.ends_with('+'),
            name: name.into(),
        });
    }
    Ok((cpu, flags))
}

pub(super) fn with_wave_size(
    vocabulary: &Vocabulary,
    given: FeatureSet,
    keeps_one: bool,
) -> FeatureSet {
    let set = |names: &[&str]| vocabulary.set(names);
    let features = if given.is_empty() && keeps_one {
        set(&["southern-islands"])
    } else {
        given
    };
    let (wave32, wave64) = (set(&["wavefrontsize32"]), set(&["wavefrontsize64"]));
    let is_recent = !(features & set(&["gfx10", "gfx11", "gfx12"])).is_empty();
    let native = if is_recent { wave32 } else { wave64 };
    let both = wave32 | wave64;
    match features & both {
        sizes if sizes.is_empty() => features | native,
        sizes if sizes == both && keeps_one => {
            let is_gfx1250 = vocabulary.has(features, "gfx1250-insts");
            let kept = if is_gfx1250 { wave64 } else { native };
            let permissive = set(&["assembler-permissive-wavesize"]);
            (features - both - permissive) | kept | (permissive - features)
        }
        _ => features,
    }
}
