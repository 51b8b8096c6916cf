#[path = "abi/cases.rs"]
mod cases;
#[path = "abi/commands.rs"]
mod commands;
#[path = "abi/mutate.rs"]
mod mutate;

use std::collections::HashSet;
use std::process::{Command, Stdio};

use cases::CASES;
use mutate::mutate;
use subtarget_rules::abi::{Query, TargetAbi, compute};
use subtarget_rules::{Code, Refusal, Text, Toolchain, is_sound};

fn option<'a>(target: &'a str, key: &str) -> &'a str {
    let mut values = target
        .split(' ')
        .filter_map(|word| word.strip_prefix(key)?.strip_prefix('='));
    values.next().unwrap_or_default()
}

fn triple(target: &str) -> &str {
    target.split(' ').next().unwrap()
}

fn try_resolve(toolchain: Toolchain, target: &str) -> Result<TargetAbi, Refusal> {
    let query = Query {
        triple: triple(target),
        cpu: option(target, "cpu"),
        features: &[option(target, "features").to_owned()],
        arch: option(target, "arch"),
        abi: option(target, "abi"),
        ..Query::default()
    };
    compute(toolchain, &query)
}

fn resolve(target: &str) -> TargetAbi {
    try_resolve(Toolchain::Llvm22, target).unwrap()
}

fn render(text: &Text) -> String {
    text.render(&[""; 0])
}

#[test]
fn targets_resolve_as_recorded() {
    for &(toolchains, target, expected) in CASES {
        for &toolchain in toolchains {
            let got = try_resolve(toolchain, target).unwrap();
            let case = format!("{toolchain} {target}: {got:?}");
            let mut codes = Vec::new();
            for word in expected.split(' ').filter(|&word| word != "error") {
                if let Some(feature) = word.strip_prefix(['+', '-']) {
                    assert_eq!(
                        got.features.contains(&feature),
                        word.starts_with('+'),
                        "{word}, {case}"
                    );
                } else if let Some(&code) = Code::ALL.iter().find(|code| code.name() == word) {
                    codes.push(code);
                } else {
                    let facts = [&*got.abi, &got.arch, &format!("{:#x}", got.elf_flags)];
                    assert!(facts.contains(&word), "{word}, {case}");
                }
            }
            assert!(
                got.diagnostics.iter().map(|found| found.code).eq(codes),
                "{case}"
            );
            assert_eq!(
                is_sound(&got.diagnostics),
                !expected.starts_with("error"),
                "{case}"
            );
            assert_eq!(
                got.fingerprint.is_empty(),
                expected.starts_with("error"),
                "{case}"
            );
        }
    }
}

#[test]
#[ignore = "needs llvm 19 and 22"]
fn the_real_assembler_agrees_on_flags_and_isa_strings() {
    let is_for_assembler = |target: &str| {
        let has_flags = target.starts_with("riscv") || target.starts_with("amdgcn");
        has_flags && !target.contains("arch=") && !target.contains(':')
    };
    for &(toolchains, target, _) in CASES
        .iter()
        .filter(|case| is_for_assembler(case.1) && !case.1.contains("gc-"))
    {
        for &toolchain in toolchains {
            let ours = try_resolve(toolchain, target).unwrap();
            let real = Command::new(format!("llvm-mc-{}", toolchain.major()))
                .args([
                    "-filetype=obj",
                    "-riscv-add-build-attributes",
                    "-triple",
                    triple(target),
                ])
                .args([
                    "-mcpu",
                    option(target, "cpu"),
                    "-mattr",
                    option(target, "features"),
                ])
                .args(["-target-abi", option(target, "abi")])
                .env("LLVM_DISABLE_SYMBOLIZATION", "1")
                .stdin(Stdio::null())
                .output()
                .unwrap();
            assert_eq!(
                real.status.success(),
                is_sound(&ours.diagnostics),
                "{toolchain} {target}"
            );
            if real.status.success() {
                let at = if real.stdout[4] == 2 { 48 } else { 36 };
                assert_eq!(
                    real.stdout[at..at + 4],
                    ours.elf_flags.to_le_bytes(),
                    "{toolchain} {target}"
                );
                let object = String::from_utf8_lossy(&real.stdout);
                assert!(
                    object.contains(&format!("{}\0", ours.arch)),
                    "{toolchain} {target}"
                );
            }
        }
    }
}

#[test]
fn triples_are_normalised() {
    for (written, normal) in [
        ("x86_64-linux-gnu", "x86_64-unknown-linux-gnu"),
        ("amd64-freebsd14", "x86_64-unknown-freebsd14"),
        ("x86_64-pc-win32", "x86_64-pc-windows-msvc"),
        ("x86_64-w64-mingw32", "x86_64-w64-windows-gnu"),
        ("x86_64-gnu-linux", "x86_64-unknown-linux-gnu"),
        ("x86_64-pc-windows-msvc-elf", "x86_64-pc-windows-msvc-elf"),
        ("arm64-apple-macosx14.0.0", "aarch64-apple-macosx14.0.0"),
        ("aarch64-none-elf", "aarch64-unknown-none-elf"),
        ("aarch64-none-linux-gnu", "aarch64-none-linux-gnu"),
        ("aarch64-linux-android21", "aarch64-unknown-linux-android21"),
        ("riscv32-unknown-elf", "riscv32-unknown-unknown-elf"),
        ("riscv64", "riscv64-unknown-unknown"),
        ("amdgcn--amdhsa", "amdgcn-unknown-amdhsa"),
        ("r600--", "r600-unknown-unknown"),
    ] {
        assert_eq!(resolve(written).triple, normal);
    }
}

#[test]
fn fingerprints_are_equal_for_spellings_and_differ_otherwise() {
    let targets: &[&[&str]] = &[
        &[
            "riscv64-linux-gnu arch=rv64gc",
            "riscv64gc-unknown-linux-gnu",
            "riscv64-unknown-linux-gnu cpu=generic arch=rv64imafdc_zifencei abi=lp64d",
        ],
        &["riscv64-linux-gnu arch=rv64gc abi=lp64"],
        &["riscv64-linux-musl arch=rv64gc"],
        &[
            "x86_64 features=+avx2",
            "amd64-- cpu=generic features=avx,+AVX2",
        ],
        &["x86_64 features=+avx2,+no-such-feature"],
        &["x86_64 features=+avx2,-no-such-feature"],
        &["x86_64 features=+avx2,+crt-static"],
        &["x86_64 features=+avx2 abi=ms"],
        &["x86_64 features=+pclmul", "x86_64 features=+pclmulqdq"],
        &[
            "aarch64 cpu=cortex-a72+nocrypto",
            "aarch64 cpu=cortex-a72 features=-aes,-sha2",
        ],
        &[
            "armv7-none-eabi",
            "armv7a-none-eabi",
            "armv7l-none-eabi cpu=generic",
            "arm-none-eabi arch=armv7-a",
        ],
        &[
            "thumbv7em-none-eabi cpu=cortex-m4",
            "arm-none-eabi cpu=cortex-m4",
        ],
        &["thumbv7em-none-eabihf cpu=cortex-m4"],
        &["x86_64 cpu=haswell", "x86_64 cpu=core-avx2"],
        &["aarch64 cpu=apple-a7", "arm64 cpu=cyclone"],
        &["aarch64 cpu=cortex-a76"],
        &["aarch64 cpu=cortex-a76ae"],
        &["amdgcn--amdhsa cpu=fiji", "amdgcn--amdhsa cpu=gfx803"],
        &[
            "amdgcn--amdhsa cpu=gfx90a:xnack-",
            "amdgcn--amdhsa cpu=gfx90a features=-xnack",
        ],
        &["amdgcn--amdhsa cpu=gfx90a"],
    ];
    let mut seen = HashSet::new();
    for (toolchain, spellings) in Toolchain::ALL
        .iter()
        .flat_map(|&one| targets.iter().map(move |all| (one, all)))
    {
        // LLVM 18 lists AArch64's aliases as processors of their own.
        if toolchain.to_string() == "llvm-18" && spellings.contains(&"arm64 cpu=cyclone") {
            continue;
        }
        let prints = spellings
            .iter()
            .map(|target| try_resolve(toolchain, target).unwrap().fingerprint);
        let prints: HashSet<_> = prints.collect();
        assert_eq!(prints.len(), 1, "{toolchain} {spellings:?}");
        assert!(
            prints.into_iter().all(|print| seen.insert(print)),
            "{toolchain} {spellings:?}"
        );
    }
}

/// Build systems keep fingerprints in their own caches.
#[test]
fn fingerprints_do_not_drift() {
    assert_eq!(
        resolve("riscv64-linux-gnu arch=rv64gc").fingerprint,
        "a187d93a14e09d43eaa6fcfe587418e2b62d5079bf3d3e3f1da76f3da229c18f"
    );
}

#[test]
fn spaces_around_commas_change_nothing() {
    let query = Query {
        triple: "x86_64",
        features: &[" +avx2 , -fma,".into(), "\t+bmi ".into()],
        ..Query::default()
    };
    assert_eq!(
        compute(Toolchain::Llvm22, &query).unwrap(),
        resolve("x86_64 features=+avx2,-fma,+bmi")
    );
}

#[test]
fn near_misses_get_a_suggestion() {
    for (target, meant) in [
        ("x86_64 cpu=Haswell", "haswell"),
        ("x86_64 features=+avx512fl6", "avx512f"),
        ("aarch64 cpu=neovers-n1", "neoverse-n1"),
        ("riscv64 features=+zicfilp", "experimental-zicfilp"),
        ("riscv64 arch=rv64gc_zicnod", "zicond"),
        ("riscv64 arch=rva22u46", "rva22u64"),
        ("amdgcn--amdhsa cpu=gfx90a:xnak+", "xnack"),
    ] {
        let message = render(&resolve(target).diagnostics[0].message);
        assert!(
            message.ends_with(&format!("did you mean '{meant}'?")),
            "{message}"
        );
    }
    assert!(!render(&resolve("x86_64 cpu=warp-drive").diagnostics[0].message).contains("mean"));
}

#[test]
fn huge_requests_get_short_answers() {
    let (long, many) = ("é".repeat(50_000), "+nothing,".repeat(10_000));
    for key in ["cpu", "features", "arch", "abi"] {
        for value in [&long, &many] {
            let diagnostics = resolve(&format!("riscv64 {key}={value}")).diagnostics;
            assert!((1..10).contains(&diagnostics.len()), "{key}");
            assert!(
                diagnostics
                    .iter()
                    .all(|found| render(&found.message).len() < 250),
                "{key}"
            );
        }
    }
}

#[test]
fn targets_without_rules_are_refused() {
    for (triple, reason) in [
        ("", "the target triple is missing"),
        ("mips-linux-gnu", "mips is not a supported target"),
        ("wasm32-wasi", "wasm32 is not a supported target"),
        ("x32", "x32 is not a supported target"),
    ] {
        let refusal = render(&try_resolve(Toolchain::Llvm22, triple).unwrap_err().message);
        assert!(refusal.starts_with(reason), "{refusal}");
    }
}

#[test]
fn damaged_strings_are_refused_or_resolve_to_a_fixed_point() {
    let triples = [
        "x86_64-pc-windows-msvc",
        "aarch64-none-elf",
        "amdgcn--amdhsa",
        "riscv64-linux-gnu",
    ];
    let isas = [
        "rv64gc_zba1p0_zve32x",
        "rv64i2p1m2_zicfilp1p0",
        "rva22u64_v",
        "rv64e_zca",
    ];
    let ids = ["gfx90a:sramecc+:xnack-", "gfx900:xnack+", "fiji"];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = [0; 3];
    for round in 0..3000 {
        let toolchain = rng.choice(Toolchain::ALL).unwrap();
        let ask = |triple, arch, cpu| {
            let query = Query {
                triple,
                arch,
                cpu,
                ..Query::default()
            };
            compute(toolchain, &query)
                .ok()
                .filter(|answer| is_sound(&answer.diagnostics))
        };
        let text = mutate(&mut rng, [&triples[..], &isas, &ids][round % 3]);
        let answer = match round % 3 {
            0 => ask(&text, "", ""),
            1 => ask("riscv64", &text, ""),
            _ => ask("amdgcn--amdhsa", "", &text),
        };
        let Some(answer) = &answer else { continue };
        accepted[round % 3] += 1;
        let again = ask(&answer.triple, &answer.arch, &answer.cpu).expect(&text);
        assert_eq!(
            (&again.triple, &again.arch, &again.cpu),
            (&answer.triple, &answer.arch, &answer.cpu),
            "{text:?}"
        );
    }
    assert!(
        accepted.iter().all(|count| (100..950).contains(count)),
        "{accepted:?}"
    );
}
