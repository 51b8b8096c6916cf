//! The build attributes of an Arm object, and the features that they stand for.

use std::collections::BTreeMap;

use crate::summary::{AttributeValue, ElfSummary};
use crate::tables::{FeatureSet, Vocabulary};

macro_rules! tags {
    ($($constant:ident = $number:literal $name:literal,)*) => {
        $(pub(crate) const $constant: u64 = $number;)*

        /// The ABI's name for a tag.
        pub(crate) fn name(tag: u64) -> Option<&'static str> {
            match tag {
                $($constant => Some(concat!("Tag_", $name)),)*
                _ => None,
            }
        }
    };
}

pub(crate) mod tag {
    tags! {
        CPU_RAW_NAME = 4 "CPU_raw_name",
        CPU_NAME = 5 "CPU_name",
        CPU_ARCH = 6 "CPU_arch",
        PROFILE = 7 "CPU_arch_profile",
        ARM_ISA = 8 "ARM_ISA_use",
        THUMB_ISA = 9 "THUMB_ISA_use",
        FP_ARCH = 10 "FP_arch",
        WMMX_ARCH = 11 "WMMX_arch",
        SIMD_ARCH = 12 "Advanced_SIMD_arch",
        PCS_CONFIG = 13 "PCS_config",
        R9_USE = 14 "ABI_PCS_R9_use",
        RW_DATA = 15 "ABI_PCS_RW_data",
        RO_DATA = 16 "ABI_PCS_RO_data",
        GOT_USE = 17 "ABI_PCS_GOT_use",
        WCHAR = 18 "ABI_PCS_wchar_t",
        FP_ROUNDING = 19 "ABI_FP_rounding",
        FP_DENORMAL = 20 "ABI_FP_denormal",
        FP_EXCEPTIONS = 21 "ABI_FP_exceptions",
        FP_USER_EXCEPTIONS = 22 "ABI_FP_user_exceptions",
        FP_NUMBER_MODEL = 23 "ABI_FP_number_model",
        ALIGN_NEEDED = 24 "ABI_align_needed",
        ALIGN_PRESERVED = 25 "ABI_align_preserved",
        ENUM_SIZE = 26 "ABI_enum_size",
        HARD_FP_USE = 27 "ABI_HardFP_use",
        VFP_ARGS = 28 "ABI_VFP_args",
        WMMX_ARGS = 29 "ABI_WMMX_args",
        OPTIMIZATION_GOALS = 30 "ABI_optimization_goals",
        FP_OPTIMIZATION_GOALS = 31 "ABI_FP_optimization_goals",
        COMPATIBILITY = 32 "compatibility",
        UNALIGNED_ACCESS = 34 "CPU_unaligned_access",
        FP_HP_EXTENSION = 36 "FP_HP_extension",
        FP_16BIT_FORMAT = 38 "ABI_FP_16bit_format",
        MP_EXTENSION = 42 "MPextension_use",
        DIV_USE = 44 "DIV_use",
        DSP_EXTENSION = 46 "DSP_extension",
        MVE_ARCH = 48 "MVE_arch",
        PAC_EXTENSION = 50 "PAC_extension",
        BTI_EXTENSION = 52 "BTI_extension",
        NO_DEFAULTS = 64 "nodefaults",
        ALSO_COMPATIBLE_WITH = 65 "also_compatible_with",
        T2EE_USE = 66 "T2EE_use",
        CONFORMANCE = 67 "conformance",
        VIRTUALIZATION = 68 "Virtualization_use",
        OLD_MP_EXTENSION = 70 "MPextension_use_legacy",
        BTI_USE = 74 "BTI_use",
        PACRET_USE = 76 "PACRET_use",
    }
}

/// By the value of `Tag_CPU_arch`: the architecture's name, and the features that it always has.
#[rustfmt::skip]
const ARCHITECTURES: [(&str, &[&str]); 23] = [
    ("Pre v4", &[]), ("ARM v4", &[]), ("ARM v4T", &["v4t"]), ("ARM v5T", &["v5t"]),
    ("ARM v5TE", &["v5te"]), ("ARM v5TEJ", &["v5te"]), ("ARM v6", &["v6"]), ("ARM v6KZ", &["v6k"]),
    ("ARM v6T2", &["v6t2"]), ("ARM v6K", &["v6k"]), ("ARM v7", &["v7"]), ("ARM v6-M", &["v6m"]),
    ("ARM v6S-M", &["v6m"]), ("ARM v7E-M", &["v7", "dsp", "hwdiv"]), ("ARM v8", &["v8"]),
    ("ARM v8-R", &["v8"]), ("ARM v8-M.baseline", &["v8m", "acquire-release", "hwdiv"]),
    ("ARM v8-M.mainline", &["v8m.main", "acquire-release", "hwdiv"]), ("ARM 8.1-A", &["v8.1a"]),
    ("ARM 8.2-A", &["v8.2a"]), ("ARM 8.3-A", &["v8.3a"]),
    ("ARM v8.1-M.mainline", &["v8.1m.main", "acquire-release", "hwdiv"]), ("ARM v9", &["v9a"]),
];

/// By the value of `Tag_FP_arch`: the unit, and its form with single precision only.
#[rustfmt::skip]
const UNITS: [[&str; 2]; 9] = [
    ["", ""], ["vfp2", "vfp2sp"], ["vfp2", "vfp2sp"], ["vfp3", "vfp3sp"], ["vfp3d16", "vfp3d16sp"],
    ["vfp4", "vfp4sp"], ["vfp4d16", "vfp4d16sp"], ["fp-armv8", "fp-armv8sp"],
    ["fp-armv8d16", "fp-armv8d16sp"],
];

/// A tag, its least value that needs a feature, and the feature.
const EXTENSIONS: [(u64, u64, &str); 12] = [
    (tag::WMMX_ARCH, 1, "iwmmxt"),
    (tag::WMMX_ARCH, 2, "iwmmxt2"),
    (tag::SIMD_ARCH, 1, "neon"),
    (tag::SIMD_ARCH, 2, "vfp4"),
    (tag::SIMD_ARCH, 3, "fp-armv8"),
    (tag::SIMD_ARCH, 4, "v8.1a"),
    (tag::FP_HP_EXTENSION, 1, "fp16"),
    (tag::MP_EXTENSION, 1, "mp"),
    (tag::DIV_USE, 2, "hwdiv"),
    (tag::DSP_EXTENSION, 1, "dsp"),
    (tag::MVE_ARCH, 1, "mve"),
    (tag::MVE_ARCH, 2, "mve.fp"),
];

/// The attributes that hold for a whole file. Where a tag repeats, the last counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tags(pub(crate) BTreeMap<u64, AttributeValue>);

impl Tags {
    // Values of `Tag_ABI_VFP_args`.
    pub(crate) const CORE_REGISTERS: u64 = 0;
    pub(crate) const VFP_REGISTERS: u64 = 1;
    pub(crate) const FITS_ALL: u64 = 3;

    pub(crate) fn of(elf: &ElfSummary) -> Self {
        let all = elf.attributes("aeabi");
        Self(all.map(|found| (found.tag, found.value.clone())).collect())
    }

    /// A tag that is written out.
    pub(crate) fn stated(&self, tag: u64) -> Option<u64> {
        self.0.get(&tag)?.as_number()
    }

    pub(crate) fn number(&self, tag: u64) -> u64 {
        self.stated(tag).unwrap_or(0)
    }

    pub(crate) fn set(&mut self, tag: u64, number: u64) {
        self.0.insert(tag, AttributeValue::Number(number));
    }

    pub(crate) fn text(&self, tag: u64) -> Option<&str> {
        Some(self.0.get(&tag)?.as_text()?)
    }

    /// `A`, `R`, `M`, `S` for either of the first two, or 0.
    pub(crate) fn profile(&self) -> u8 {
        self.number(tag::PROFILE).try_into().unwrap_or(u8::MAX)
    }

    pub(crate) fn architecture_name(value: u64) -> Option<&'static str> {
        Some(ARCHITECTURES.get(usize::try_from(value).ok()?)?.0)
    }

    /// `Tag_ABI_VFP_args`, unless the code has no floats or fits any convention.
    pub(crate) fn float_convention(&self) -> Option<u64> {
        let convention = self.number(tag::VFP_ARGS);
        (self.number(tag::FP_NUMBER_MODEL) != 0 && convention != Self::FITS_ALL)
            .then_some(convention)
    }

    /// What the code may use; `None` where the tags do not tell.
    pub(crate) fn features(&self, vocabulary: &Vocabulary) -> Option<FeatureSet> {
        let position = |tag| usize::try_from(self.number(tag)).ok();
        self.stated(tag::CPU_ARCH)?;
        let mut names = ARCHITECTURES.get(position(tag::CPU_ARCH)?)?.1.to_vec();
        let is_single_precision = self.number(tag::HARD_FP_USE) == 1;
        names.push(UNITS.get(position(tag::FP_ARCH)?)?[usize::from(is_single_precision)]);
        let extensions = EXTENSIONS
            .iter()
            .filter(|&&(tag, least, _)| self.number(tag) >= least);
        names.extend(extensions.map(|extension| extension.2));
        let has_v7 = names.contains(&"v7");
        names.extend(match self.profile() {
            b'A' if self.number(tag::DIV_USE) == 2 => &["aclass", "dsp", "hwdiv-arm"][..],
            b'A' => &["aclass", "dsp"],
            b'R' => &["rclass", "dsp"],
            b'M' if has_v7 && self.number(tag::DIV_USE) != 1 => &["mclass", "hwdiv"],
            b'M' => &["mclass"],
            _ => &[],
        });
        Some(vocabulary.enable(FeatureSet::default(), &names))
    }

    /// The architecture and the profile that code generation records for these features.
    pub(crate) fn of_features(vocabulary: &Vocabulary, features: FeatureSet) -> Self {
        let has = |name| vocabulary.has(features, name);
        #[rustfmt::skip]
        let newest_first = [
            (has("v9a"), 22), (has("v8") && has("rclass"), 15), (has("v8"), 14), (has("v8.1m.main"), 21),
            (has("v8m.main"), 17), (has("v7") && has("mclass") && has("dsp"), 13), (has("v7"), 10),
            (has("v6t2"), 8), (has("v8m"), 16), (has("v6m"), 12), (has("v6"), 6), (has("v5te"), 4),
            (has("v5t"), 3), (has("v4t"), 2),
        ];
        let mut tags = Self::default();
        let architecture = newest_first.into_iter().find(|row| row.0);
        tags.set(tag::CPU_ARCH, architecture.map_or(1, |row| row.1));
        for (class, profile) in [("aclass", b'A'), ("rclass", b'R'), ("mclass", b'M')] {
            if has(class) {
                tags.set(tag::PROFILE, profile.into());
            }
        }
        tags
    }
}
