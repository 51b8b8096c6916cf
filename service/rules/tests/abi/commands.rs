//! Targets as compilers' commands and Rust spell them.

use std::collections::HashSet;

use subtarget_rules::abi::{Query, TargetAbi, compute, target_options};
use subtarget_rules::{Code, Refusal, Toolchain};

const HOST: &str = "x86_64-linux-gnu";

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

/// A `|` parts the command from its expansion.
fn try_resolve(line: &str) -> Result<TargetAbi, Refusal> {
    let (command, expansion) = line.split_once('|').unwrap_or((line, ""));
    let is_native = ["gcc ", "clang ", "rustc "]
        .iter()
        .any(|name| line.starts_with(name));
    let query = Query {
        triple: if is_native { HOST } else { "" },
        command: &words(command),
        expansion: &words(expansion),
        ..Query::default()
    };
    compute(Toolchain::Llvm22, &query)
}

#[test]
fn commands_resolve_with_the_drivers_defaults() {
    #[rustfmt::skip]
    let cases = [
        ("gcc -march=haswell -mno-avx2", "sysv +avx -avx2"),
        ("gcc -march=skylake-avx512 -mno-fma", "+avx512f -fma"),
        ("clang -march=skylake-avx512 -mno-fma", "-avx512f -fma"),
        ("gcc -msse4.2", "+popcnt +crc32"),
        ("gcc -m32", "+32bit-mode +cmov -sse2"),
        ("clang -mx32 -Xclang -target-feature -Xclang +adx", "x32 +adx"),
        ("gcc -o -mavx -D -mavx2", "-avx"),
        ("aarch64-linux-gnu-gcc-12 -mcpu=cortex-a72", "aapcs +crc -aes"),
        ("clang -target aarch64 -mcpu=cortex-a72", "+aes"),
        ("clang --target=aarch64 -march=armv8.4-a+crypto+nosm4", "+sha3 -sm4"),
        ("aarch64-linux-gnu-gcc -mgeneral-regs-only", "-neon -fp-armv8"),
        ("arm-none-eabi-gcc", "aapcs +v4t -v5t +soft-float -thumb-mode"),
        ("arm-none-eabi-gcc -mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-sp-d16", "aapcs-vfp +fp-armv8d16sp -fp64 +thumb-mode"),
        ("arm-linux-gnueabihf-gcc", "aapcs-vfp +vfp3d16 -neon +thumb-mode"),
        ("riscv64-linux-gnu-gcc", "lp64d +d +c +relax"),
        ("riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32", "ilp32 +32bit -f"),
        ("rustc --target riscv32imac-unknown-none-elf", "ilp32 +a -f"),
        ("rustc --target=thumbv7em-none-eabihf", "aapcs-vfp +vfp4d16sp +dsp"),
        ("rustc --target aarch64-unknown-none-softfloat", "-neon -fp-armv8"),
        ("rustc -C target-cpu=nehalem -Ctarget_feature=+bmi1,-cmpxchg16b", "+bmi +sse4.2 -cx16"),
        ("gcc -march=tremont | -march=tremont --feature-states=+waitpkg,-aes,+red-zone", "+waitpkg -aes"),
        ("clang -march=tigerlake", "+kl +shstk"),
        ("gcc -march=tigerlake", "-shstk"),
        ("clang --target=x86_64-linux-android24", "+sse4.2 -avx"),
        ("clang --target=arm64-apple-macos14", "darwinpcs +lse +sha3"),
        ("aarch64-linux-gnu-gcc -mcpu=cortex-a76.cortex-a55+crypto", "+dotprod +aes"),
        ("aarch64-linux-gnu-gcc -mcpu=zeus", "+sve"),
        ("arm-none-eabi-gcc -march=armv7", "+v7 +thumb-mode -aclass -dsp"),
        ("riscv64-unknown-elf-gcc -mcpu=sifive-e31 -mabi=ilp32", "ilp32 +32bit"),
        ("gcc -march=native | -march=znver2 -mno-sha", "+avx2 -sha"),
        ("clang -march=native | -cc1 -triple x86_64 -target-cpu znver2 -target-feature -sha", "+avx2 -sha"),
        ("rustc -Ctarget-cpu=native | -Ctarget-cpu=znver2 -Ctarget-feature=-sha", "+avx2 -sha"),
    ];
    for (command, expected) in cases {
        let target = try_resolve(command).unwrap();
        assert_eq!(target.diagnostics, [], "{command}");
        for word in expected.split(' ') {
            match word.strip_prefix(['+', '-']) {
                Some(name) => assert_eq!(
                    target.features.contains(&name),
                    word.starts_with('+'),
                    "{word}: {command}"
                ),
                None => assert_eq!(target.abi, word, "{command}"),
            }
        }
    }
}

#[test]
fn commands_share_a_fingerprint_just_where_they_share_a_target() {
    #[rustfmt::skip]
    let targets: &[&[&str]] = &[
        &["gcc -c", "gcc -O2 -g -march=x86-64 -mtune=generic -m64 -mabi=sysv a.c", "gcc -c | -mtune=generic -march=x86-64"],
        &["gcc -march=haswell", "clang -march=core-avx2 -mtune=haswell -mavx2"],
        &["gcc -march=haswell -mtune=znver2"],
        &["gcc -mavx512f"],
        &["gcc -mavx512f -mfma"],
        &["gcc -march=skylake"],
        &["gcc -march=skylake -mno-sgx"],
        &["gcc -march=k8-sse3"],
        &["gcc -march=k8-sse3 -mcx16"],
        &["aarch64-linux-gnu-gcc -mcpu=a64fx"],
        &["aarch64-linux-gnu-gcc -mcpu=a64fx+crypto"],
        &["aarch64-linux-gnu-gcc -mcpu=cortex-a72", "aarch64-linux-gnu-gcc -mcpu=cortex-a72+crc"],
        &["aarch64-linux-gnu-gcc -mcpu=cortex-a72.cortex-a53"],
        &["gcc -mabi=ms"],
        &["gcc -mnovel"],
        &["gcc -mno-novel"],
        &["gcc -fshort-wchar", "gcc -fno-short-wchar -fshort-wchar"],
        &["gcc -Wa,-march=generic32", "gcc -Xassembler -march=generic32"],
        &["clang -mllvm -x86-pad-for-align"],
        &["arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard", "arm-none-eabi-gcc -mthumb -mcpu=cortex-m4 -mhard-float -mfpu=fpv4-sp-d16"],
        &["arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=softfp"],
        &["arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=softfp -fno-short-enums"],
        &["aarch64-linux-gnu-gcc -march=armv8.2-a+sve"],
        &["aarch64-linux-gnu-gcc -march=armv8.2-a+sve+novel"],
        &["aarch64-linux-gnu-gcc -march=armv8.2-a+sve -msve-vector-bits=256"],
        &["rustc --target x86_64-unknown-linux-musl", "rustc --target x86_64-unknown-linux-musl -Ctarget-feature=+crt-static"],
        &["rustc --target x86_64-unknown-linux-musl -Ctarget-feature=-crt-static"],
        &["rustc --target riscv32imac-unknown-none-elf"],
        &["rustc --target riscv32imac-esp-espidf"],
    ];
    let mut seen = HashSet::new();
    for spellings in targets {
        let prints: HashSet<_> = spellings
            .iter()
            .map(|line| try_resolve(line).unwrap().fingerprint)
            .collect();
        assert_eq!(prints.len(), 1, "{spellings:?}");
        assert!(
            prints
                .into_iter()
                .all(|print| !print.is_empty() && seen.insert(print)),
            "{spellings:?}"
        );
    }
}

#[test]
fn what_only_the_worker_knows_gets_no_fingerprint() {
    for command in [
        "gcc -march=native",
        "gcc -mtune=native",
        "aarch64-linux-gnu-gcc -march=native+sve",
        "rustc -Ctarget-cpu=native",
    ] {
        let target = try_resolve(command).unwrap();
        assert_eq!(
            (target.diagnostics[0].code, &*target.fingerprint),
            (Code::NativeCpu, ""),
            "{command}"
        );
    }
    for command in ["gcc @flags", "rustc --target x86_64-board.json", "cc -O2"] {
        assert!(try_resolve(command).is_err(), "{command}");
    }
}

#[test]
fn dropping_other_arguments_changes_no_answer() {
    let pool = words(
        "-march=haswell -mno-avx -m32 -o -D a.c -Xclang -target-feature +adx -mllvm -Wa,-mx -Xassembler \
                      -fshort-enums -O2 -target aarch64 --target=armv7m -mcpu=cortex-m3+ -mfpu= -mabi=ms + é",
    );
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let arguments =
            Vec::from_iter((0..rng.usize(..6)).map(|_| pool[rng.usize(..pool.len())].clone()));
        let [all, kept] = [target_options(&arguments), arguments]
            .map(|words| try_resolve(&format!("clang {}", words.join(" "))));
        assert_eq!(all, kept);
    }
}
