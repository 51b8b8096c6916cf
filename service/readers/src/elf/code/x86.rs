//! x86-64 instructions, decoded by `iced-x86`.

mod extensions;
mod first_pass;

use iced_x86::{Code, DecoderOptions, EncodingKind, FlowControl, Mnemonic, OpKind, Register};
use subtarget_rules::summary::InstructionSet::X86_64;

pub(super) use first_pass::{is_plain, sweep};

use super::instruction::{Class, Flow, Instruction, Reference, Target};

pub(super) struct Decoder<'a> {
    code: &'a [u8],
    address: u64,
    iced: iced_x86::Decoder<'a>,
    decoded: iced_x86::Instruction,
}

fn iced(code: &[u8]) -> iced_x86::Decoder<'_> {
    iced_x86::Decoder::new(64, code, DecoderOptions::NONE)
}

impl<'a> Decoder<'a> {
    pub(super) fn new(code: &'a [u8], address: u64) -> Self {
        Self {
            code,
            address,
            iced: iced(code),
            decoded: Default::default(),
        }
    }

    #[inline]
    pub(super) fn at(&mut self, offset: usize) -> Option<Instruction> {
        self.iced.set_position(offset).ok()?;
        self.iced.set_ip(self.address.wrapping_add(offset as u64));
        self.iced.decode_out(&mut self.decoded);
        let decoded = &self.decoded;
        if decoded.is_invalid() {
            return too_new(&self.code[offset..]);
        }
        let extensions = extensions::of(decoded);
        Some(Instruction {
            length: decoded.len() as u8,
            extensions,
            flow: flow(decoded),
            class: class(decoded),
            reference: reference(decoded),
        })
    }
}

/// Recognises APX and AVX10.2, which `iced-x86` takes for invalid, by their prefixes. Their length
/// is unknown, so the path ends there.
#[cold]
fn too_new(code: &[u8]) -> Option<Instruction> {
    const APX_MAP: u8 = 4;
    let is_prefix = |byte: &&u8| matches!(byte, 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let prefixes = code.iter().take(4).take_while(is_prefix).count();
    let extensions = match code[prefixes..] {
        [0xd5, _, _, ..] => const { X86_64.set(&["egpr"]) },
        [0x62, first, second, _, _, modrm, ..] => {
            let has_high_register = first & 8 != 0 || (second & 4 == 0 && modrm < 0xc0);
            match first & 7 {
                0 | 7 => return None,
                map if map == APX_MAP || has_high_register => const { X86_64.set(&["egpr"]) },
                _ => const { X86_64.set(&["avx10.2"]) },
            }
        }
        _ => return None,
    };
    Some(Instruction {
        length: 1,
        extensions,
        flow: Flow::Jump(Target::Computed),
        class: Class::Implausible,
        reference: None,
    })
}

#[inline]
fn flow(decoded: &iced_x86::Instruction) -> Flow {
    let target = || match decoded.op0_kind() {
        OpKind::NearBranch64 => Target::Address(decoded.near_branch64()),
        OpKind::Memory if decoded.is_ip_rel_memory_operand() => {
            Target::Slot(decoded.ip_rel_memory_address())
        }
        _ => Target::Computed,
    };
    match decoded.flow_control() {
        FlowControl::Next if decoded.code() == Code::Hlt => Flow::Trap,
        FlowControl::Next => Flow::Next,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump(target()),
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call(target()),
        FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend => match target() {
            Target::Address(address) => Flow::Branch(address),
            Target::Slot(_) | Target::Computed => Flow::Next,
        },
        FlowControl::Return => Flow::Return,
        FlowControl::Interrupt if decoded.code() != Code::Int3 => Flow::Next,
        FlowControl::Interrupt | FlowControl::Exception => Flow::Trap,
    }
}

#[inline]
fn class(decoded: &iced_x86::Instruction) -> Class {
    use Mnemonic::*;
    match decoded.mnemonic() {
        Nop | Int3 => Class::Padding,
        Cpuid | Xgetbv => Class::Test,
        Add if decoded.code() == Code::Add_rm8_r8 && decoded.op0_kind() == OpKind::Memory => {
            // Zero bytes read as `add %al, (%rax)`.
            match (decoded.len(), decoded.memory_base(), decoded.op1_register()) {
                (2, Register::RAX, Register::AL) => Class::Implausible,
                _ => Class::Plain,
            }
        }
        In | Out | Insb | Insw | Insd | Outsb | Outsw | Outsd | Cli | Sti | Int | Int1 | Iret
        | Iretd | Retf | Enter | Xlatb | Loope | Loopne | Lahf | Sahf => Class::Implausible,
        _ if decoded.encoding() != EncodingKind::Legacy => Class::Newer,
        _ if decoded.op0_register().is_xmm() || decoded.op1_register().is_xmm() => {
            Class::Superseded
        }
        _ => Class::Plain,
    }
}

#[inline]
fn reference(decoded: &iced_x86::Instruction) -> Option<Reference> {
    match decoded.code() {
        _ if decoded.is_ip_rel_memory_operand() => {
            Some(Reference::Relative(decoded.ip_rel_memory_address()))
        }
        Code::Mov_r32_imm32 | Code::Mov_r64_imm64 | Code::Mov_rm64_imm32 => {
            decoded.try_immediate(1).ok().map(Reference::Absolute)
        }
        _ => None,
    }
}

pub(super) fn mnemonic(code: &[u8]) -> String {
    match iced(code).decode().mnemonic() {
        Mnemonic::INVALID => "an APX or AVX10 instruction".to_owned(),
        mnemonic => format!("{mnemonic:?}").to_ascii_lowercase(),
    }
}

pub(super) fn stub_target(code: &[u8], address: u64) -> Option<Target> {
    let mut decoder = iced(code);
    decoder.set_ip(address);
    // mold passes the entry's number in r11.
    let is_preamble = |decoded: &iced_x86::Instruction| {
        decoded.code() == Code::Endbr64 || decoded.op0_register() == Register::R11D
    };
    let jump = decoder.iter().take(3).find(|each| !is_preamble(each))?;
    match flow(&jump) {
        Flow::Jump(slot @ Target::Slot(_)) => Some(slot),
        _ => None,
    }
}

/// Looks for `ret` at the end, or after `pop`, `leave` or an addition to the stack pointer.
pub(super) fn plainly_returns(function: &[u8]) -> bool {
    memchr::memchr_iter(0xc3, function).any(|at| {
        at + 1 == function.len()
            || matches!(
                function[..at],
                [.., 0x5b..=0x5f | 0xc9] | [.., 0x48, 0x83, 0xc4, _]
            )
    })
}

pub(super) fn flushes_denormals(code: &[u8]) -> bool {
    const FLUSH_TO_ZERO: u64 = 0x8000;
    let (mut has_set_flag, mut flushes) = (false, false);
    for decoded in iced(code) {
        match decoded.mnemonic() {
            Mnemonic::Ret | Mnemonic::Jmp => break,
            Mnemonic::Or => {
                let in_second_byte =
                    (Register::AH..=Register::BH).contains(&decoded.op0_register());
                let bits = decoded.try_immediate(1).unwrap_or(0) << (8 * u8::from(in_second_byte));
                has_set_flag |= bits & FLUSH_TO_ZERO != 0;
            }
            Mnemonic::Ldmxcsr | Mnemonic::Vldmxcsr => flushes = std::mem::take(&mut has_set_flag),
            _ => {}
        }
    }
    flushes
}
