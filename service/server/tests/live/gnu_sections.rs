//! ResolveAttributeSections against GNU ld, and what mold refuses.

use subtarget_proto::v1::{Linker, ResolveAttributeSectionsRequest};

use crate::linkers::Program;
use crate::round::{Outcome, Round, module, play, same};
use crate::sections::{assemble, inputs, note, same_output};

const EXTENSIONS: [&str; 16] = [
    "m2p0",
    "a2p0",
    "a2p1",
    "f2p2",
    "d2p2",
    "c2p0",
    "v1p0",
    "zicsr2p0",
    "zmmul1p0",
    "zaamo1p0",
    "zba1p0",
    "zbb1p0",
    "zkt1p0",
    "znew0p1",
    "svinval1p0",
    "xnew1p0",
];

#[test]
#[ignore = "needs llvm-mc 22 and 19, mold, and binutils for RISC-V"]
fn riscv_sections_agree_with_gnu_ld() {
    play(|round| {
        let files = inputs(round, |round, name| {
            let mut arch = format!("rv64i2p{}", round.rng.u8(..2));
            let mut extensions = round.pick_some(&EXTENSIONS, 5);
            extensions.extend(round.one_in(20).then_some("zfinx1p0"));
            arch.extend(extensions.iter().flat_map(|name| ["_", name]));
            let stack_align = if round.one_in(15) { 32 } else { 16 };
            let mut tags = round
                .pick_some(&[0, 1, 2], 3)
                .into_iter()
                .map(|which| match which {
                    0 => format!(".byte 4, {stack_align}\n"),
                    1 => format!(".byte 6, {}\n", round.rng.u8(..2)),
                    _ => format!(".byte 8, 1, 10, {}\n", round.rng.u8(10..14)),
                })
                .collect::<String>();
            tags += if round.one_in(20) {
                ".byte 14, 2\n"
            } else {
                ""
            };
            let mut source = "nop\n".to_owned();
            if !round.one_in(8) {
                source += &format!(
                    ".section .riscv.attributes, \"\", @0x70000003\n.byte 'A'\n\
                     1: .4byte 3f - 1b; .asciz \"riscv\"\n2: .byte 1; .4byte 3f - 2b\n\
                     .byte 5; .asciz \"{arch}\"\n{tags}3:\n"
                );
            }
            let abi = if round.one_in(15) { "lp64" } else { "lp64d" };
            let flags = round.pick(&["", ",+c", ",+ztso"]);
            let options = format!("-triple=riscv64 -target-abi={abi} -mattr=+d{flags}");
            assemble(round, name, &source, &options)
        })?;
        compare(round, "riscv64", &files)
    });
}

#[test]
#[ignore = "needs llvm-mc 22 and 19, mold, and binutils for x86-64 and AArch64"]
fn notes_agree_with_gnu_ld() {
    const GENERIC: [u32; 2] = [0xb000_0000, 0xb000_8000];
    const X86: [u32; 5] = [
        0xc000_0002,
        0xc000_8001,
        0xc000_8002,
        0xc001_0001,
        0xc001_0002,
    ];
    play(|round| {
        let (machine, own) = round.pick(&[("x86_64", &X86[..]), ("aarch64", &[0xc000_0000])]);
        let files = inputs(round, |round, name| {
            let mut source = "nop\n".to_owned();
            for &tag in GENERIC.iter().chain(own) {
                if !round.one_in(4) {
                    let most = if tag == GENERIC[1] { 1 } else { 3 };
                    source += &note(tag, 64, &format!(".4byte {}", round.rng.u8(1..=most)));
                }
            }
            assemble(round, name, &source, &format!("-triple={machine}"))
        })?;
        compare(round, machine, &files)
    });
}

fn compare(round: &mut Round, machine: &str, files: &[String]) -> Outcome {
    let mut any_accepts = false;
    let programs = Program::all(round, &format!("{machine}-linux-gnu")).into_iter();
    for program in programs.filter(|program| program.linker != Linker::Lld) {
        let line = format!("{} -e 0 -o out {}", program.command, files.join(" "));
        let accepted = round.run_program(&line).ok;
        let request = ResolveAttributeSectionsRequest {
            toolchain: round.toolchain(),
            modules: files.iter().map(|name| module(name)).collect(),
            linker: program.linker.into(),
            linker_version: program.version,
        };
        let ours = round.ask(request, files)?;
        same("acceptance", ours.ok, accepted)?;
        if accepted && program.linker == Linker::Gnu {
            same_output(&ours, &round.elf("out"))?;
            any_accepts = true;
        } else if accepted {
            same("e_flags", ours.elf_flags, round.elf("out").flags)?;
        }
    }
    Ok(any_accepts)
}
