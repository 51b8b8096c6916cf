//! AArch64 instructions: control flow by their bits, and extensions by `disarm64`.

mod extensions;

use disarm64::InsnOpcode;
use subtarget_rules::summary::Extensions;
use subtarget_rules::summary::InstructionSet::Aarch64;

use super::instruction::{Class, Flow, Instruction, Reference, Target};

const NOP: u32 = 0xd503_201f;
const LSE: Extensions = Aarch64.set(&["lse"]);

pub(super) struct Decoder<'a> {
    code: &'a [u8],
    address: u64,
    /// What `adrp` last put in each register.
    pages: [Option<u64>; 32],
}

fn words(code: &[u8]) -> impl Iterator<Item = u32> + Clone {
    let words = code.as_chunks().0.iter();
    words.map(|&word| u32::from_le_bytes(word))
}

fn field(word: u32, lowest: u32, bits: u32) -> u32 {
    word >> lowest & ((1 << bits) - 1)
}

fn signed(value: u32, bits: u32) -> i64 {
    i64::from((value << (32 - bits)).cast_signed() >> (32 - bits))
}

impl<'a> Decoder<'a> {
    pub(super) fn new(code: &'a [u8], address: u64) -> Self {
        Self {
            code,
            address,
            pages: [None; 32],
        }
    }

    fn word(&self, offset: usize) -> Option<u32> {
        words(self.code.get(offset..)?).next()
    }

    #[inline]
    pub(super) fn at(&mut self, offset: usize) -> Option<Instruction> {
        let word = self.word(offset)?;
        let address = self.address.wrapping_add(offset as u64);
        let mut extensions = extensions::of(word)?;
        let class = match word {
            0 | NOP => Class::Padding,
            ..=0xffff => Class::Implausible,
            _ if reads_an_id_register(word) => Class::Test,
            // The exclusive loads.
            _ if word & 0x3fc0_0000 == 0x0840_0000 && extensions.is_empty() => Class::Superseded,
            _ if extensions == LSE && self.follows_the_runtimes_test(offset) => {
                extensions = Extensions::NONE;
                Class::OutlineAtomic
            }
            _ if extensions.overlaps(const { Aarch64.chosen_by_compilers() }) => Class::Newer,
            _ => Class::Plain,
        };
        Some(Instruction {
            length: 4,
            extensions,
            flow: flow(word, address),
            class,
            reference: self.reference(word, address).map(Reference::Relative),
        })
    }

    /// libgcc, compiler-rt and Rust all begin an outline atomic with `ldrb w16` and `cbz w16`.
    fn follows_the_runtimes_test(&self, offset: usize) -> bool {
        let before = |bytes| self.word(offset.checked_sub(bytes)?);
        before(8).is_some_and(|word| word & 0xffc0_001f == 0x3940_0010)
            && before(4).is_some_and(|word| word & 0xff00_001f == 0x3400_0010)
    }

    fn reference(&mut self, word: u32, address: u64) -> Option<u64> {
        let destination = field(word, 0, 5) as usize;
        let page = self.pages[field(word, 5, 5) as usize];
        let offset = u64::from(field(word, 10, 12));
        if word & 0x1f00_0000 == 0x1000_0000 {
            let distance = signed(field(word, 5, 19) << 2 | field(word, 29, 2), 21);
            let is_page = word >> 31 == 1;
            let page = (address & !0xfff).wrapping_add_signed(distance << 12);
            self.pages[destination] = is_page.then_some(page);
            return (!is_page).then(|| address.wrapping_add_signed(distance));
        }
        let offset = match word {
            _ if word & 0xffc0_0000 == 0x9100_0000 => offset,
            _ if word & 0x3f00_0000 == 0x3900_0000 => offset << (word >> 30),
            _ => return None,
        };
        self.pages[destination] = None;
        Some(page?.wrapping_add(offset))
    }
}

fn reads_an_id_register(word: u32) -> bool {
    word & 0xffff_f000 == 0xd538_0000
}

#[inline]
fn flow(word: u32, address: u64) -> Flow {
    let target =
        |lowest, bits| address.wrapping_add_signed(signed(field(word, lowest, bits), bits) * 4);
    match word >> 24 {
        0x14..=0x17 => Flow::Jump(Target::Address(target(0, 26))),
        0x94..=0x97 => Flow::Call(Target::Address(target(0, 26))),
        0x34 | 0x35 | 0x54 | 0xb4 | 0xb5 => Flow::Branch(target(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::Branch(target(5, 14)),
        0x74 | 0x75 | 0xf4 | 0xf5 => Flow::Branch(target(5, 9)),
        0x55 => Flow::Return,
        0xd6 | 0xd7 => match field(word, 21, 3) {
            0 => Flow::Jump(Target::Computed),
            1 => Flow::Call(Target::Computed),
            _ => Flow::Return,
        },
        // `brk`, `hlt` and `udf`.
        0xd4 if matches!(field(word, 21, 3), 1 | 2) => Flow::Trap,
        0 if word <= 0xffff => Flow::Trap,
        _ => Flow::Next,
    }
}

pub(super) fn sweep(code: &[u8], address: u64, mut report: impl FnMut(Target)) -> bool {
    words(code).zip((0..).step_by(4)).all(|(word, offset)| {
        match flow(word, address.wrapping_add(offset)) {
            Flow::Jump(target) | Flow::Call(target) => report(target),
            Flow::Branch(target) => report(Target::Address(target)),
            Flow::Next | Flow::Return | Flow::Trap => {}
        }
        extensions::of(word) == Some(Extensions::NONE) && !reads_an_id_register(word)
    })
}

pub(super) fn mnemonic(code: &[u8]) -> String {
    let decoded = words(code).next().and_then(disarm64::decoder::decode);
    let name = decoded.map_or("a pointer-authentication instruction", |found| {
        found.definition().mnemonic
    });
    name.to_owned()
}

/// A PLT entry loads its target from a slot, and a thunk for a far call forms it.
pub(super) fn stub_target(code: &[u8], address: u64) -> Option<Target> {
    let mut decoder = Decoder::new(code, address);
    let mut target = None;
    for (word, offset) in words(code).zip((0..).step_by(4)).take(6) {
        let is_hint = word & 0xffff_f01f == NOP;
        let address = address.wrapping_add(offset);
        match flow(word, address) {
            Flow::Jump(Target::Computed) => return target,
            Flow::Next if is_hint || matches!(field(word, 0, 5), 16 | 17) => {}
            _ => return None,
        }
        let is_load = word & 0x3f00_0000 == 0x3900_0000;
        let kind = if is_load {
            Target::Slot
        } else {
            Target::Address
        };
        target = target.or(decoder.reference(word, address).map(kind));
    }
    None
}

pub(super) fn plainly_returns(function: &[u8]) -> bool {
    words(function).any(|word| word == 0xd65f_03c0)
}

pub(super) fn flushes_denormals(code: &[u8]) -> bool {
    // Both instructions put bit 24, which is FPCR.FZ, in a register.
    let sets_flag = |word: u32| {
        let is_move = word & 0x7fe0_2000 == 0x52a0_2000;
        is_move || matches!(word & 0xffff_fc00, 0xb268_0000 | 0x3208_0000)
    };
    let (mut has_set_flag, mut flushes) = (false, false);
    let stays = |&word: &u32| !matches!(flow(word, 0), Flow::Return | Flow::Jump(_));
    for word in words(code).take_while(stays) {
        has_set_flag |= sets_flag(word);
        let writes_fpcr = word & !0x1f == 0xd51b_4400;
        if writes_fpcr {
            flushes = std::mem::take(&mut has_set_flag);
        }
    }
    flushes
}

/// Whether `function` is `getauxval`, in a static program that has lost its names. It is short,
/// loads the vector's entries in a loop, and sets `errno` to `ENOENT`.
pub(super) fn looks_like_getauxval(function: &[u8]) -> bool {
    let moves_enoent = |word: u32| word & !0x1f == 0x5280_0040;
    let loops = |word: u32| matches!(flow(word, 1 << 32), Flow::Branch(to) if to < 1 << 32);
    function.len() <= 256 && words(function).any(moves_enoent) && words(function).any(loops)
}

/// Whether `function` compares its first argument with `value`.
pub(super) fn compares_first_argument(function: &[u8], value: u16) -> bool {
    words(function).any(|word| word == 0xf100_001f | u32::from(value) << 10)
}

pub(super) fn sets_first_argument(function: &[u8], value: u16) -> bool {
    words(function).any(|word| word & 0x7fff_ffff == 0x5280_0000 | u32::from(value) << 5)
}
