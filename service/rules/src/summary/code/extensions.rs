//! The extensions that instructions can need, under the toolchain's names.
//!
//! A name's position is its bit in stored records, so these lists only grow at their ends.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

/// Who puts an extension's instructions into code.
enum Author {
    /// A compiler, by itself, wherever `-march` lets it.
    Compiler,
    /// Only a programmer, through intrinsics or assembly.
    Programmer,
}

use Author::{Compiler as C, Programmer as P};

#[rustfmt::skip]
const X86_64: &[(&str, Author)] = &[
    ("sse3", C), ("ssse3", C), ("sse4.1", C), ("sse4.2", C), ("sse4a", C), ("popcnt", C),
    ("cx16", C), ("sahf", C), ("avx", C), ("avx2", C), ("fma", C), ("fma4", C), ("xop", C),
    ("f16c", C), ("bmi", C), ("bmi2", C), ("lzcnt", C), ("movbe", C), ("tbm", C),
    ("avx512f", C), ("avx512vl", C), ("avx512bw", C), ("avx512cd", C), ("avx512dq", C),
    ("avx512bf16", C), ("avx512bitalg", C), ("avx512fp16", C), ("avx512ifma", C),
    ("avx512vbmi", C), ("avx512vbmi2", C), ("avx512vnni", C), ("avx512vpopcntdq", C),
    ("avxifma", C), ("avxneconvert", C), ("avxvnni", C), ("avxvnniint8", C), ("avxvnniint16", C),
    ("gfni", C), ("avx10.2", C), ("egpr", C),
    ("adx", P), ("aes", P), ("amx-bf16", P), ("amx-complex", P), ("amx-fp16", P), ("amx-int8", P),
    ("amx-tile", P), ("avx512vp2intersect", P), ("clflushopt", P), ("clwb", P), ("clzero", P),
    ("cmpccxadd", P), ("crc32", P), ("enqcmd", P), ("fsgsbase", P), ("kl", P), ("lwp", P),
    ("movdir64b", P), ("movdiri", P), ("mwaitx", P), ("pclmul", P), ("pku", P), ("ptwrite", P),
    ("raoint", P), ("rdpid", P), ("rdpru", P), ("rdrnd", P), ("rdseed", P), ("rtm", P),
    ("serialize", P), ("sha", P), ("sha512", P), ("sm3", P), ("sm4", P), ("tsxldtrk", P),
    ("uintr", P), ("vaes", P), ("vpclmulqdq", P), ("waitpkg", P), ("widekl", P), ("xsave", P),
    ("xsavec", P), ("xsaveopt", P),
];

#[rustfmt::skip]
const AARCH64: &[(&str, Author)] = &[
    ("lse", C), ("rcpc", C), ("rcpc-immo", C), ("rcpc3", C), ("rdm", C), ("dotprod", C),
    ("fullfp16", C), ("fp16fml", C), ("complxnum", C), ("fptoint", C), ("pauth", C), ("i8mm", C),
    ("bf16", C), ("sve", C), ("sve2", C), ("sve2p1", C), ("sve2p2", C), ("sve2p3", C),
    ("sve-b16b16", C), ("cssc", C), ("mops", C), ("hbc", C), ("cmpbr", C), ("lse128", C),
    ("lsfe", C), ("faminmax", C), ("fprcvt", C), ("cpa", C), ("pauth-lr", C),
    ("aes", P), ("sha2", P), ("sha3", P), ("sm4", P), ("crc", P), ("jsconv", P), ("flagm", P),
    ("altnzcv", P), ("lor", P), ("ls64", P), ("lscp", P), ("lsui", P), ("lut", P), ("mte", P),
    ("mops-go", P), ("sb", P), ("wfxt", P), ("f32mm", P), ("f64mm", P), ("f16mm", P),
    ("f16f32dot", P), ("f16f32mm", P), ("f8f16mm", P), ("f8f32mm", P), ("fp8", P), ("fp8dot2", P),
    ("fp8dot4", P), ("fp8fma", P), ("sve-aes", P), ("sve-aes2", P), ("sve-b16mm", P),
    ("sve-bfscale", P), ("sve-bitperm", P), ("sve-f16f32mm", P), ("sve-sha3", P), ("sve-sm4", P),
    ("sme", P), ("sme2", P), ("sme2p1", P), ("sme2p2", P), ("sme2p3", P), ("sme-b16b16", P),
    ("sme-f16f16", P), ("sme-f64f64", P), ("sme-f8f16", P), ("sme-f8f32", P), ("sme-i16i64", P),
    ("sme-lutv2", P), ("sme-mop4", P), ("sme-tmop", P),
];

/// An architecture whose instructions are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    X86_64,
    Aarch64,
}

impl InstructionSet {
    const fn rows(self) -> &'static [(&'static str, Author)] {
        match self {
            Self::X86_64 => X86_64,
            Self::Aarch64 => AARCH64,
        }
    }

    /// The set of these names.
    ///
    /// # Panics
    ///
    /// If one is unknown, which in a constant fails the build.
    pub const fn set(self, names: &[&str]) -> Extensions {
        let [name, rest @ ..] = names else {
            return Extensions::NONE;
        };
        let mut bit = 0;
        while !self.rows()[bit].0.eq_ignore_ascii_case(name) {
            bit += 1;
        }
        Extensions(1 << bit | self.set(rest).0)
    }

    /// In the order of the lists above, which begin with what compilers use.
    pub fn names(self, set: Extensions) -> impl Iterator<Item = &'static str> + Clone {
        let rows = self.rows().iter().enumerate();
        rows.filter_map(move |(bit, row)| (set.0 >> bit & 1 == 1).then_some(row.0))
    }

    /// The extensions whose names pass a test.
    pub(crate) fn those(self, passes: impl Fn(&str) -> bool) -> Extensions {
        let rows = self.rows().iter().enumerate();
        let passing = rows.filter(|(_, row)| passes(row.0));
        passing.map(|(bit, _)| Extensions(1 << bit)).collect()
    }

    /// The extensions that a compiler uses without being asked.
    pub const fn chosen_by_compilers(self) -> Extensions {
        let (mut set, mut bit) = (0, 0);
        while bit < self.rows().len() {
            set |= (matches!(self.rows()[bit].1, Author::Compiler) as u128) << bit;
            bit += 1;
        }
        Extensions(set)
    }
}

/// A set of one [`InstructionSet`]'s extensions. What every processor of it has is in no set.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    GetSize,
)]
pub struct Extensions(u128);

impl Extensions {
    pub const NONE: Self = Self(0);

    pub const fn from_bits(bits: u128) -> Self {
        Self(bits)
    }

    pub const fn bits(self) -> u128 {
        self.0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Each member, as a set of its own.
    pub fn each(self) -> impl Iterator<Item = Self> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = rest & rest.wrapping_neg();
            rest ^= lowest;
            (lowest != 0).then_some(Self(lowest))
        })
    }
}

impl BitOr for Extensions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Extensions {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Extensions {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Extensions {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// The union.
impl FromIterator<Self> for Extensions {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
