//! Sets of files that fit or conflict in one way each, put to every RPC that takes them.

use object::Architecture;
use subtarget_proto::v1::resolve_library_attributes_request::Step;
use subtarget_proto::v1::{self, Module};

use crate::files::{DOUBLE_FLOAT, Elf, RV64G, SOFT_FLOAT, archive, committed, fixture, ir};
use crate::transcript::Transcript;

/// `FEATURE_1_AND` of AArch64 and of RISC-V.
const FEATURES: u32 = 0xc000_0000;
const X86_FEATURES: u32 = 0xc000_0002;
const X86_ISA_NEEDED: u32 = 0xc000_8002;

fn record<const N: usize>(name: &str, sets: [(&str, Vec<Module>); N]) {
    let mut transcript = Transcript::default();
    for (baseline, modules) in sets {
        let inputs = modules.iter().map(|module| v1::LinkInput {
            module: Some(module.clone()),
            ..Default::default()
        });
        transcript.ask(v1::CheckLinkRequest {
            inputs: inputs.collect(),
            baseline: baseline.into(),
            ..Default::default()
        });
        transcript.ask(v1::ResolveAttributeSectionsRequest {
            modules: modules.clone(),
            ..Default::default()
        });
        transcript.ask(v1::MergeTargetFeaturesRequest {
            modules,
            baseline: baseline.into(),
            ..Default::default()
        });
    }
    transcript.compare_with(name);
}

fn function(name: &str, cpu: &str, features: &str) -> String {
    format!(
        "define void @{name}() \"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\" {{ ret void }}\n"
    )
}

#[test]
fn riscv() {
    let isa = |isa: &str| Elf::riscv(SOFT_FLOAT, isa, &[]).named(&format!("{isa}.o"));
    let tag = |tag, value| {
        Elf::riscv(SOFT_FLOAT, "rv64i2p1", &[[tag, value]]).named(&format!("tag{tag}={value}.o"))
    };
    let note = |word| {
        let object = Elf::riscv(SOFT_FLOAT, "rv64i2p1", &[]).property(FEATURES, word);
        object.named(&format!("features={word}.o"))
    };
    let hard = || Elf::riscv(DOUBLE_FLOAT, RV64G, &[]).named("lp64d.o");
    let tso = Elf::riscv(0x11, "rv64i2p1_c2p0_ztso1p0", &[]).named("rvc-tso.o");
    let example = |name| committed(&format!("examples/{name}.ll"));
    let text = |name, flags: &[&str], body: &str| ir(name, "riscv64-linux-gnu", flags, body);
    let model = |name, value| {
        text(
            name,
            &[&format!(r#"i32 1, !"Code Model", i32 {value}"#)],
            "",
        )
    };
    let libraries = "!llvm.dependent-libraries = !{!9}\n!9 = !{!\"m\"}";
    record(
        "riscv",
        [
            ("rv64gc", vec![example("app"), example("dsp")]),
            ("rva22u64", vec![example("app"), example("dsp"), hard()]),
            ("sifive-u74", vec![example("app"), example("soft-float")]),
            (
                "rv64imac",
                vec![fixture("riscv.o"), isa("rv64i2p1_zbb1p0"), tso],
            ),
            ("", vec![isa("rv64i2p1"), hard(), hard()]),
            ("", vec![isa("rv64i2p1_f2p2"), isa("rv64i2p1_zfinx1p0")]),
            ("", vec![isa("rv64i2p1_v0p7"), isa("rv64i2p1_v1p0")]),
            ("", vec![isa("rv64i2p1"), isa("rv64banana")]),
            ("", vec![tag(4, 16), tag(4, 8), tag(4, 16)]),
            ("", vec![tag(6, 1), tag(8, 1), tag(14, 2), tag(14, 3)]),
            ("", vec![tag(14, 1), tag(14, 3)]),
            ("", vec![tag(14, 1), tag(14, 9)]),
            ("", vec![tag(2, 1), tag(100, 1)]),
            ("", vec![note(3), note(1)]),
            ("", vec![note(5)]),
            (
                "rv64i",
                vec![
                    isa("rv64i2p1"),
                    text("zbb.ll", &[], &function("f", "", "+zbb")),
                ],
            ),
            (
                "",
                vec![
                    model("small.ll", 1),
                    model("medium.ll", 3),
                    model("medium2.ll", 3),
                ],
            ),
            ("", vec![text("libraries.ll", &[], libraries)]),
            ("haswell", vec![hard()]),
        ],
    );
}

#[test]
fn x86() {
    let object = || Elf::new(Architecture::X86_64, 0);
    let cet = |word| {
        object()
            .property(X86_FEATURES, word)
            .named(&format!("cet={word}.o"))
    };
    let level = || object().property(X86_ISA_NEEDED, 5).named("needs-v3.o");
    let text = |name, body: &str| ir(name, "x86_64-linux-gnu", &[], body);
    let cpu = |cpu| text(cpu, &function(cpu, cpu, ""));
    let inline = |name, features| {
        let body = format!(
            "$min = comdat any\n\
             define linkonce_odr void @min() \"target-features\"=\"{features}\" comdat {{ ret void }}"
        );
        text(name, &body)
    };
    let mixed = function("plain", "x86-64", "") + &function("fast", "x86-64", "+avx2");
    let protected = [r#"i32 8, !"cf-protection-branch", i32 1"#];
    let protected = ir(
        "ibt.ll",
        "x86_64-linux-gnu",
        &protected,
        &function("f", "x86-64", ""),
    );
    record(
        "x86",
        [
            ("x86-64", vec![object().named("plain.o"), level()]),
            ("x86-64-v3", vec![level(), fixture("versions.so")]),
            ("", vec![cet(3), cet(1), protected]),
            ("x86-64-v2", vec![cpu("x86-64"), cpu("haswell")]),
            ("znver2", vec![cpu("haswell"), cpu("native")]),
            ("x86-64", vec![text("mixed.ll", &mixed)]),
            ("", vec![inline("bmi.ll", "+bmi"), inline("plain.ll", "")]),
            ("x86-64", vec![fixture("debug.bc"), fixture("split.bc")]),
            ("", vec![cet(3), archive("lib.a", [fixture("debug.bc")])]),
            (
                "",
                vec![cpu("x86-64"), ir("x32.ll", "x86_64-linux-gnux32", &[], "")],
            ),
            (
                "",
                vec![
                    cpu("x86-64"),
                    ir("windows.ll", "x86_64-pc-windows-msvc", &[], ""),
                ],
            ),
            ("", vec![cet(3), fixture("aarch64.o"), cet(1)]),
            ("", vec![Elf::new(Architecture::I386, 0).named("i386.o")]),
        ],
    );
}

#[test]
fn aarch64_and_arm() {
    let note = |word| {
        let object = Elf::new(Architecture::Aarch64, 0).property(FEATURES, word);
        object.named(&format!("features={word}.o"))
    };
    let cpu = |cpu| ir(cpu, "aarch64-linux-gnu", &[], &function(cpu, cpu, ""));
    let pauth = [
        r#"i32 1, !"aarch64-elf-pauthabi-platform", i32 2"#,
        r#"i32 1, !"aarch64-elf-pauthabi-version", i32 1"#,
    ];
    let pauth = ir(
        "pauth.ll",
        "aarch64-linux-gnu",
        &pauth,
        &function("f", "generic", ""),
    );
    let floats = |name, tags: &[[u8; 2]]| Elf::arm(&[&[[23, 3]], tags].concat()).named(name);
    let hard = || floats("hard.o", &[[28, 1]]);
    record(
        "arm",
        [
            ("armv8-a", vec![note(7), note(1)]),
            ("cortex-a53", vec![cpu("cortex-a53"), cpu("neoverse-v1")]),
            ("armv8.2-a+sve", vec![cpu("a64fx"), fixture("bsd.a")]),
            ("", vec![fixture("aarch64.o"), pauth]),
            ("", vec![fixture("darwin.bc")]),
            ("", vec![hard(), floats("soft.o", &[[28, 0]])]),
            ("cortex-m4", vec![hard(), floats("implicit.o", &[])]),
            (
                "",
                vec![hard(), ir("soft.ll", "thumbv7em-none-eabi", &[], "")],
            ),
            ("", vec![hard(), fixture("arm.o")]),
        ],
    );
}

#[test]
fn instructions() {
    const CPUID: &[u8] = &[0x0f, 0xa2];
    const VPADDD_YMM: &[u8] = &[0xc5, 0xfd, 0xfe, 0xc0];
    const AESENC: &[u8] = &[0x66, 0x0f, 0x38, 0xdc, 0xc0];
    const LDADD: &[u8] = &[0x20, 0x00, 0x20, 0xb8];
    let object = |architecture, code, symbols, name| {
        Elf::beginning_with(code, architecture, 0)
            .symbols(symbols)
            .named(name)
    };
    let x86 = |code, symbols, name| object(Architecture::X86_64, code, symbols, name);
    let avx2 = || x86(VPADDD_YMM, "dot", "avx2.o");
    let lse = || object(Architecture::Aarch64, LDADD, "add", "lse.o");
    record(
        "instructions",
        [
            ("", vec![avx2()]),
            ("x86-64-v2", vec![avx2()]),
            ("x86-64-v3", vec![avx2()]),
            ("x86-64-v2", vec![x86(VPADDD_YMM, "main", "avx2-main.o")]),
            (
                "x86-64-v2",
                vec![x86(CPUID, "choose >dot", "cpuid.o"), avx2()],
            ),
            ("x86-64-v2", vec![x86(CPUID, "other", "cpuid.o"), avx2()]),
            ("x86-64-v2", vec![x86(AESENC, "round", "aes.o")]),
            ("", vec![lse()]),
            ("cortex-a72", vec![lse()]),
            ("armv8.1-a", vec![lse()]),
        ],
    );
}

#[test]
fn amdgpu_and_the_rest() {
    let gpu = |cpu: &str, features: &str, version: u32| {
        let flag = format!(r#"i32 1, !"amdhsa_code_object_version", i32 {version}"#);
        let name = format!("{cpu}{features}-v{version}.ll");
        ir(
            &name,
            "amdgcn-amd-amdhsa",
            &[&flag],
            &function(cpu, cpu, features),
        )
    };
    record(
        "other-targets",
        [
            (
                "gfx90a:xnack+",
                vec![gpu("gfx90a", "+xnack", 500), gpu("gfx90a", "", 500)],
            ),
            (
                "gfx90a",
                vec![gpu("gfx90a", "", 500), gpu("gfx1030", "", 500)],
            ),
            (
                "",
                vec![gpu("gfx90a", "+xnack", 500), gpu("gfx90a", "-xnack", 500)],
            ),
            ("", vec![gpu("gfx90a", "", 400), gpu("gfx90a", "", 500)]),
            (
                "",
                vec![ir("r600.ll", "r600--", &[], &function("f", "cypress", ""))],
            ),
            (
                "",
                vec![Elf::new(Architecture::LoongArch64, 0).named("loongarch.o")],
            ),
            ("rv64gc", vec![archive("empty.a", [])]),
            ("", vec![fixture("gnu.a")]),
            ("", vec![]),
        ],
    );
}

#[test]
fn single_files() {
    let mut transcript = Transcript::default();
    let fixtures =
        "aarch64.o arm.o bsd.a debug.bc kernels.bc module.bc riscv.o split.bc versions.so";
    let examples = ["examples/device-library.ll", "examples/kernel.ll"].map(committed);
    for module in fixtures.split(' ').map(fixture).chain(examples) {
        transcript.ask(v1::InspectModulesRequest {
            modules: vec![module.clone()],
        });
        transcript.ask(v1::ComputeKernelLayoutRequest {
            module: Some(module.clone()),
            ..Default::default()
        });
        for step in [Step::LinkBuiltin, Step::Relax] {
            transcript.ask(v1::ResolveLibraryAttributesRequest {
                library: Some(module.clone()),
                options: Some(v1::FloatOptions {
                    unsafe_math: true,
                    denormal_f32: "preserve-sign".into(),
                    ..Default::default()
                }),
                step: step.into(),
                ..Default::default()
            });
        }
    }
    transcript.compare_with("single-files");
}
