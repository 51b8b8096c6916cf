//! Code that one release builds for a processor, judged by another against that processor.

use subtarget_proto::v1::MergeTargetFeaturesRequest;
use subtarget_rules::Toolchain;

use crate::round::{module, play, same};
use crate::vocabulary::BackEnd;

const TARGETS: [(&str, &str); 6] = [
    ("x86_64", "-march"),
    ("i386", "-march"),
    ("aarch64", "-mcpu"),
    ("arm-none-eabi", "-mfloat-abi=softfp -mcpu"),
    ("riscv64", "-mabi=lp64 -mcpu"),
    ("riscv32", "-mabi=ilp32 -mcpu"),
];

#[test]
#[ignore = "needs clang and llvm-mc 22 and 19"]
fn code_never_exceeds_its_own_target() {
    play(|round| {
        let (triple, option) = round.pick(&TARGETS);
        let mut cpus = BackEnd::of(round, triple).cpus;
        // These name no processor, and get the triple's features.
        cpus.retain(|cpu| !cpu.starts_with("generic") && cpu != "iwmmxt");
        round.write("f.c", "int f(int x) { return x + 1; }");
        // clang refuses processors of another width, and names that only the back end has.
        let built = (0..20).find_map(|_| {
            let cpu = round.pick(&cpus);
            let line = format!("clang --target={triple} {option}={cpu} -flto -c f.c");
            round.run(&line).ok.then_some(cpu)
        });
        let Some(baseline) = built else {
            return Ok(false);
        };
        for toolchain in Toolchain::ALL {
            let request = MergeTargetFeaturesRequest {
                toolchain: toolchain.to_string(),
                modules: vec![module("f.o")],
                baseline: baseline.clone(),
                ..Default::default()
            };
            let mut found = round.ask(request, &["f.o".to_owned()])?.diagnostics;
            found.retain(|it| it.code.contains("baseline"));
            same("findings", found, Vec::new())?;
        }
        Ok(true)
    });
}
