//! Instructions of either architecture, reduced to what the analysis needs.

use subtarget_rules::summary::{Extensions, InstructionSet};

use super::{aarch64, x86};

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub(super) length: u8,
    pub(super) extensions: Extensions,
    pub(super) flow: Flow,
    pub(super) class: Class,
    pub(super) reference: Option<Reference>,
}

/// An address that an instruction forms, reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reference {
    Relative(u64),
    /// A constant, which can be an address only in a program that is loaded at a fixed one.
    Absolute(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    /// To this address, or to the next instruction.
    Branch(u64),
    Jump(Target),
    Call(Target),
    Return,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Address(u64),
    /// The address that is stored at this one.
    Slot(u64),
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Plain,
    Padding,
    /// It asks the processor what it has.
    Test,
    /// A compiler for a newer processor writes something else: legacy SSE, or an exclusive load.
    Superseded,
    /// It shows that its function was compiled for a newer processor, as VEX code does.
    Newer,
    /// An atomic of the compiler's runtime, behind that runtime's own flag.
    OutlineAtomic,
    /// Valid, but far more likely to be data.
    Implausible,
}

pub(super) enum Decoder<'a> {
    X86(x86::Decoder<'a>),
    Aarch64(aarch64::Decoder<'a>),
}

impl<'a> Decoder<'a> {
    /// `code` begins at `address`.
    pub(super) fn new(set: InstructionSet, code: &'a [u8], address: u64) -> Self {
        match set {
            InstructionSet::X86_64 => Self::X86(x86::Decoder::new(code, address)),
            InstructionSet::Aarch64 => Self::Aarch64(aarch64::Decoder::new(code, address)),
        }
    }

    /// `None` for bytes that are no instruction.
    #[inline]
    pub(super) fn at(&mut self, offset: usize) -> Option<Instruction> {
        match self {
            Self::X86(decoder) => decoder.at(offset),
            Self::Aarch64(decoder) => decoder.at(offset),
        }
    }
}

/// The name of the instruction that `code` begins with.
pub(super) fn mnemonic(set: InstructionSet, code: &[u8]) -> String {
    match set {
        InstructionSet::X86_64 => x86::mnemonic(code),
        InstructionSet::Aarch64 => aarch64::mnemonic(code),
    }
}

/// Where a linker's stub leads, if `code` begins with one.
pub(super) fn stub_target(set: InstructionSet, code: &[u8], address: u64) -> Option<Target> {
    match set {
        InstructionSet::X86_64 => x86::stub_target(code, address),
        InstructionSet::Aarch64 => aarch64::stub_target(code, address),
    }
}

/// The quick first pass: whether every processor runs `code`, and none of it is a test. The answer
/// may be a needless no.
pub(super) fn is_plain(set: InstructionSet, code: &[u8]) -> bool {
    match set {
        InstructionSet::X86_64 => x86::is_plain(code),
        InstructionSet::Aarch64 => aarch64::sweep(code, 0, |_| {}),
    }
}

/// As [`is_plain`], and until the answer is known it reports where calls and jumps go.
pub(super) fn sweep(
    set: InstructionSet,
    code: &[u8],
    address: u64,
    report: impl FnMut(Target),
) -> bool {
    match set {
        InstructionSet::X86_64 => x86::sweep(code, address, report),
        InstructionSet::Aarch64 => aarch64::sweep(code, address, report),
    }
}

/// How many bytes of padding `code` begins with.
pub(super) fn padding_length(set: InstructionSet, code: &[u8]) -> usize {
    let (mut decoder, mut length) = (Decoder::new(set, code, 0), 0);
    loop {
        length += match (set, code.get(length)) {
            (InstructionSet::X86_64, Some(0 | 0x90 | 0xcc)) => 1,
            _ => match decoder.at(length) {
                Some(next) if next.class == Class::Padding => next.length.into(),
                _ => return length,
            },
        };
    }
}

/// Whether a glance at its bytes shows that a function can return.
pub(super) fn plainly_returns(set: InstructionSet, function: &[u8]) -> bool {
    match set {
        InstructionSet::X86_64 => x86::plainly_returns(function),
        InstructionSet::Aarch64 => aarch64::plainly_returns(function),
    }
}

/// Whether `function` somewhere puts this constant where a call's first argument goes.
pub(super) fn sets_first_argument(set: InstructionSet, function: &[u8], value: u16) -> bool {
    match set {
        InstructionSet::X86_64 => {
            const MOV_TO_EDI: u8 = 0xbf;
            let [low, high] = value.to_le_bytes();
            memchr::memmem::find(function, &[MOV_TO_EDI, low, high, 0, 0]).is_some()
        }
        InstructionSet::Aarch64 => aarch64::sets_first_argument(function, value),
    }
}

/// Whether the function that `code` begins with turns on flush-to-zero and leaves it on.
pub(super) fn flushes_denormals(set: InstructionSet, code: &[u8]) -> bool {
    match set {
        InstructionSet::X86_64 => x86::flushes_denormals(code),
        InstructionSet::Aarch64 => aarch64::flushes_denormals(code),
    }
}
