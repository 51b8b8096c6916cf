//! Calling conventions, and their bits in `e_flags`.

use super::{Isa, Xlen};
use crate::arch::machine::EM_RISCV;
use crate::summary::ElfSummary;

pub(crate) const EF_RVC: u32 = 0x1;
pub(crate) const EF_TSO: u32 = 0x10;
const EF_FLOAT: u32 = 0x6;
const EF_RVE: u32 = 0x8;
/// By the value of the bits in [`EF_FLOAT`].
const FLOAT_LETTERS: [&str; 4] = ["", "f", "d", "q"];

/// The float and RVE bits of `e_flags`, on which linked objects must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Convention(u32);

impl Convention {
    pub(crate) const SOFT: Self = Self(0);
    pub(crate) const SINGLE: Self = Self(0x2);
    pub(crate) const DOUBLE: Self = Self(0x4);
    pub(crate) const EMBEDDED: Self = Self(EF_RVE);

    pub(crate) fn of_flags(elf_flags: u32) -> Self {
        Self(elf_flags & (EF_FLOAT | EF_RVE))
    }

    /// What the back end picks when no ABI is asked for.
    pub(crate) fn default_for(isa: &Isa) -> Self {
        let by_rank = [
            ("e", Self::EMBEDDED),
            ("d", Self::DOUBLE),
            ("f", Self::SINGLE),
        ];
        let found = by_rank
            .into_iter()
            .find(|(extension, _)| isa.has(extension));
        found.map_or(Self::SOFT, |(_, convention)| convention)
    }

    pub(crate) fn flags(self) -> u32 {
        self.0
    }

    /// The extension whose registers carry floating-point arguments; empty for soft float.
    pub(crate) fn float_extension(self) -> &'static str {
        FLOAT_LETTERS[(self.0 & EF_FLOAT) as usize / 2]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Abi {
    pub(crate) xlen: Xlen,
    pub(crate) convention: Convention,
}

impl Abi {
    /// Those that LLVM generates code for.
    pub(crate) fn all(xlen: Xlen) -> [Self; 4] {
        use Convention as C;
        [C::SOFT, C::SINGLE, C::DOUBLE, C::EMBEDDED].map(|convention| Self { xlen, convention })
    }

    pub(crate) fn of_file(elf: &ElfSummary) -> Option<Self> {
        (elf.machine == EM_RISCV).then(|| Self {
            xlen: if elf.is_64_bit {
                Xlen::Rv64
            } else {
                Xlen::Rv32
            },
            convention: Convention::of_flags(elf.flags),
        })
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let mut all = Xlen::ALL.into_iter().flat_map(Self::all);
        all.find(|abi| name.strip_prefix(abi.stem()) == Some(abi.suffix()))
    }

    pub(crate) fn name(self) -> String {
        [self.stem(), self.suffix()].concat()
    }

    fn stem(self) -> &'static str {
        self.xlen.choose("ilp32", "lp64")
    }

    fn suffix(self) -> &'static str {
        ["", "f", "d", "q", "e", "fe", "de", "qe"][self.convention.0 as usize / 2]
    }

    /// In bytes.
    pub(crate) fn stack_alignment(self) -> u32 {
        match self.convention {
            Convention::EMBEDDED => self.xlen.choose(4, 8),
            _ => 16,
        }
    }
}
