//! Compiler commands against the macros that gcc, clang and rustc predefine for them.

use std::collections::BTreeSet;
use std::ffi::OsString;

use subtarget_link::CompileCommand;
use subtarget_proto::v1::{Compiler, ComputeTargetAbiRequest};

use crate::round::{Outcome, Round, play, same};

/// Features, each with the start of the definition that shows it.
type Signs = [(&'static str, &'static str)];

#[rustfmt::skip]
const X86: &Signs = &[
    ("adx", "__ADX__"), ("aes", "__AES__"), ("avx", "__AVX__"), ("avx2", "__AVX2__"),
    ("avx512bw", "__AVX512BW__"), ("avx512f", "__AVX512F__"), ("avx512vl", "__AVX512VL__"),
    ("bmi", "__BMI__"), ("bmi2", "__BMI2__"), ("f16c", "__F16C__"), ("fma", "__FMA__"),
    ("gfni", "__GFNI__"), ("lzcnt", "__LZCNT__"), ("movbe", "__MOVBE__"), ("pclmul", "__PCLMUL__"),
    ("popcnt", "__POPCNT__"), ("rdrnd", "__RDRND__"), ("sha", "__SHA__"), ("sse2", "__SSE2__"),
    ("sse4.1", "__SSE4_1__"), ("sse4.2", "__SSE4_2__"), ("ssse3", "__SSSE3__"), ("vaes", "__VAES__"),
    ("64bit-mode", "__x86_64__"),
];
#[rustfmt::skip]
const AARCH64: &Signs = &[
    ("aes", "__ARM_FEATURE_AES"), ("crc", "__ARM_FEATURE_CRC32"), ("dotprod", "__ARM_FEATURE_DOTPROD"),
    ("fp-armv8", "__ARM_FP "), ("fullfp16", "__ARM_FEATURE_FP16_SCALAR"), ("lse", "__ARM_FEATURE_ATOMICS"),
    ("i8mm", "__ARM_FEATURE_MATMUL_INT8"), ("neon", "__ARM_NEON "), ("sha3", "__ARM_FEATURE_SHA3"),
    ("sve", "__ARM_FEATURE_SVE "), ("sve2", "__ARM_FEATURE_SVE2 "),
];
#[rustfmt::skip]
const ARM: &Signs = &[
    ("aes", "__ARM_FEATURE_AES"), ("crc", "__ARM_FEATURE_CRC32"), ("mclass", "__ARM_ARCH_PROFILE 77"),
    ("mve", "__ARM_FEATURE_MVE"), ("neon", "__ARM_NEON "), ("thumb-mode", "__thumb__"),
    ("vfp2sp", "__ARM_FP "), ("vfp4d16sp", "__ARM_FEATURE_FMA"), ("aapcs-vfp", "__ARM_PCS_VFP"),
    ("fp64", "__ARM_FP 1"),
];
#[rustfmt::skip]
const RISCV: &Signs = &[
    ("a", "__riscv_a "), ("c", "__riscv_c "), ("d", "__riscv_d "), ("f", "__riscv_f "), ("m", "__riscv_m "),
    ("zbb", "__riscv_zbb "), ("64bit", "__riscv_xlen 64"),
];

fn pick(round: &mut Round, words: &str) -> String {
    round
        .pick(&Vec::from_iter(words.split_whitespace()))
        .to_owned()
}

/// Up to `most` of the words, each after `prefix`.
fn pick_some(round: &mut Round, prefix: &str, words: &str, most: usize) -> String {
    let picked = round.pick_some(&Vec::from_iter(words.split_whitespace()), most);
    picked.iter().flat_map(|word| [prefix, word]).collect()
}

#[test]
#[ignore = "needs gcc, and clang 22 and 19"]
fn x86_flags_agree_with_the_drivers() {
    play(|round| {
        let cpus = "x86-64 x86-64-v2 x86-64-v3 x86-64-v4 nehalem sandybridge haswell core-avx2 \
                    skylake-avx512 icelake-server alderlake goldmont btver2 znver1 znver3 native";
        let mut flags = format!("-march={}", pick(round, cpus));
        flags += &pick_some(round, " ", "-m32 -O2 -mtune=znver2", 2);
        for (name, _) in round.pick_some(&X86[..X86.len() - 1], 3) {
            flags += &format!(" -m{}{name}", round.pick(&["", "no-"]));
        }
        compare_both(round, "x86_64-linux-gnu", "gcc", &flags, X86)
    });
}

#[test]
#[ignore = "needs gcc for AArch64, and clang 22 and 19"]
fn aarch64_flags_agree_with_the_drivers() {
    play(|round| {
        let bases = "-march=armv8-a -march=armv8.1-a -march=armv8.2-a -march=armv8.6-a -mcpu=cortex-a53 \
                     -mcpu=cortex-a55 -mcpu=cortex-a72 -mcpu=cortex-a76 -mcpu=neoverse-n1 -mcpu=neoverse-v1";
        let modifiers = "crypto nocrypto crc sve sve2 nosve fp16 dotprod lse sha3 i8mm";
        let flags = pick(round, bases) + &pick_some(round, "+", modifiers, 2);
        compare_both(
            round,
            "aarch64-linux-gnu",
            "aarch64-linux-gnu-gcc",
            &flags,
            AARCH64,
        )
    });
}

#[test]
#[ignore = "needs arm-none-eabi-gcc, and clang 22 and 19"]
fn arm_flags_agree_with_the_drivers() {
    play(|round| {
        let mut flags = random_arm_flags(round);
        // For these processors gcc takes a later unit, but predefines only part of it.
        let is_too_old = ["-m0", "-m23", "=arm926", "=arm1176"]
            .iter()
            .any(|it| flags.contains(it));
        // After `+fp`, clang predefines the unit of -mfpu but turns its registers off.
        if round.one_in(3) && !is_too_old && !flags.contains("+fp") {
            flags += &format!(" -mfpu={}", pick(round, "vfpv3-d16 fpv4-sp-d16 fpv5-d16"));
        }
        compare_both(round, "arm-none-eabi", "arm-none-eabi-gcc", &flags, ARM)
    });
}

pub(crate) fn random_arm_flags(round: &mut Round) -> String {
    let targets = "-mcpu=arm926ej-s -mcpu=arm1176jzf-s -mcpu=cortex-a7 -mcpu=cortex-a9 -mcpu=cortex-a53 \
                   -mcpu=cortex-r5 -mcpu=cortex-m0 -mcpu=cortex-m3 -mcpu=cortex-m4 -mcpu=cortex-m4+nofp \
                   -mcpu=cortex-m7 -mcpu=cortex-m7+nofp.dp -mcpu=cortex-m23 -mcpu=cortex-m33 -mcpu=cortex-m55 \
                   -march=armv7-a -march=armv7-m -march=armv7e-m+fp -march=armv8-a+crc -march=armv8.1-m.main+mve";
    let (target, float_abi) = (pick(round, targets), pick(round, "soft softfp softfp hard"));
    let state = if target.contains("-a") {
        pick(round, "-marm -mthumb")
    } else {
        String::new()
    };
    format!("{target} -mfloat-abi={float_abi} {state}")
}

#[test]
#[ignore = "needs gcc for RISC-V, and clang 22 and 19"]
fn riscv_flags_agree_with_the_drivers() {
    play(|round| {
        let flags = round.pick(&[
            "",
            "-mabi=lp64",
            "-march=rv64gc_zbb",
            "-march=rv64imac -mabi=lp64",
            "-march=rv32imf -mabi=ilp32f",
            "-mcpu=sifive-u74 -mno-relax",
        ]);
        compare_both(
            round,
            "riscv64-linux-gnu",
            "riscv64-linux-gnu-gcc",
            flags,
            RISCV,
        )
    });
}

fn compare_both(round: &mut Round, triple: &str, gcc: &str, flags: &str, signs: &Signs) -> Outcome {
    let clang = format!("clang-{} --target={triple}", round.release);
    let by_gcc = compare(round, triple, &format!("{gcc} {flags}"), signs)?;
    Ok(compare(round, triple, &format!("{clang} {flags}"), signs)? || by_gcc)
}

/// Debian's clang has another default than LLVM's own for the unit of an Arm architecture.
/// Without SSE2, gcc still predefines features that need it.
fn has_usual_defaults(command: &str) -> bool {
    let has = |words: &[&str]| words.iter().all(|word| command.contains(word));
    !(has(&["--target=arm", "-march="]) && !has(&["-mfpu="]) || has(&["gcc", "-mno-sse2"]))
}

/// Asks with what the compiler says of the command, as the command line does, and then without.
fn compare(round: &mut Round, triple: &str, command: &str, signs: &Signs) -> Outcome {
    let macros = round.run_program(&format!("{command} -dM -E -x c /dev/null"));
    if !macros.ok {
        return Ok(false);
    }
    // The two drivers write these numbers in different ways.
    let macros = macros.stdout.replace("PROFILE 'M'", "PROFILE 77");
    let macros = macros
        .replace("__ARM_FP 0xe", "__ARM_FP 14")
        .replace("__ARM_FP 0xc", "__ARM_FP 12");
    // Here Debian's clang generates SSE2 and does not predefine it.
    let hides_sse2 = ["clang", "-march=x86-64 ", "-m32"]
        .iter()
        .all(|word| command.contains(word));
    let mut signs = signs.to_vec();
    signs.retain(|sign| !(hides_sse2 && sign.0 == "sse2"));
    let shown = signs
        .iter()
        .filter(|(_, sign)| macros.contains(&format!("#define {sign}")));
    let theirs = BTreeSet::from_iter(shown.map(|sign| sign.0));

    let words = Vec::from_iter(command.split_whitespace().map(OsString::from));
    let described = CompileCommand::new(&words).unwrap();
    let expanded = described.as_expanded().compiler;
    same(
        "whether there is an expansion",
        !expanded.expansion.is_empty(),
        true,
    )?;
    let is_plain = !command.contains("native") && has_usual_defaults(command);
    let written = is_plain.then(|| described.as_written(triple).compiler);
    for Compiler {
        triple,
        command,
        expansion,
    } in [expanded].into_iter().chain(written)
    {
        let request = ComputeTargetAbiRequest {
            toolchain: round.toolchain(),
            triple,
            command,
            expansion,
            ..Default::default()
        };
        let answer = round.ask(request, &[])?;
        let has = |name: &&str| answer.abi == *name || answer.features.iter().any(|it| it == name);
        let ours = BTreeSet::from_iter(signs.iter().map(|sign| sign.0).filter(has));
        same("what only one side has", &ours - &theirs, &theirs - &ours)?;
    }
    Ok(true)
}

#[test]
#[ignore = "needs rustc"]
fn rust_targets_agree_with_rustc() {
    play(|round| {
        let (target, names) = round.pick(&[
            (
                "x86_64-unknown-linux-gnu",
                "avx2 bmi1 cmpxchg16b pclmulqdq rdrand sse4.2",
            ),
            ("x86_64-pc-windows-msvc", "avx cmpxchg16b sse3"),
            ("i586-unknown-linux-gnu", "sse2 ssse3"),
            ("aarch64-unknown-fuchsia", "aes crc dpb fcma fhm fp16 rcpc2"),
            // To the back end `sve` brings `fp16`, which rustc does not show.
            ("aarch64-unknown-linux-gnu", "crc lse sve sve2"),
            ("riscv32imc-unknown-none-elf", "a c m zba"),
        ]);
        let list = pick_some(round, ",+", names, 2);
        let command = |list: &str| format!("rustc --target {target} -Ctarget-feature={list}");
        let printed = round
            .run_program(&format!("{} --print=cfg", command(&list)))
            .stdout;
        let mut fingerprint = |list: &str| {
            let request = ComputeTargetAbiRequest {
                command: command(list).split(' ').map(str::to_owned).collect(),
                ..Default::default()
            };
            round.ask(request, &[]).map(|answer| answer.fingerprint)
        };
        let plain = fingerprint(&list)?;
        // A feature is on just where adding it changes nothing.
        for name in names.split(' ') {
            let theirs = printed.contains(&format!("target_feature=\"{name}\""));
            same(
                name,
                fingerprint(&format!("{list},+{name}"))? == plain,
                theirs,
            )?;
        }
        Ok(true)
    });
}
