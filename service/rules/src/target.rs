//! What each toolchain knows about targets: triples, processors, features and ISA strings.

pub(crate) mod aarch64;
pub(crate) mod amdgpu;
mod features;
mod machine;
pub(crate) mod riscv;
mod subtarget;
pub(crate) mod tables;
mod triple;
pub(crate) mod x86;

pub(crate) use features::{FeatureSet, Flag};
pub(crate) use machine::Machine;
pub(crate) use subtarget::{FunctionTarget, Subtarget};
pub(crate) use tables::BackEnd;
pub(crate) use triple::Triple;

use crate::Toolchain;
use crate::summary::ElfSummary;

/// A target that has rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Aarch64,
    Amdgcn,
    R600,
    Riscv(riscv::Xlen),
    X86_64,
}

impl Target {
    pub(crate) fn back_end(self, toolchain: Toolchain) -> &'static BackEnd {
        let tables = toolchain.tables();
        match self {
            Self::Aarch64 => &tables.aarch64,
            Self::Amdgcn => &tables.amdgcn,
            Self::R600 => &tables.r600,
            Self::Riscv(_) => &tables.riscv,
            Self::X86_64 => &tables.x86,
        }
    }

    /// The ABI that the triple decides; RISC-V leaves that to `-mabi`.
    pub(crate) fn abi<'a>(self, triple: &Triple<'a>) -> &'a str {
        match self {
            Self::Aarch64 => aarch64::abi(triple),
            Self::Amdgcn | Self::R600 => triple.os(),
            Self::Riscv(_) => "",
            Self::X86_64 => x86::abi(triple),
        }
    }

    /// As [`Target::abi`], for an object.
    pub(crate) fn elf_abi(self, elf: &ElfSummary) -> &'static str {
        match (self, elf.os_abi) {
            (Self::Aarch64, _) => "aapcs",
            (Self::Amdgcn | Self::R600, 64) => "amdhsa",
            (Self::Amdgcn | Self::R600, 65) => "amdpal",
            (Self::Amdgcn | Self::R600, 66) => "mesa3d",
            (Self::Amdgcn | Self::R600, _) => "unknown",
            (Self::Riscv(_), _) => "",
            (Self::X86_64, _) if elf.is_64_bit => "sysv",
            (Self::X86_64, _) => "x32",
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Aarch64 => "AArch64",
            Self::Amdgcn => "AMDGCN",
            Self::R600 => "R600",
            Self::Riscv(_) => "RISC-V",
            Self::X86_64 => "x86-64",
        }
    }
}
