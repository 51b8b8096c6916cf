//! The relocations that position-independent code cannot have, for each machine.

use object::elf::{self, Machine, RelocationType};
use subtarget_rules::summary::Addressing;

/// What a type of relocation writes.
#[derive(Clone, Copy)]
enum Value {
    /// An address that fills so many bits of data.
    Address(u8),
    /// An address, or a part of one, within an instruction.
    Immediate,
    Distance,
    ThreadPointerOffset,
}

type Row = (RelocationType, &'static str, Value);

macro_rules! rows {
    ($($value:expr => $($name:ident)*;)*) => {
        &[$($((elf::$name, stringify!($name), $value),)*)*]
    };
}

const X86_64: &[Row] = rows! {
    Value::Address(64) => R_X86_64_64;
    Value::Address(32) => R_X86_64_32;
    Value::Immediate => R_X86_64_32S R_X86_64_16 R_X86_64_8;
    Value::Distance => R_X86_64_PC32 R_X86_64_PC16 R_X86_64_PC8;
    Value::ThreadPointerOffset => R_X86_64_TPOFF32;
};

// The low twelve bits of an address are the same wherever a file is loaded.
const AARCH64: &[Row] = rows! {
    Value::Address(64) => R_AARCH64_ABS64;
    Value::Immediate => R_AARCH64_ABS32 R_AARCH64_ABS16 R_AARCH64_MOVW_UABS_G0_NC
        R_AARCH64_MOVW_UABS_G1_NC R_AARCH64_MOVW_UABS_G2_NC R_AARCH64_MOVW_UABS_G3;
    Value::Distance => R_AARCH64_ADR_PREL_PG_HI21 R_AARCH64_ADR_PREL_PG_HI21_NC
        R_AARCH64_ADR_PREL_LO21 R_AARCH64_LD_PREL_LO19 R_AARCH64_PREL32 R_AARCH64_PREL16;
    Value::ThreadPointerOffset => R_AARCH64_TLSLE_ADD_TPREL_HI12 R_AARCH64_TLSLE_ADD_TPREL_LO12
        R_AARCH64_TLSLE_ADD_TPREL_LO12_NC R_AARCH64_TLSLE_MOVW_TPREL_G0_NC
        R_AARCH64_TLSLE_MOVW_TPREL_G1 R_AARCH64_TLSLE_MOVW_TPREL_G2;
};

const RISCV: &[Row] = rows! {
    Value::Address(64) => R_RISCV_64;
    Value::Address(32) => R_RISCV_32;
    Value::Immediate => R_RISCV_HI20;
    Value::Distance => R_RISCV_PCREL_HI20;
    Value::ThreadPointerOffset => R_RISCV_TPREL_HI20;
};

const I386: &[Row] = rows! {
    Value::Address(32) => R_386_32;
    Value::Immediate => R_386_16 R_386_8;
    Value::Distance => R_386_PC32 R_386_PC16 R_386_PC8 R_386_GOTOFF;
    Value::ThreadPointerOffset => R_386_TLS_LE R_386_TLS_LE_32;
};

const ARM: &[Row] = rows! {
    Value::Address(32) => R_ARM_ABS32;
    Value::Immediate => R_ARM_MOVW_ABS_NC R_ARM_MOVT_ABS R_ARM_THM_MOVW_ABS_NC R_ARM_THM_MOVT_ABS;
    Value::Distance => R_ARM_REL32 R_ARM_MOVW_PREL_NC R_ARM_THM_MOVW_PREL_NC;
    Value::ThreadPointerOffset => R_ARM_TLS_LE32;
};

/// One machine's relocations.
#[derive(Clone, Copy)]
pub(super) struct Relocations {
    rows: &'static [Row],
    /// A bit for each row's type, modulo 128. Most relocations are in no row, and end at this.
    filter: u128,
    pointer_bits: u8,
}

fn filter_bit(kind: RelocationType) -> u128 {
    1 << (kind.0 % u128::BITS)
}

impl Relocations {
    pub(super) fn of(machine: Machine, is_64_bit: bool) -> Self {
        let rows = match machine {
            elf::EM_X86_64 => X86_64,
            elf::EM_AARCH64 if is_64_bit => AARCH64,
            elf::EM_RISCV => RISCV,
            elf::EM_386 => I386,
            elf::EM_ARM => ARM,
            _ => &[],
        };
        let pointer_bits = if is_64_bit { 64 } else { 32 };
        let filter = rows
            .iter()
            .fold(0, |filter, row| filter | filter_bit(row.0));
        Self {
            rows,
            filter,
            pointer_bits,
        }
    }

    pub(super) fn are_known(self) -> bool {
        !self.rows.is_empty()
    }

    /// The way of addressing and the type's name, unless the relocation is independent.
    #[inline]
    pub(super) fn dependence(
        self,
        kind: RelocationType,
        is_writable: bool,
    ) -> Option<(Addressing, &'static str)> {
        if self.filter & filter_bit(kind) == 0 {
            return None;
        }
        let &(_, name, value) = self.rows.iter().find(|row| row.0 == kind)?;
        let addressing = match value {
            Value::Address(bits) if bits < self.pointer_bits => Addressing::Absolute,
            Value::Address(_) if is_writable => return None,
            Value::Address(_) => Addressing::ReadOnlyPointer,
            Value::Immediate => Addressing::Absolute,
            Value::Distance => Addressing::PcRelative,
            Value::ThreadPointerOffset => Addressing::LocalExec,
        };
        Some((addressing, name))
    }
}
