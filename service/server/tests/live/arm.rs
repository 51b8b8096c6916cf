//! 32-bit Arm against its compilers, llvm-mc and both linkers.

use subtarget_proto::v1::{Linker, MergeTargetFeaturesRequest, ResolveAttributeSectionsRequest};

use crate::flags::random_arm_flags;
use crate::round::{Outcome, Round, module, play, same};
use crate::sections::{assemble, inputs, same_output};

/// Numeric tags, each with values to draw from.
#[rustfmt::skip]
const TAGS: [(u8, &[u8]); 27] = [
    (7, b"\0AAAARMS"), (8, &[0, 1]), (9, &[1, 2, 3]), (10, &[0, 2, 3, 4, 5, 6, 7, 8]), (12, &[1, 2, 3]),
    (13, &[0, 1, 2]), (14, &[0, 0, 0, 1, 3]), (15, &[0, 1, 3]), (16, &[0, 1]), (17, &[0, 1, 2]),
    (18, &[0, 2, 4]), (20, &[0, 1, 2]), (23, &[0, 3, 3]), (24, &[0, 1, 2, 4]), (25, &[0, 1]),
    (26, &[1, 2, 3]), (28, &[0, 1, 1, 3]), (30, &[1, 2, 6]), (34, &[0, 1]), (36, &[1]), (38, &[1, 1, 2]),
    (42, &[1]), (44, &[0, 1, 2]), (46, &[0, 1]), (48, &[1, 2]), (68, &[1, 2, 3]), (74, &[1]),
];

#[test]
#[ignore = "needs llvm-mc and ld.lld 22 and 19, and arm-none-eabi-ld"]
fn random_attributes_merge_as_in_both_linkers() {
    play(|round| {
        let usual = round.pick(&[4, 10, 13, 14, 17]);
        let files = inputs(round, |round, name| {
            let architecture = if round.one_in(2) {
                usual
            } else {
                round.pick(&[2, 3, 6, 7, 8, 9, 10, 11, 12, 15, 16, 21, 22])
            };
            let mut source = format!(".eabi_attribute 6, {architecture}\n");
            if round.one_in(2) {
                source += &format!(".eabi_attribute 5, \"{name}\"\n");
            }
            if round.one_in(2) {
                source += ".eabi_attribute 67, \"2.09\"\n";
            }
            for (tag, values) in round.pick_some(&TAGS, 10) {
                source += &format!(".eabi_attribute {tag}, {}\n", round.pick(values));
            }
            assemble(
                round,
                name,
                &(source + ".word 0\n"),
                "-triple=arm-none-eabi",
            )
        })?;
        compare_links(round, &files)
    });
}

#[test]
#[ignore = "needs clang and ld.lld 22 and 19, and arm-none-eabi-gcc"]
fn compiled_objects_merge_and_run_on_their_own_target() {
    play(|round| {
        let usual = random_arm_flags(round);
        let mut files = Vec::new();
        for (name, compiler) in [
            ("gcc.o", "arm-none-eabi-gcc".to_owned()),
            (
                "clang.o",
                format!("clang-{} --target=arm-none-eabi", round.release),
            ),
        ] {
            let flags = if round.one_in(3) {
                random_arm_flags(round)
            } else {
                usual.clone()
            };
            round.write(
                "f.c",
                "__attribute__((used)) static int f(int x) { return x + 1; }",
            );
            if !round
                .run_program(&format!(
                    "{compiler} {flags} -fno-unwind-tables -c f.c -o {name}"
                ))
                .ok
            {
                continue;
            }
            let mut judged = vec![name.to_owned()];
            if name == "clang.o" {
                round
                    .run_program(&format!("{compiler} {flags} -flto -c f.c -o f.bc"))
                    .prepared()?;
                judged.push("f.bc".to_owned());
            }
            let baseline = match flags.split(['=', ' ']).nth(1).unwrap_or_default() {
                // Its unit is an option, which only gcc takes for granted.
                "arm926ej-s" if name == "gcc.o" => "arm926ej-s+fp",
                target => target,
            };
            let request = MergeTargetFeaturesRequest {
                modules: judged.iter().map(|name| module(name)).collect(),
                baseline: baseline.to_owned(),
                ..Default::default()
            };
            let found = round.ask(request, &judged)?.diagnostics.into_iter();
            same(
                "findings against its own target",
                found.map(|it| it.message).collect(),
                Vec::<String>::new(),
            )?;
            files.push(name.to_owned());
        }
        if files.is_empty() {
            Ok(false)
        } else {
            compare_links(round, &files)
        }
    });
}

fn compare_links(round: &mut Round, files: &[String]) -> Outcome {
    let mut accepted = false;
    for linker in [Linker::Gnu, Linker::Lld] {
        let theirs = match linker {
            Linker::Gnu => {
                round.run_program(&format!("arm-none-eabi-ld -e 0 -o out {}", files.join(" ")))
            }
            _ => round.link(&files.join(" ")),
        };
        let request = ResolveAttributeSectionsRequest {
            toolchain: round.toolchain(),
            modules: files.iter().map(|name| module(name)).collect(),
            linker: linker.into(),
            ..Default::default()
        };
        let ours = round.ask(request, files)?;
        same("acceptance", ours.ok, theirs.ok)?;
        if theirs.ok {
            same_output(&ours, &round.elf("out"))?;
        }
        accepted |= theirs.ok;
    }
    Ok(accepted)
}
