#[path = "merge/modules.rs"]
mod modules;
#[path = "abi/mutate.rs"]
mod mutate;

use modules::*;
use subtarget_rules::Toolchain::{self, Llvm19, Llvm20, Llvm21, Llvm22};
use subtarget_rules::check::merge::Merged;
use subtarget_rules::summary::{Function, FunctionTable, ModuleSummary};
use subtarget_rules::{Code, is_sound};

const BASE: &str = "rv64i2p1";
const ZBB: &str = "rv64i2p1_zbb1p0";

fn merged<'a>(files: &'a [ModuleSummary], baseline: &str) -> Merged<'a> {
    merge(Llvm22, files, baseline).unwrap()
}

/// Checks files, a baseline and the diagnostics under each release with generic GPUs.
fn check(cases: Vec<(Vec<ModuleSummary>, &str, &str)>) {
    for (number, (files, baseline, expected)) in cases.iter().enumerate() {
        for toolchain in [Llvm19, Llvm20, Llvm21, Llvm22] {
            let merged = merge(toolchain, files, baseline).unwrap();
            assert_eq!(
                verdicts(&merged.diagnostics).join("; "),
                *expected,
                "case {number}, {toolchain}"
            );
        }
    }
}

#[test]
#[rustfmt::skip]
fn modules_that_do_not_fit_are_blamed() {
    let inferred = |features| riscv_ir().function("", features);
    check(vec![
        (files![arch(ZBB), riscv_ir().isa(BASE)], "", ""),
        (files![arch(BASE), x86_ir(), arch(BASE)], "", "Error target-mismatch(b)"),
        (files![elf(40, 0), elf(3, 0)], "", "Error target-mismatch(b)"),
        (files![riscv(0), riscv(DOUBLE).shared(), riscv(DOUBLE).shared()], "", "Error abi-mismatch(b c)"),
        (files![x86(), ir("x86_64-pc-windows-msvc")], "", "Error abi-mismatch(b)"),
        (files![inferred("+zbb"), arch(BASE)], "", "Warning arch-understated(a); Note isa-inferred(a)"),
        (files![inferred("+zbb"), arch(ZBB)], "", "Note isa-inferred(a)"),
        (files![arch(BASE), arch(ZBB).shared()], "", ""),
        (files![riscv_ir().isa("rv64i2p1_xacme1p0")], "", "Warning arch-understated(a)"),
        (files![riscv_ir().isa("rv64?")], "rv64gc", "Error invalid-arch(a); Warning baseline-unverified(a)"),
        (files![inferred("+f"), arch("rv64i2p1_f2p2"), arch("rv64i2p1_zfinx1p0")], "",
            "Error extension-conflict(a b c); Note isa-inferred(a)"),
        (files![arch("rv64i2p1_v0p7"), arch("rv64i2p1_v1p0"), arch("rv64i2p0_v1p0")], "",
            "Warning extension-version-mismatch(a)"),
        (files![x86_ir().function("pentium9", "+warp,-drive"), x86_ir().function("", "-warp")], "",
            "Warning unknown-cpu(a); Warning unknown-feature(a)"),
        (files![x86_ir().set("cf-protection-return"), x86()], "", "Warning protection-dropped(b)"),
        (files![gpu_ir().function("gfx90a", "+xnack"), gpu_ir().function("", "+dpp"), gpu(5, 0x53f)], "", ""),
        (files![gpu_ir().function("gfx90a", "+xnack"), gpu(5, 0x63f)], "", "Error target-id-mismatch(b)"),
        (files![gpu_ir().function("gfx90a", ""), gpu_ir().function("gfx908", "")], "", "Error target-id-mismatch(b)"),
    ]);
}

#[test]
#[rustfmt::skip]
fn baselines_bind_modules_but_not_single_functions() {
    let fast_path = || x86_ir().function("x86-64", "").function("x86-64", "+avx2");
    check(vec![
        (files![arch(ZBB), arch(BASE), arch(ZBB).shared()], "rv64gc", "Error exceeds-baseline(a c)"),
        (files![arch(ZBB), arch("rv64i2p1_zba1p0")], "sifive-u74", "Error exceeds-baseline(a); Error exceeds-baseline(b)"),
        (files![arch("rv64i2p1_zifencei2p0_za128rs1p0")], "rva22u64", ""),
        (files![arch("rv64i2p1_zifencei2p0")], "rvi20u64", "Error exceeds-baseline(a)"),
        (files![arch("rv64i2p1_xacme1p0")], "rv64gc", "Error exceeds-baseline(a)"),
        (files![arch("rv64i2p1_xacme1p0")], "rv64i2p1_xacme1p0", ""),
        (files![riscv(0), riscv(0).with(|elf| elf.has_code = false)], "rv64gc", "Warning baseline-unverified(a)"),
        (files![riscv_ir().isa(BASE).function("", "+v")], "rv64gc", ""),
        (files![fast_path(), x86_ir().function("haswell", "").resolver()], "x86-64-v2", "Error exceeds-baseline(b)"),
        (files![x86_ir().function("skylake", "+sgx,+retpoline")], "skylake", ""),
        (files![aarch64_ir().function("", "+sve2-bitperm")], "neoverse-v2", ""),
        (files![aarch64_ir().function("", "+sve2-aes")], "neoverse-v2", "Error exceeds-baseline(a)"),
        (files![x86().word(X86_NEEDED, 0b101), x86().word(X86_NEEDED, 2), x86()], "x86-64-v2",
            "Error exceeds-baseline(a)"),
        (files![x86().word(X86_NEEDED, 8)], "znver4", ""),
        (files![aarch64_ir().function("generic", "+crypto"), aarch64()], "cortex-a53", ""),
        (files![aarch64_ir().function("", "+sve")], "armv8.2-a", "Error exceeds-baseline(a)"),
        (files![aarch64_ir().function("", "+sve")], "armv8.2-a+sve", ""),
        (files![aarch64_ir().function("", "+fp16fml,+sm4")], "armv8.4-a+fp16+crypto", ""),
        (files![aarch64_ir().function("", "+sm4")], "armv8.2-a+crypto", "Error exceeds-baseline(a)"),
        (files![aarch64_ir().function("apple-m4", "+ssbs")], "apple-m4", ""),
        (files![gpu_ir().function("gfx1030", "+wavefrontsize64")], "gfx1030", ""),
        (files![gpu_ir().function("gfx1030", "")], "gfx1031", "Error exceeds-baseline(a)"),
        (files![gpu_ir().function("gfx10-3-generic", "")], "gfx1031", ""),
        (files![gpu_ir().function("", "+mai-insts")], "gfx900", "Error exceeds-baseline(a)"),
        (files![gpu(5, 0x53f), gpu(5, 0x73f)], "gfx90a:xnack-", "Error exceeds-baseline(b)"),
    ]);
}

#[test]
fn bad_baselines_are_refused() {
    for (files, baseline, reason) in [
        (files![arch(BASE)], "rv64gc_zfoo", "no extension 'zfoo'"),
        (files![arch(BASE)], "banana", "no RISC-V profile"),
        (files![arch(BASE)], "rocket", "only tunes"),
        (files![x86()], "x86_64-v3", "did you mean 'x86-64-v3'?"),
        (files![x86()], "native", "on each worker"),
        (files![aarch64()], "armv8-a+svee", "did you mean 'sve'?"),
        (files![gpu(5, 0x53f)], "gfx90a:xnack", "must end in + or -"),
    ] {
        let refusal = render(merge(Llvm22, &files, baseline).unwrap_err().message);
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn the_program_needs_the_union_though_the_linker_records_less() {
    let files = files![
        riscv_ir()
            .abi("lp64")
            .function("", "+m,+zba")
            .function("", "+m,+zbs"),
        arch(ZBB),
        riscv_ir().isa("rv64i_zmmul_zbb"),
    ];
    let merged = merged(&files, "rv64i");
    assert_eq!(merged.abi, "lp64");
    assert_eq!(merged.arch, "rv64i2p1_m2p0_zmmul1p0_zbb1p0");
    assert_eq!(merged.linker_arch, "rv64i2p1_zmmul1p0_zbb1p0");
    let requirements = merged.requirements.iter();
    let requirements = requirements.map(|each| {
        format!(
            "{} {} {}",
            each.feature,
            render(each.first_module),
            each.module_count
        )
    });
    assert_eq!(
        Vec::from_iter(requirements),
        ["i a 3", "m a 1", "zbb b 2", "zmmul a 2"]
    );
    let found = &merged.diagnostics[0];
    assert_eq!(
        render(found.message.clone()),
        "a needs m and zmmul, which the baseline rv64i lacks"
    );
    assert_eq!(
        render(found.help.clone()),
        "rebuild a with -march=rv64i, or raise the baseline to rv64im"
    );
}

#[test]
fn functions_with_equal_extras_share_an_override() {
    let module = x86_ir()
        .function("x86-64", "+bmi")
        .function("x86-64", "")
        .resolver();
    let files = files![
        x86(),
        module
            .function("x86-64", "+ssse3")
            .function("x86-64", "+bmi,+retpoline")
    ];
    let merged = merged(&files, "");
    let groups = [
        ("v", 0),
        ("w", 1),
        ("resolver", 2),
        ("x", 3),
        ("y", 4),
        ("z", 0),
    ];
    let functions = groups.map(|(name, group)| {
        (
            name,
            Function {
                group,
                ..Function::default()
            },
        )
    });
    let table = FunctionTable::from_iter(functions);
    let [overrides] = &merged.overrides[..] else {
        panic!("{merged:?}")
    };
    let named = overrides
        .named(&table)
        .into_iter()
        .map(|each| (each.functions, each.extra_features));
    assert_eq!(render(overrides.module), "b");
    assert_eq!(
        Vec::from_iter(named),
        [
            (vec!["v", "y", "z"], &["bmi"][..]),
            (vec!["x"], &["sse3", "ssse3"])
        ]
    );
}

#[test]
fn the_abi_of_other_targets_follows_their_system() {
    for (files, abi) in [
        (files![x86(), x86_ir()], "sysv"),
        (files![x86().with(|elf| elf.is_64_bit = false)], "x32"),
        (files![ir("arm64-apple-ios")], "darwinpcs"),
        (files![gpu(5, 0x53f)], "amdhsa"),
    ] {
        assert_eq!(merged(&files, "").abi, abi);
    }
}

#[test]
fn damaged_strings_are_reported_or_merge_to_a_fixed_point() {
    let isas = [
        "rv64i2p1_m2p0_zca1p0",
        "rv64e2p0_xacme1p0_zve32x1p0",
        "rv64i2p0_f2p0_v0p7",
        "rv64gc",
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..1000 {
        let (text, toolchain) = (
            mutate::mutate(&mut rng, &isas),
            rng.choice(Toolchain::ALL).unwrap(),
        );
        let files = if rng.bool() {
            files![arch(&text)]
        } else {
            files![riscv_ir().isa(&text)]
        };
        let answer = merge(toolchain, &files, "").unwrap();
        if !is_sound(&answer.diagnostics) {
            let code = answer.diagnostics[0].code;
            assert!(
                matches!(code, Code::InvalidArch | Code::ExtensionConflict),
                "{text:?}"
            );
        } else {
            accepted += 1;
            let recorded = files![arch(&answer.arch)];
            let again = merge(toolchain, &recorded, "").unwrap();
            assert_eq!(again.arch, answer.arch, "{text:?}");
        }
    }
    assert!((100..900).contains(&accepted), "{accepted}");
}

#[test]
fn any_number_of_unknown_processors_gets_a_few_warnings() {
    let cpus = (0..100).map(|number| format!("cpu{number}"));
    let module = cpus.fold(x86_ir(), |module, cpu| module.function(&cpu, ""));
    let expected = ["Warning unknown-cpu(a)"; 9].join("; ");
    check(vec![(files![module], "", &expected)]);
}
