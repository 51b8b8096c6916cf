//! The LLVM releases whose behaviour the rules reproduce.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::tables::Tables;
use crate::wording::quoted;
use crate::{Code, Diagnostic, Refusal, Text, TextPart, text};

/// Before LLVM 4, one number did not name a release.
const MAJORS: RangeInclusive<u32> = 4..=99;

/// An LLVM release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Toolchain {
    Llvm18,
    Llvm19,
    Llvm20,
    Llvm21,
    #[default]
    Llvm22,
    /// The major version of a release that borrows the tables and behaviour of the nearest.
    WithoutTables(u32),
}

impl Toolchain {
    /// `None` for a number that is no release of LLVM.
    pub fn of_major(major: u32) -> Option<Self> {
        let known = Self::ALL.into_iter().find(|known| known.major() == major);
        MAJORS
            .contains(&major)
            .then(|| known.unwrap_or(Self::WithoutTables(major)))
    }

    /// The releases that have tables, newest first.
    pub const ALL: [Self; 5] = [
        Self::Llvm22,
        Self::Llvm21,
        Self::Llvm20,
        Self::Llvm19,
        Self::Llvm18,
    ];

    pub(crate) fn release(self) -> &'static Release {
        match self {
            Self::Llvm18 => &LLVM_18,
            Self::Llvm19 => &LLVM_19,
            Self::Llvm20 => &LLVM_20,
            Self::Llvm21 => &LLVM_21,
            Self::Llvm22 => &LLVM_22,
            Self::WithoutTables(major) => {
                let nearest = Self::ALL
                    .into_iter()
                    .min_by_key(|it| it.major().abs_diff(major));
                nearest.unwrap_or_default().release()
            }
        }
    }

    pub fn major(self) -> u32 {
        match self {
            Self::WithoutTables(major) => major,
            _ => self.release().major,
        }
    }

    pub(crate) fn tables(self) -> &'static Tables {
        self.release().tables
    }

    /// Says so if another release's tables stand in.
    pub fn substitution(self) -> Option<Diagnostic> {
        let nearest = self.release().major;
        (nearest != self.major()).then(|| {
            let message = text![
                "there are no tables for ",
                self,
                ", so those of llvm-",
                nearest,
                " are used"
            ];
            let help =
                "processors, features and behaviour that differ between the two may be misjudged";
            Diagnostic::note(Code::NearestRelease, message).with_help(help)
        })
    }
}

/// All that differs between releases. No rule compares version numbers to find that out.
/// Each release after the first lists what changed in it.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    major: u32,
    tables: &'static Tables,
    /// RISC-V `c` brings `zcd` and `zcf`, depending on `d` and `f`.
    pub(crate) splits_c: bool,
    /// RISC-V `c` and `zce` are added once all their parts are present.
    pub(crate) assembles_c_and_zce: bool,
    /// The single letters of RISC-V that are added once all their parts are present.
    pub(crate) assembled_letters: &'static [&'static str],
    /// The single letters of an ISA string must come first, and in their canonical order.
    pub(crate) orders_single_letters: bool,
    /// An ISA string may name `zicsr` and `zifencei` after `g`, which includes them.
    pub(crate) lets_g_repeat_its_parts: bool,
    /// RISC-V `zca` sets `EF_RISCV_RVC`, as `c` does.
    pub(crate) flags_zca_as_compressed: bool,
    /// An ISA that has the base `e` loses the base `i`.
    pub(crate) keeps_one_base: bool,
    /// The linker knows `Tag_RISCV_atomic_abi`.
    pub(crate) links_atomic_abi: bool,
    /// The linker compares and writes the PAuth ABI of a property note.
    pub(crate) links_pauth_abi: bool,
    /// The linker reads and writes the property notes of RISC-V.
    pub(crate) links_riscv_notes: bool,
    /// The linker reads the build attributes of AArch64.
    pub(crate) links_aarch64_attributes: bool,
    /// AVX-512 brings the separate feature `evex512` unless a flag names that.
    pub(crate) adds_evex512: bool,
    /// From Armv8.6 on, clang adds `f32mm` to `sve`.
    pub(crate) adds_f32mm_to_sve: bool,
    /// An AMDGCN target without a wavefront size gets that of its generation.
    pub(crate) adds_a_wave_size: bool,
    /// An AMDGCN target with both wavefront sizes keeps one, and one without features gets a generation.
    pub(crate) keeps_one_wave_size: bool,
    /// The `e_flags` of a generic AMD GPU carry its version.
    pub(crate) versions_generic_gpus: bool,
    /// In a vector name, the ISA `r` means RVV.
    pub(crate) knows_rvv_names: bool,
    /// A vector function may return a struct, each field of which becomes a vector.
    pub(crate) widens_struct_results: bool,
    /// A vector function of one lane returns `double`, not `<1 x double>`.
    pub(crate) keeps_one_lane_results_scalar: bool,
    /// A type on its own may not mention a `%name`, which nothing defines.
    pub(crate) refuses_undefined_types: bool,
    /// For R600 the inliner compares sets of features, and not how the attributes are spelled.
    pub(crate) inlines_r600_subsets: bool,
    /// `unsafe-fp-math` and `approx-func-fp-math` are still set by clang and merged by the inliner.
    pub(crate) has_unsafe_math_attributes: bool,
    /// An AMDGCN function without a wavefront size gets 32, even before gfx10.
    pub(crate) defaults_every_gpu_to_wave32: bool,
    /// The attributes of a function that sets up SME state, and so is never inlined.
    pub(crate) new_sme_state: &'static [&'static str],
    /// The inliner keeps streaming code out of other code.
    pub(crate) guards_streaming_when_inlining: bool,
}

static TABLES_18: Tables = Tables::of::<18>();
static TABLES_19: Tables = Tables::of::<19>();
static TABLES_20: Tables = Tables::of::<20>();
static TABLES_21: Tables = Tables::of::<21>();
static TABLES_22: Tables = Tables::of::<22>();

static LLVM_18: Release = Release {
    major: 18,
    tables: &TABLES_18,
    splits_c: false,
    assembles_c_and_zce: false,
    assembled_letters: &[],
    orders_single_letters: true,
    flags_zca_as_compressed: false,
    keeps_one_base: false,
    links_atomic_abi: false,
    links_pauth_abi: false,
    lets_g_repeat_its_parts: true,
    links_riscv_notes: false,
    links_aarch64_attributes: false,
    adds_evex512: true,
    adds_f32mm_to_sve: true,
    adds_a_wave_size: false,
    keeps_one_wave_size: false,
    versions_generic_gpus: false,
    knows_rvv_names: false,
    widens_struct_results: false,
    keeps_one_lane_results_scalar: false,
    refuses_undefined_types: false,
    inlines_r600_subsets: false,
    has_unsafe_math_attributes: true,
    defaults_every_gpu_to_wave32: false,
    new_sme_state: &["aarch64_pstate_za_new"],
    guards_streaming_when_inlining: false,
};

static LLVM_19: Release = Release {
    major: 19,
    tables: &TABLES_19,
    lets_g_repeat_its_parts: false,
    orders_single_letters: false,
    flags_zca_as_compressed: true,
    keeps_one_base: true,
    links_atomic_abi: true,
    links_pauth_abi: true,
    adds_f32mm_to_sve: false,
    defaults_every_gpu_to_wave32: true,
    new_sme_state: &["aarch64_new_za"],
    ..LLVM_18
};

static LLVM_20: Release = Release {
    major: 20,
    tables: &TABLES_20,
    lets_g_repeat_its_parts: true,
    adds_a_wave_size: true,
    knows_rvv_names: true,
    widens_struct_results: true,
    keeps_one_lane_results_scalar: true,
    inlines_r600_subsets: true,
    defaults_every_gpu_to_wave32: false,
    new_sme_state: &["aarch64_new_za", "aarch64_new_zt0"],
    ..LLVM_19
};

static LLVM_21: Release = Release {
    major: 21,
    tables: &TABLES_21,
    splits_c: true,
    assembled_letters: &["b"],
    links_riscv_notes: true,
    versions_generic_gpus: true,
    refuses_undefined_types: true,
    ..LLVM_20
};

static LLVM_22: Release = Release {
    major: 22,
    tables: &TABLES_22,
    assembles_c_and_zce: true,
    assembled_letters: &["a", "b"],
    links_aarch64_attributes: true,
    adds_evex512: false,
    keeps_one_wave_size: true,
    has_unsafe_math_attributes: false,
    guards_streaming_when_inlining: true,
    ..LLVM_21
};

impl TextPart for Toolchain {
    fn append_to(&self, text: &mut Text) {
        text.push(&self.to_string());
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "llvm-{}", self.major())
    }
}

impl FromStr for Toolchain {
    type Err = Refusal;

    /// The empty name is the default toolchain.
    fn from_str(name: &str) -> Result<Self, Refusal> {
        if name.is_empty() {
            return Ok(Self::default());
        }
        let major = name
            .strip_prefix("llvm-")
            .and_then(|digits| digits.parse().ok());
        major.and_then(Self::of_major).ok_or_else(|| {
            let names = Text::join(Self::ALL, ", ");
            Refusal::request(text![
                "unknown toolchain ",
                quoted(name),
                "; known are ",
                names
            ])
        })
    }
}
