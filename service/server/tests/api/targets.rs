//! Baselines, calls and flags, on IR text.

use subtarget_proto::v1::diagnostic::Severity;
use subtarget_proto::v1::module::Source;
use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{CheckLinkRequest, Compiler, Diagnostic, LinkInput, Module, Unfollowed};
use subtarget_server::answer_locally;

const X86: &str = "x86_64-unknown-linux-gnu";
const AARCH64: &str = "aarch64-unknown-linux-gnu";

fn ir(triple: &str, body: &str) -> String {
    format!("target triple = \"{triple}\"\n{body}\n")
}

fn main_with(triple: &str, attributes: &str) -> String {
    ir(
        triple,
        &format!("define void @main() {attributes} {{ ret void }}"),
    )
}

fn request(baseline: &str, modules: &[String]) -> CheckLinkRequest {
    let inputs = modules
        .iter()
        .zip(["a", "b"])
        .map(|(text, name)| LinkInput {
            module: Some(Module {
                name: name.to_owned(),
                source: Some(Source::Text(text.clone())),
            }),
            ..Default::default()
        });
    CheckLinkRequest {
        inputs: inputs.collect(),
        baseline: baseline.to_owned(),
        ..Default::default()
    }
}

/// The errors and warnings.
fn findings(request: CheckLinkRequest) -> Vec<Diagnostic> {
    let mut found = answer_locally(request, &[]).unwrap().diagnostics;
    found.retain(|it| it.severity() != Severity::Note);
    found
}

/// `expected` is a part of the one finding's message or help, or empty for no finding.
#[track_caller]
fn check(request: CheckLinkRequest, expected: &str) {
    let found = findings(request.clone());
    let is_met = match &found[..] {
        [] => expected.is_empty(),
        [only] => {
            !expected.is_empty() && format!("{} {}", only.message, only.help).contains(expected)
        }
        _ => false,
    };
    assert!(is_met, "{request:?}: {found:?}");
}

#[test]
fn a_baseline_stops_only_what_would_fail() {
    #[rustfmt::skip]
    let cases = [
        (X86, "haswell", "+invpcid,+prfchw", "znver2", ""),
        (X86, "x86-64-v2", "+aes", "x86-64-v2", "raise the baseline to x86-64-v2+aes"),
        (X86, "x86-64-v2", "+aes", "x86-64-v2+aes", ""),
        (X86, "x86-64-v2", "+pclmul", "x86-64-v2+pclmulqdq", ""),
        (X86, "x86-64", "", "x86_64-unknown-linux-gnu", ""),
        (X86, "nehalem", "", "x86_64-unknown-linux-gnu", "with --target x86_64-unknown-linux-gnu"),
        ("riscv32", "generic-rv32", "+m,+c", "riscv32imc-unknown-none-elf", ""),
        ("riscv32", "generic-rv32", "+a", "riscv32imc-unknown-none-elf", "needs a"),
        ("thumbv7em-none-eabihf", "cortex-m4", "", "thumbv7em-none-eabihf", ""),
        (AARCH64, "cortex-a53", "", "cortex-a72.cortex-a53", ""),
        (AARCH64, "generic", "+sve-b16b16", "apple-m5+sve-b16b16", ""),
        (X86, "x86-64", "", "cortex-a72", "a is for x86-64, but the baseline cortex-a72 is for AArch64"),
        (X86, "x86-64", "", "i686", "is for i386"),
        ("i686-linux-gnu", "prescott", "", "pentium4", "needs sse3"),
        ("i686-linux-gnu", "nocona", "", "prescott+cx16", ""),
        (AARCH64, "neoverse-n1", "", "ampere1", ""),
        (AARCH64, "cortex-a72", "", "cortex-a72+nocrypto", "needs aes and sha2"),
        (AARCH64, "generic", "+fullfp16", "armv8.2-a", "to armv8.2-a+fp16"),
        ("riscv32", "generic-rv32", "+m,+zicsr", "rv32im", "to rv32im_zicsr"),
        ("riscv64", "generic-rv64", "+zihintpause,+zicbop", "rv64i", ""),
        ("thumbv7em-none-eabi", "cortex-m4", "", "cortex-m7", ""),
        ("thumbv7em-none-eabi", "cortex-m7", "", "cortex-m7+nofp.dp", "fp64"),
        ("thumbv7m-none-eabi", "cortex-m3", "", "cortex-m0", "hwdiv"),
        ("thumbv7a-none-eabi", "cortex-a9", "", "cortex-r5", "aclass"),
        ("armv7a-none-eabi", "generic", "+neon", "armv7-a+fp", "neon"),
        ("armv4t-none-eabi", "arm7tdmi", "", "cortex-m3", "needs Arm state"),
        ("thumbv4t-none-eabi", "arm7tdmi", "", "cortex-m3", ""),
    ];
    for (triple, cpu, features, baseline, expected) in cases {
        let module = main_with(
            triple,
            &format!("\"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\""),
        );
        let mut request = request(baseline, &[module]);
        request.toolchain = "llvm-19".to_owned();
        let found = findings(request);
        let found = Vec::from_iter(
            found
                .iter()
                .filter(|it| it.code != "arch-understated")
                .map(|it| format!("{} {}", it.message, it.help)),
        );
        assert!(
            found.len() == usize::from(!expected.is_empty()) && found.concat().contains(expected),
            "{cpu} on {baseline}: {found:?}"
        );
    }
}

#[test]
fn a_baseline_that_names_nothing_is_refused_on_every_target() {
    for triple in [
        X86,
        AARCH64,
        "i386",
        "armv7",
        "riscv64",
        "amdgcn-amd-amdhsa",
    ] {
        let refusal = answer_locally(request("banana", &[main_with(triple, "")]), &[]).unwrap_err();
        assert!(
            refusal.message().contains("'banana' is not a baseline"),
            "{triple}"
        );
    }
}

#[test]
fn a_machine_without_rules_exceeds_every_baseline() {
    let mut request = request("haswell", &[main_with("powerpc64le-linux-gnu", "")]);
    request.set_linker(subtarget_proto::v1::Linker::Lld);
    assert_eq!(
        findings(request)[0].message,
        "a is for powerpc64le, but the baseline haswell is for x86-64",
    );
}

#[test]
fn one_release_grants_what_another_names() {
    let isa = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0_zmmul1p0_zaamo1p0_zalrsc1p0_zca1p0_zcd1p0";
    let flags = format!(
        "!llvm.module.flags = !{{!0}}\n!0 = !{{i32 6, !\"riscv-isa\", !1}}\n!1 = !{{!\"{isa}\"}}"
    );
    for toolchain in ["llvm-16", "llvm-18", "llvm-19", "llvm-22"] {
        let mut request = request("rv64gc", &[ir("riscv64", &flags)]);
        request.toolchain = toolchain.to_owned();
        let found = answer_locally(request, &[]).unwrap().diagnostics;
        let has = |code| found.iter().any(|it| it.code == code);
        assert_eq!(
            (has("exceeds-baseline"), has("nearest-release")),
            (false, toolchain == "llvm-16"),
            "{toolchain}"
        );
    }
}

#[test]
fn a_fixed_sve_length_must_be_the_processors() {
    for (range, baseline, expected) in [
        ("2,2", "neoverse-v1", ""),
        (
            "2,2",
            "neoverse-v2",
            "256 bits, but the baseline neoverse-v2 has 128",
        ),
        ("1,1", "a64fx", "has 512"),
        ("2,0", "a64fx", ""),
        ("2,2", "armv9-a", "leaves their length open"),
        ("1,16", "armv9-a", ""),
    ] {
        let module = main_with(
            AARCH64,
            &format!("vscale_range({range}) \"target-features\"=\"+sve\""),
        );
        check(request(baseline, &[module]), expected);
    }
}

#[test]
fn both_sides_of_a_call_must_pass_its_values_alike() {
    let (wide, in_memory) = (
        "void @f(<8 x float>)",
        "void @f(ptr byval(<8 x float>) align 32)",
    );
    #[rustfmt::skip]
    let cases = [
        (X86, wide, "+avx", wide, "+avx2", ""),
        (X86, wide, "+avx", wide, "", "in registers of 256 bits, but b has them in registers of 128 bits"),
        (X86, wide, "+avx", in_memory, "+avx", "but b has them in memory"),
        (X86, in_memory, "", in_memory, "+avx", ""),
        (X86, "<16 x i32> @f()", "+avx2", "<16 x i32> @f()", "+avx512f", "512 bits"),
        (X86, "void @f(<4 x float>)", "+avx", "void @f(<4 x float>)", "", ""),
        (X86, "void @f(double)", "", "void @f(double)", "+soft-float", "outside the floating-point registers"),
        (X86, "void @f(i64)", "", "void @f(i64)", "+soft-float", ""),
        ("i386", "void @f(<4 x float>)", "+sse2", "void @f(<4 x float>)", "", "outside"),
        (AARCH64, "void @f([2 x float])", "-fp-armv8", "void @f([2 x float])", "+neon", "b has them in floating-point registers"),
        ("armv7-none-eabihf", "void @f(float)", "", "void @f(float)", "+soft-float", "outside"),
        ("armv7-none-eabi", "void @f(float)", "", "void @f(float)", "+soft-float", ""),
    ];
    for (triple, declared, own, defined, other, expected) in cases {
        let caller = format!(
            "{}declare {declared}",
            main_with(triple, &format!("\"target-features\"=\"{own}\""))
        );
        let callee = ir(
            triple,
            &format!("define {defined} \"target-features\"=\"{other}\" {{ unreachable }}"),
        );
        check(request("", &[caller, callee]), expected);
    }
}

#[test]
fn a_call_passes_if_some_function_could_make_it_rightly() {
    let caller = "declare <8 x float> @f()\ndefine void @main() { ret void }\ndefine void @g() \"target-features\"=\"+avx\" { ret void }";
    let callee = "define <8 x float> @f() \"target-features\"=\"+avx\" { unreachable }";
    check(request("", &[ir(X86, caller), ir(X86, callee)]), "");
}

#[test]
fn the_float_abi_of_arm_bitcode_follows_its_conventions() {
    let marked = || {
        ir(
            "armv7-linux-gnu",
            "define arm_aapcs_vfpcc void @f() { ret void }",
        )
    };
    check(
        request("", &[main_with("armv7-linux-gnueabihf", ""), marked()]),
        "",
    );
    check(
        request("", &[main_with("armv7-linux-gnueabi", ""), marked()]),
        "b passes floats in VFP registers",
    );
    for (triple, body, expected) in [
        ("armv7-linux-gnu", "@data = global float 1.0", ""),
        (
            "armv7-linux-gnu",
            "declare arm_aapcs_vfpcc void @g()\ndefine internal void @f() { ret void }",
            "",
        ),
        (
            "armv7-linux-gnu",
            "define arm_aapcscc void @f() { ret void }",
            "b passes floats in core",
        ),
        (
            "armv7-linux-gnueabihf",
            "define arm_aapcscc void @f() { ret void }",
            "",
        ),
    ] {
        let modules = [main_with("armv7-linux-gnueabihf", ""), ir(triple, body)];
        check(request("", &modules), expected);
    }
}

#[test]
fn the_flags_of_a_link_count_where_it_generates_code() {
    let with = |command: &str, has_sources: bool, modules: &[String]| CheckLinkRequest {
        compiler: Some(Compiler {
            triple: X86.to_owned(),
            command: command.split(' ').map(str::to_owned).collect(),
            expansion: Vec::new(),
        }),
        unfollowed: Vec::from_iter(has_sources.then(|| Unfollowed {
            effect: Effect::Sources.into(),
            spelling: String::new(),
        })),
        ..request("x86-64-v2", modules)
    };
    let bitcode = [main_with(X86, "")];
    let errors = |request| {
        Vec::from_iter(
            findings(request)
                .into_iter()
                .filter(|it| it.code.contains("baseline"))
                .map(|it| it.message),
        )
        .concat()
    };
    assert!(
        errors(with("gcc -mavx", true, &[]))
            .starts_with("the code that the command compiles needs avx")
    );
    assert!(
        errors(with("clang -mavx", false, &bitcode)).starts_with("the code that LTO generates")
    );
    assert!(errors(with("gcc -march=native", true, &[])).contains("not fully known"));
    assert!(errors(with("clang --target=aarch64", true, &[])).contains("is for AArch64"));
    assert_eq!(errors(with("gcc -march=nehalem", true, &bitcode)), "");

    let for_i586 = |command| CheckLinkRequest {
        baseline: "i586".to_owned(),
        ..with(command, false, &[main_with("i386-linux-gnu", "")])
    };
    assert_eq!(errors(for_i586("clang -m32")), "");
    assert!(errors(for_i586("clang -m32 -msse3")).contains("needs sse3,"));
    assert!(errors(for_i586("clang -m32 -march=i686")).contains("needs cmov"));
}
