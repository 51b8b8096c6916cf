//! 32-bit Arm: architectures, floating-point units, and what may follow a `+`.

mod tags;

pub(crate) use tags::{Tags, tag};

use super::{FunctionTarget, Target, Triple, split_modifiers};
use crate::Toolchain;
use crate::summary::{AssumptionsByInput, Body, CallConvention, Module};
use crate::tables::{BackEnd, FeatureSet, Vocabulary};

pub(crate) const SOFT_FLOAT_ABI: &str = "aapcs";
pub(crate) const HARD_FLOAT_ABI: &str = "aapcs-vfp";
/// Version 5 of the EABI, in `e_flags`.
pub(crate) const EF_EABI_5: u32 = 0x0500_0000;

/// Clang has no list of the features that stand for instructions.
#[rustfmt::skip]
const REQUIRABLE: &[&str] = &[
    "aclass", "acquire-release", "aes", "bf16", "crc", "d32", "db", "dotprod", "dsp", "fullfp16",
    "i8mm", "lob", "mclass", "mp", "neon", "rclass", "sb", "sha2", "thumb2",
];
const REQUIRABLE_FAMILIES: &[&str] = &[
    "cde", "fp-armv8", "fp16", "fp64", "hwdiv", "iwmmxt", "v4", "v5", "v6", "v7", "v8", "v9", "vfp",
];

/// Other names of architectures, without `arm` and dashes.
const SYNONYMS: [(&str, &str); 12] = [
    ("v5", "v5t"),
    ("v5e", "v5te"),
    ("v6hl", "v6k"),
    ("v6j", "v6"),
    ("v6sm", "v6m"),
    ("v6z", "v6kz"),
    ("v6zk", "v6kz"),
    ("v7", "v7a"),
    ("v7hl", "v7a"),
    ("v7l", "v7a"),
    ("v8", "v8a"),
    ("v8l", "v8a"),
];

/// The modifiers whose unit depends on the architecture.
const UNIT_MODIFIERS: [&str; 5] = ["fp", "fp.dp", "fp.sp", "fpv5", "simd"];

pub(super) fn requirable_features(vocabulary: &Vocabulary) -> FeatureSet {
    vocabulary.set(REQUIRABLE)
        | vocabulary.set(&["mve", "mve.fp"])
        | vocabulary.beginning_with(REQUIRABLE_FAMILIES)
}

pub(crate) fn is_hard_float(triple: &Triple) -> bool {
    triple.environment().contains("eabihf")
        || triple.os().ends_with("eabihf")
        || triple.os() == "windows"
}

pub(super) fn abi(triple: &Triple) -> &'static str {
    if is_hard_float(triple) {
        HARD_FLOAT_ABI
    } else {
        SOFT_FLOAT_ABI
    }
}

/// Where a module's code passes floats, as a value of `Tag_ABI_VFP_args`; `None` if it fits any.
pub(crate) fn float_convention(module: Module, assumptions: AssumptionsByInput) -> Option<u64> {
    let ir = match &module.summary.body {
        Body::Elf(elf) => return Tags::of(elf).float_convention(),
        Body::Ir(ir) => ir,
    };
    let marked = assumptions.of(module).map(|it| it.convention);
    match (
        marked.unwrap_or_default(),
        is_hard_float(&Triple::parse(&ir.triple)),
    ) {
        _ if ir.groups.is_empty() => None,
        // Where the triple has no "eabi" to change, clang marks each function instead.
        (CallConvention::ArmVfp, _) | (CallConvention::Default, true) => Some(Tags::VFP_REGISTERS),
        // Run-time helpers are marked so, and their callers know it.
        (CallConvention::ArmCore, true) => None,
        (CallConvention::ArmCore | CallConvention::Default, false) => Some(Tags::CORE_REGISTERS),
    }
}

/// The parts of a triple's architecture, such as `thumbebv7r`.
#[derive(Clone, Copy)]
pub(crate) struct ArchName<'a> {
    pub(crate) is_thumb: bool,
    pub(crate) is_big_endian: bool,
    /// Such as `v7r`; empty where there is none.
    pub(crate) version: &'a str,
}

impl<'a> ArchName<'a> {
    pub(crate) fn parse(name: &'a str) -> Self {
        let rest = name
            .strip_prefix("thumb")
            .or(name.strip_prefix("arm"))
            .unwrap_or(name);
        let little = rest.strip_prefix("eb").or(rest.strip_suffix("eb"));
        Self {
            is_thumb: name.starts_with("thumb"),
            is_big_endian: little.is_some(),
            version: little.unwrap_or(rest),
        }
    }

    /// As a triple spells it.
    pub(crate) fn spelled(self) -> String {
        let state = if self.is_thumb { "thumb" } else { "arm" };
        let version = self.version.replace('-', "");
        let version = version
            .strip_suffix('a')
            .filter(|it| *it == "v7")
            .unwrap_or(&version);
        [state, if self.is_big_endian { "eb" } else { "" }, version].concat()
    }
}

/// The usual name, such as `armv7e-m`, of an architecture as a triple or `-march` spells it.
pub(crate) fn architecture(back_end: &BackEnd, name: &str) -> Option<&'static str> {
    let find = |version: &str| {
        let synonym = SYNONYMS.iter().find(|pair| pair.0 == version);
        let version = synonym.map_or(version, |pair| pair.1);
        back_end.rows.names("architecture").find(|known| {
            let bare = known.strip_prefix("arm").unwrap_or(known);
            bare.chars()
                .filter(|&letter| letter != '-')
                .eq(version.chars())
        })
    };
    let version = ArchName::parse(name).version.replace('-', "");
    // `uname -m` adds an `l` for little-endian.
    find(&version).or_else(|| find(version.strip_suffix('l')?))
}

/// The architecture of a processor, or the usual name of an architecture.
pub(crate) fn architecture_of(back_end: &BackEnd, name: &str) -> Option<&'static str> {
    let of_processor = back_end.rows.value("architecture-of", name);
    of_processor.or_else(|| architecture(back_end, name))
}

/// What the triple turns on. A processor brings its own architecture.
pub(crate) fn implicit_features(back_end: &BackEnd, triple: &Triple, cpu: &str) -> FeatureSet {
    let mut names =
        Vec::from_iter(architecture(back_end, triple.arch()).filter(|_| cpu == "generic"));
    if ArchName::parse(triple.arch()).is_thumb {
        names.extend(["thumb-mode", "v4t"]);
    }
    if triple.os() == "windows" {
        names.push("noarm");
    }
    back_end.features.enable(FeatureSet::default(), &names)
}

/// `features` with the unit and the extensions that clang gives a processor or an architecture.
pub(crate) fn with_defaults(back_end: &BackEnd, features: FeatureSet, name: &str) -> FeatureSet {
    let unit = back_end.rows.value("default-fpu", name);
    let features = unit
        .and_then(|unit| with_unit(back_end, features, unit))
        .unwrap_or(features);
    let extensions = back_end
        .listed("granted", name)
        .or_else(|| back_end.listed("architecture", name));
    features | extensions.unwrap_or_default()
}

/// As [`Target::offered_by`], before the modifiers in `name` apply.
pub(super) fn offered_by_architecture(back_end: &BackEnd, name: &str) -> Option<FeatureSet> {
    let (base, _) = split_modifiers(name);
    let base = architecture(back_end, base)?;
    let own = back_end.features.enable(FeatureSet::default(), &[base]);
    // Given only an architecture, clang builds for its default processor.
    let processor = back_end.rows.value("default-processor", base);
    let processor = processor.and_then(|cpu| back_end.offered_by(cpu));
    let offered = own | with_defaults(back_end, own, base) | processor.unwrap_or_default();
    Some(if names_a_unit(name) {
        without_unit(back_end, offered)
    } else {
        offered
    })
}

/// Whether modifiers say which unit an architecture has, as in `armv7-a+fp`, which has no Neon.
pub(crate) fn names_a_unit(name: &str) -> bool {
    split_modifiers(name)
        .1
        .any(|modifier| UNIT_MODIFIERS.contains(&modifier))
}

pub(crate) fn without_unit(back_end: &BackEnd, features: FeatureSet) -> FeatureSet {
    with_unit(back_end, features, "none").unwrap_or(features)
}

/// `features` with the unit that `-mfpu` names in place of their own.
fn with_unit(back_end: &BackEnd, features: FeatureSet, unit: &str) -> Option<FeatureSet> {
    let vocabulary = &back_end.features;
    let own = back_end.listed(
        "fpu",
        match unit {
            "neon-vfpv3" => "neon",
            "vfp3" => "vfpv3",
            unit => unit,
        },
    )?;
    let units = back_end.rows.names("fpu");
    let all = vocabulary.set_of(units.flat_map(|unit| back_end.rows.values("fpu", unit)));
    let features = (features - vocabulary.with_implying(all - own)) | own;
    // Helium keeps the registers without any unit.
    let has_registers = vocabulary.has(features, "vfp2sp") || vocabulary.has(features, "mve");
    Some(if has_registers {
        features
    } else {
        vocabulary.disable(features, &["fpregs"])
    })
}

/// The unit that one of [`UNIT_MODIFIERS`] adds to an architecture.
fn unit_of(architecture: &str, modifier: &str) -> &'static str {
    match (architecture, modifier) {
        ("armv7ve", "simd") => "neon-vfpv4",
        ("armv7ve", _) => "vfpv4-d16",
        ("armv7-a", "simd") => "neon",
        ("armv7-r", "fp.sp") => "vfpv3xd",
        ("armv7-a" | "armv7-r", _) => "vfpv3-d16",
        ("armv7e-m", "fp") => "fpv4-sp-d16",
        ("armv8.1-m.main", "fp.dp") => "fp-armv8-fullfp16-d16",
        ("armv8.1-m.main", _) => "fp-armv8-fullfp16-sp-d16",
        ("armv7e-m" | "armv8-m.main" | "armv8-r", "fp.dp") => "fpv5-d16",
        (_, "simd") => "neon-fp-armv8",
        ("armv7e-m" | "armv8-m.main" | "armv8-r", _) => "fpv5-sp-d16",
        _ if architecture < "armv7" => "vfpv2",
        _ => "neon-fp-armv8",
    }
}

/// What follows a `+` in `-march` or `-mcpu`, or the name of a unit, applied to `features`.
pub(super) fn modified(
    back_end: &BackEnd,
    base: &str,
    features: FeatureSet,
    modifier: &str,
) -> Option<FeatureSet> {
    let vocabulary = &back_end.features;
    let architecture = architecture_of(back_end, base).unwrap_or_default();
    let is_a_profile = architecture.ends_with("-a") || architecture == "armv8-r";
    let add = |names: &[&str]| Some(vocabulary.enable(features, names));
    let remove = |names: &[&str]| Some(vocabulary.disable(features, names));
    match modifier {
        "simd" if vocabulary.has(features, "v8.4a") => add(&["dotprod", "fp-armv8", "neon"]),
        _ if UNIT_MODIFIERS.contains(&modifier) => {
            Some(features | back_end.listed("fpu", unit_of(architecture, modifier))?)
        }
        "nofp" => Some(without_unit(back_end, features)),
        "nofp.dp" => remove(&["fp64"]),
        "nosimd" => remove(&["neon"]),
        "crypto" => add(&["crypto", "fp-armv8"]),
        "nocrypto" => remove(&["aes", "sha2"]),
        "bf16" | "dotprod" | "fp16fml" | "i8mm" if is_a_profile => {
            add(&[modifier, "fp-armv8", "neon"])
        }
        "fp16" if is_a_profile && vocabulary.has(features, "v8.4a") => {
            add(&["fp16fml", "fp-armv8", "neon"])
        }
        "fp16" if is_a_profile => add(&["fullfp16", "fp-armv8", "neon"]),
        "fp16" => add(&["fullfp16"]),
        "nofp16" => remove(&["fullfp16"]),
        "idiv" => add(&["hwdiv", "hwdiv-arm"]),
        "noidiv" => remove(&["hwdiv-arm"]),
        "sec" => add(&["trustzone"]),
        "virt" => add(&["virtualization"]),
        unit => with_unit(back_end, features, unit),
    }
}

/// For IR, whether all its functions are for Arm state; a function's own choice does not count.
pub(crate) fn has_arm_state_code(
    toolchain: Toolchain,
    module: Module,
    assumptions: AssumptionsByInput,
) -> bool {
    let Some(ir) = module.ir() else {
        return assumptions
            .of(module)
            .is_some_and(|it| it.has_arm_state_code);
    };
    let vocabulary = &Target::Arm.back_end(toolchain).features;
    let mut functions = ir
        .groups
        .iter()
        .map(|group| FunctionTarget::of(ir, group).resolve(toolchain, Target::Arm));
    !ir.groups.is_empty()
        && functions.all(|function| !vocabulary.has(function.features, "thumb-mode"))
}
