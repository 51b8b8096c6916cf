//! Architectures: their machines, triples, processors, features and ISA strings.
//!
//! No `match` on a target has a wildcard arm, so the compiler lists each one that a new target needs.

pub(crate) mod aarch64;
pub(crate) mod amdgpu;
pub(crate) mod arm;
pub(crate) mod gcc;
mod machine;
mod modifiers;
pub(crate) mod riscv;
pub(crate) mod rust;
mod subtarget;
mod triple;
pub(crate) mod x86;

pub use machine::{Machine, is_same_machine, machine_name};
pub(crate) use modifiers::split_modifiers;
pub(crate) use subtarget::{FunctionTarget, Subtarget};
pub(crate) use triple::Triple;

use crate::Toolchain;
use crate::summary::{AssumptionsByInput, Body, InstructionSet, Module};
use crate::tables::BackEnd;

/// A target that has rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Aarch64,
    Amdgcn,
    /// 32-bit Arm.
    Arm,
    /// 32-bit x86.
    I386,
    R600,
    Riscv(riscv::Xlen),
    X86_64,
}

impl Target {
    pub(crate) const ALL: [Self; 8] = [
        Self::X86_64,
        Self::I386,
        Self::Aarch64,
        Self::Arm,
        Self::Riscv(riscv::Xlen::Rv64),
        Self::Riscv(riscv::Xlen::Rv32),
        Self::Amdgcn,
        Self::R600,
    ];

    pub(crate) fn back_end(self, toolchain: Toolchain) -> &'static BackEnd {
        let tables = toolchain.tables();
        match self {
            Self::Aarch64 => &tables.aarch64,
            Self::Amdgcn => &tables.amdgcn,
            Self::Arm => &tables.arm,
            Self::R600 => &tables.r600,
            Self::Riscv(_) => &tables.riscv,
            Self::I386 | Self::X86_64 => &tables.x86,
        }
    }

    /// The ABI that the triple decides; RISC-V leaves that to `-mabi`.
    pub(crate) fn abi<'a>(self, triple: &Triple<'a>) -> &'a str {
        match self {
            Self::Aarch64 => aarch64::abi(triple),
            Self::Amdgcn | Self::R600 => triple.os(),
            Self::Arm => arm::abi(triple),
            Self::I386 => x86::abi_of_i386(triple),
            Self::Riscv(_) => "",
            Self::X86_64 => x86::abi(triple),
        }
    }

    /// As [`Target::abi`], for a module; `None` where it fits any.
    pub(crate) fn abi_of<'a>(
        self,
        module: Module<'a>,
        assumptions: AssumptionsByInput,
    ) -> Option<&'a str> {
        Some(match (self, &module.summary.body) {
            (Self::Arm, _) => match arm::float_convention(module, assumptions)? {
                arm::Tags::VFP_REGISTERS => arm::HARD_FLOAT_ABI,
                _ => arm::SOFT_FLOAT_ABI,
            },
            (_, Body::Ir(ir)) => self.abi(&Triple::parse(&ir.triple)),
            (Self::Aarch64, Body::Elf(_)) => "aapcs",
            (Self::Amdgcn | Self::R600, Body::Elf(elf)) => match elf.os_abi {
                64 => "amdhsa",
                65 => "amdpal",
                66 => "mesa3d",
                _ => "unknown",
            },
            (Self::Riscv(_), Body::Elf(_)) => return None,
            (Self::X86_64, Body::Elf(elf)) if !elf.is_64_bit => "x32",
            (Self::I386 | Self::X86_64, Body::Elf(_)) => "sysv",
        })
    }

    /// `None` for a target whose instructions are not read.
    pub(crate) fn instruction_set(self) -> Option<InstructionSet> {
        match self {
            Self::Aarch64 => Some(InstructionSet::Aarch64),
            Self::X86_64 => Some(InstructionSet::X86_64),
            Self::Amdgcn | Self::Arm | Self::I386 | Self::R600 | Self::Riscv(_) => None,
        }
    }

    pub(crate) fn is_gpu(self) -> bool {
        match self {
            Self::Amdgcn | Self::R600 => true,
            Self::Aarch64 | Self::Arm | Self::I386 | Self::Riscv(_) | Self::X86_64 => false,
        }
    }

    /// The register width, where the target is RISC-V and so has ISA strings.
    pub(crate) fn xlen(self) -> Option<riscv::Xlen> {
        match self {
            Self::Riscv(xlen) => Some(xlen),
            Self::Aarch64 | Self::Amdgcn | Self::Arm | Self::I386 | Self::R600 | Self::X86_64 => {
                None
            }
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Aarch64 => "AArch64",
            Self::Amdgcn => "AMDGCN",
            Self::Arm => "32-bit Arm",
            Self::I386 => "i386",
            Self::R600 => "R600",
            Self::Riscv(_) => "RISC-V",
            Self::X86_64 => "x86-64",
        }
    }
}
