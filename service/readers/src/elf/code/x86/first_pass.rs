//! A state machine that steps over baseline x86-64 instructions with one table lookup a byte, and
//! stops at anything else. Most code never meets the full decoder.

use std::array;

use crate::elf::code::instruction::Target;

type State = u8;

// Before an opcode. The state's three bits tell which prefixes have been seen.
const START: State = 0;
const OPERAND_SIZE: State = 1;
const REX_W: State = 2;
const REPEAT: State = 4;
/// After `0f`; the next state is the same with a repeat prefix.
const ESCAPE: State = 8;
/// Before a ModRM byte; one state for each of [`IMMEDIATES`].
const MODRM: State = 10;
/// Before a SIB byte that decides whether a displacement follows; likewise.
const SIB: State = 14;
/// Before the ModRM byte of `f6` or `f7`, where only `test` has its immediate; likewise.
const UNARY: State = 18;
/// Before the ModRM byte of `c6` or `c7`, which are also `xabort` and `xbegin`; likewise.
const STORE: State = 22;
/// Before the ModRM byte of `ff`.
const INDIRECT: State = 26;
/// Before the ModRM byte of the x87 opcodes that include `fisttp`.
const X87: State = 27;
/// `SKIP + n` has `n + 1` bytes of the instruction left; up to nine.
const SKIP: State = 28;
/// The same for the four bytes of a branch's displacement.
const IN_NEAR: State = 37;
const IN_SLOT: State = 41;
const IN_SHORT: State = 45;
// These three follow a branch's last byte, and otherwise act as `START`.
const AFTER_NEAR: State = 46;
const AFTER_SLOT: State = 47;
const AFTER_SHORT: State = 48;
const STOP: State = 49;

const IMMEDIATES: [u8; 4] = [0, 1, 2, 4];

/// By byte and then by state, so that only one load waits for the previous state.
static NEXT: [[State; 64]; 256] = {
    let mut table = [[STOP; 64]; 256];
    let mut cell = 0;
    while cell < 256 * 64 {
        table[cell / 64][cell % 64] = next((cell % 64) as State, (cell / 64) as u8);
        cell += 1;
    }
    table
};

pub(in crate::elf::code) fn is_plain(code: &[u8]) -> bool {
    final_state(code) != STOP
}

fn step(state: State, byte: &u8) -> State {
    NEXT[usize::from(*byte)][usize::from(state)]
}

fn run(state: State, code: &[u8]) -> State {
    code.iter().fold(state, step)
}

/// The same as `run(START, code)`. Each lookup waits for the one before, so this cuts the code into
/// lanes that run side by side, each from a guessed state. A lane whose guess was wrong runs again.
fn final_state(code: &[u8]) -> State {
    const LANES: usize = 4;
    /// Decoding that starts within an instruction nearly always falls into step within these bytes.
    const RUN_UP: usize = 24;
    let length = code.len() / LANES;
    if length < RUN_UP {
        return run(START, code);
    }
    let lanes: [&[u8]; LANES] = array::from_fn(|lane| &code[lane * length..][..length]);
    let mut guesses = [START; LANES];
    for at in length - RUN_UP..length {
        for (guess, before) in guesses[1..].iter_mut().zip(lanes) {
            let state = step(*guess, &before[at]);
            *guess = if state == STOP { START } else { state };
        }
    }
    let mut ends = guesses;
    for at in 0..length {
        for (end, lane) in ends.iter_mut().zip(lanes) {
            *end = step(*end, &lane[at]);
        }
    }
    let state = (0..LANES).fold(START, |state, lane| match state == guesses[lane] {
        true => ends[lane],
        false => run(state, lanes[lane]),
    });
    run(state, &code[LANES * length..])
}

pub(in crate::elf::code) fn sweep(
    code: &[u8],
    address: u64,
    mut report: impl FnMut(Target),
) -> bool {
    let mut state = START;
    for (at, byte) in code.iter().enumerate() {
        state = step(state, byte);
        if state < AFTER_NEAR {
            continue;
        }
        let from_here = |offset: i64| address.wrapping_add_signed(at as i64 + 1 + offset);
        let last_four = code[..=at].last_chunk().copied().unwrap_or_default();
        let far = from_here(i32::from_le_bytes(last_four).into());
        report(match state {
            AFTER_NEAR => Target::Address(far),
            AFTER_SLOT => Target::Slot(far),
            AFTER_SHORT => Target::Address(from_here(byte.cast_signed().into())),
            _ => return false,
        });
    }
    true
}

const fn skip(bytes: u8) -> State {
    if bytes == 0 { START } else { SKIP + bytes - 1 }
}

const fn next(state: State, byte: u8) -> State {
    let extension = byte >> 3 & 7;
    match state {
        START..ESCAPE => opcode(state, byte),
        ESCAPE..MODRM => escaped(state != ESCAPE, byte),
        MODRM..SIB => modrm(state - MODRM, byte),
        SIB..UNARY => skip(IMMEDIATES[(state - SIB) as usize] + if byte & 7 == 5 { 4 } else { 0 }),
        UNARY..STORE if extension < 2 => modrm(state - UNARY, byte),
        UNARY..STORE => modrm(0, byte),
        STORE..INDIRECT if extension == 0 => modrm(state - STORE, byte),
        INDIRECT if byte == 0x15 || byte == 0x25 => IN_SLOT + 3,
        INDIRECT if extension != 7 => modrm(0, byte),
        X87 if extension != 1 || byte >= 0xc0 => modrm(0, byte),
        SKIP => START,
        IN_NEAR => AFTER_NEAR,
        IN_SLOT => AFTER_SLOT,
        IN_SHORT => AFTER_SHORT,
        _ if state > SKIP && state < IN_SHORT => state - 1,
        AFTER_NEAR..STOP => opcode(START, byte),
        _ => STOP,
    }
}

/// `immediate` is a position in [`IMMEDIATES`].
const fn modrm(immediate: u8, byte: u8) -> State {
    let has_sib = byte & 7 == 4;
    let address_bytes = match byte >> 6 {
        0 if has_sib => return SIB + immediate,
        0 if byte & 7 == 5 => 4,
        1 => 1 + has_sib as u8,
        2 => 4 + has_sib as u8,
        _ => 0,
    };
    skip(address_bytes + IMMEDIATES[immediate as usize])
}

const fn opcode(prefixes: State, byte: u8) -> State {
    // A position in `IMMEDIATES`: two bytes with the operand-size prefix, and otherwise four.
    let sized = if prefixes & (OPERAND_SIZE | REX_W) == OPERAND_SIZE {
        2
    } else {
        3
    };
    let sized_bytes = IMMEDIATES[sized as usize];
    // REX counts only directly before the opcode.
    let legacy = prefixes & !REX_W;
    match byte {
        0x0f => ESCAPE + (prefixes & REPEAT != 0) as State,
        0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x47 | 0x64 | 0x65 | 0x67 | 0xf0 => legacy,
        0x48..=0x4f => legacy | REX_W,
        0x66 => legacy | OPERAND_SIZE,
        0xf2 | 0xf3 => legacy | REPEAT,
        0x00..=0x3f => match byte & 7 {
            0..=3 => MODRM,
            4 => skip(1),
            5 => skip(sized_bytes),
            _ => STOP,
        },
        0x50..=0x5f | 0x90..=0x99 | 0x9b..=0x9d | 0xa4..=0xa7 | 0xaa..=0xaf => START,
        0xc3 | 0xc9 | 0xcc | 0xf4 | 0xf5 | 0xf8 | 0xf9 | 0xfc | 0xfd => START,
        0x63 | 0x84..=0x8b | 0x8d | 0xd0..=0xd3 | 0xd8..=0xda | 0xdc | 0xde | 0xfe => MODRM,
        0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 => MODRM + 1,
        0x69 | 0x81 => MODRM + sized,
        0x6a | 0x70..=0x7f | 0xa8 | 0xb0..=0xb7 | 0xe2 | 0xe3 => skip(1),
        0xb8..=0xbf if prefixes & REX_W != 0 => skip(8),
        0x68 | 0xa9 | 0xb8..=0xbf => skip(sized_bytes),
        0xc6 => STORE + 1,
        0xc7 => STORE + sized,
        0xdb | 0xdd | 0xdf => X87,
        0xe8 | 0xe9 => IN_NEAR + 3,
        0xeb => IN_SHORT,
        0xf6 => UNARY + 1,
        0xf7 => UNARY + sized,
        0xff => INDIRECT,
        _ => STOP,
    }
}

const fn escaped(has_repeat_prefix: bool, byte: u8) -> State {
    match byte {
        // With the prefix these are SSE3's moves, SSE4a's stores and `lzcnt`.
        0x12 | 0x16 | 0x2b | 0xbd if has_repeat_prefix => STOP,
        0x05 | 0x0b | 0x31 | 0x77 | 0xc8..=0xcf => START,
        0x0d | 0x10..=0x1f | 0x28..=0x2f | 0x40..=0x6f | 0x74..=0x76 | 0x7e | 0x7f => MODRM,
        0x90..=0x9f | 0xa3 | 0xa5 | 0xab | 0xad | 0xaf..=0xb1 | 0xb3 | 0xb6 | 0xb7 | 0xb9 => MODRM,
        0xbb..=0xc1 | 0xc3 | 0xd1..=0xef | 0xf1..=0xfe => MODRM,
        0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6 => MODRM + 1,
        0x80..=0x8f => IN_NEAR + 3,
        _ => STOP,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elf::code::instruction::Class;
    use crate::elf::code::x86::Decoder;

    #[test]
    fn lanes_end_in_the_state_that_one_run_ends_in() {
        let mut random = fastrand::Rng::with_seed(17);
        for length in 0..600 {
            let (mut code, mut state) = (Vec::new(), START);
            while code.len() < length {
                let byte = random.u8(..);
                if step(state, &byte) != STOP {
                    state = step(state, &byte);
                    code.push(byte);
                }
            }
            assert_eq!(final_state(&code), state, "{code:02x?}");
            code.insert(random.usize(..=length), 0xc5);
            assert_eq!(final_state(&code), run(START, &code), "{code:02x?}");
        }
    }

    #[test]
    fn it_passes_only_plain_instructions_and_finds_their_ends() {
        let mut random = fastrand::Rng::with_seed(13);
        let openings: [&[u8]; 8] = [
            &[],
            &[0x48],
            &[0x66],
            &[0x66, 0x48],
            &[0x0f],
            &[0x66, 0x0f],
            &[0xf2, 0x0f],
            &[0xf3, 0x48, 0x0f],
        ];
        let mut passed = 0;
        for opening in openings.iter().cycle().take(200_000) {
            let mut code = [0; 15];
            random.fill(&mut code);
            code[..opening.len()].copy_from_slice(opening);
            let Some(decoded) = Decoder::new(&code, 0).at(0) else {
                continue;
            };
            let code = &code[..decoded.length.into()];
            let state = code.iter().fold(START, |state, &byte| next(state, byte));
            if state != STOP && code.len() > 1 {
                passed += 1;
                assert!(state == START || state >= AFTER_NEAR, "{code:02x?}");
                assert!(decoded.extensions.is_empty(), "{code:02x?}");
                assert_ne!(decoded.class, Class::Test, "{code:02x?}");
            }
        }
        assert!(passed > 50_000, "{passed}");
    }
}
