use subtarget_rules::Toolchain::{self, Llvm19, Llvm22};
use subtarget_rules::function::LibraryStep::{self, LinkBuiltin, Relax};
use subtarget_rules::function::{FloatOptions, check_inlining, resolve_library};
use subtarget_rules::summary::{
    Attributes, Body, FileSummary, Function, FunctionGroup, IrForm, IrSummary, Lto, ModuleSummary,
    Str,
};

const GPU: &str = "amdgcn-amd-amdhsa";
const X86: &str = "x86_64-unknown-linux-gnu";
const ARM: &str = "aarch64-unknown-linux-gnu";
const RISCV: &str = "riscv64-unknown-linux-gnu";

const SHORT_KEYS: [(&str, &str); 8] = [
    ("all", "denormal-fp-math"),
    ("f32", "denormal-fp-math-f32"),
    ("cpu", "target-cpu"),
    ("features", "target-features"),
    ("nans", "no-nans-fp-math"),
    ("trapping", "no-trapping-math"),
    ("unsafe", "unsafe-fp-math"),
    ("width", "min-legal-vector-width"),
];

/// From words such as `cpu=znver3 strictfp`.
fn attributes(words: &str) -> Attributes {
    let pairs = words
        .split_whitespace()
        .map(|word| word.split_once('=').unwrap_or((word, "")));
    let long = |key| {
        SHORT_KEYS
            .iter()
            .find(|known| known.0 == key)
            .map_or(key, |known| known.1)
    };
    pairs.map(|(key, value)| (long(key), value)).collect()
}

fn words<'a>(pairs: impl Iterator<Item = (&'a str, &'a Str)>) -> String {
    let short = |key| {
        SHORT_KEYS
            .iter()
            .find(|known| known.1 == key)
            .map_or(key, |known| known.0)
    };
    Vec::from_iter(pairs.map(|(key, value)| format!("{}={value}", short(key)))).join(" ")
}

/// Resolves a group of `f` and the `optnone` function `g`: a line for each resulting group and
/// each diagnostic.
fn resolve(
    toolchain: Toolchain,
    triple: &str,
    before: &str,
    options: FloatOptions,
    step: LibraryStep,
) -> Vec<String> {
    let body = Body::Ir(IrSummary {
        form: IrForm::Text,
        lto: Lto::Full,
        names_libraries: false,
        triple: triple.into(),
        flags: Default::default(),
        groups: vec![FunctionGroup {
            attributes: attributes(before),
            only_resolvers: false,
        }],
    });
    let library = FileSummary {
        modules: vec![ModuleSummary { member: None, body }],
    };
    let function = |optnone| Function {
        optnone,
        ..Function::default()
    };
    let functions = [[("f", function(false)), ("g", function(true))]
        .into_iter()
        .collect()];
    let resolved = match resolve_library(toolchain, &library, &functions, options, step) {
        Ok(resolved) => resolved,
        Err(refusal) => return vec![refusal.message.render(&["lib.bc"])],
    };
    let groups = resolved.groups.iter().map(|group| {
        let after = words(
            group
                .float_attributes
                .iter()
                .map(|(key, value)| (*key, value)),
        );
        let mark = if group.denormal_changed { "!" } else { "" };
        format!("{}{mark}: {after}", group.functions.concat())
    });
    let messages = resolved
        .diagnostics
        .iter()
        .map(|found| found.message.render(&["lib.bc"]));
    groups.chain(messages).collect()
}

fn modes<'a>(denormal: &'a str, denormal_f32: &'a str) -> FloatOptions<'a> {
    FloatOptions {
        denormal,
        denormal_f32,
        ..FloatOptions::default()
    }
}

#[test]
fn linking_fills_dynamic_modes_and_marks_other_changes() {
    const FLUSH: &str = "preserve-sign";
    #[rustfmt::skip]
    let cases = [
        ("all=dynamic", modes("", ""), "fg: "),
        ("all=dynamic", modes("", FLUSH), "fg: f32=preserve-sign,preserve-sign "),
        ("all=ieee,dynamic f32=dynamic", modes("positive-zero", "ieee"), "fg: all=ieee,positive-zero f32=ieee,ieee "),
        ("", modes(FLUSH, ""), "fg!: f32=preserve-sign,preserve-sign "),
        ("all=preserve-sign", modes("", ""), "fg!: all=preserve-sign,preserve-sign f32=ieee,ieee "),
        ("all=dynamic f32=preserve-sign", modes(FLUSH, ""), "fg: all=preserve-sign,preserve-sign f32=preserve-sign "),
        ("all=positive-zero,ieee f32=positive-zero,dynamic", modes("", ""), "fg!: all=positive-zero,ieee f32=ieee,ieee "),
    ];
    for (before, options, after) in cases {
        let lines = resolve(Llvm22, GPU, before, options, LinkBuiltin);
        assert_eq!(lines[0], format!("{after}trapping=true"), "{before}");
        assert_eq!(lines.len() - 1, after.matches('!').count(), "{before}");
    }
}

#[test]
fn a_changed_mode_is_reported_with_its_functions_and_values() {
    assert_eq!(
        resolve(Llvm22, GPU, "", modes("", "preserve-sign"), LinkBuiltin)[1],
        "linking lib.bc changes the denormal mode of 'f' and 'g' from ieee to preserve-sign for float"
    );
}

#[test]
fn only_the_older_clang_writes_unsafe_fp_math() {
    let options = FloatOptions {
        unsafe_math: true,
        ..FloatOptions::default()
    };
    let after = |toolchain| resolve(toolchain, GPU, "unsafe=false", options, LinkBuiltin).concat();
    assert!(after(Llvm19).ends_with("unsafe=true"));
    assert!(after(Llvm22).ends_with("unsafe=false"));
}

#[test]
fn relaxing_skips_optnone_functions_and_other_targets() {
    let options = FloatOptions {
        no_nans: true,
        ..FloatOptions::default()
    };
    let relax = |triple, before| resolve(Llvm22, triple, before, options, Relax);
    assert_eq!(relax(GPU, "nans=false"), ["f: nans=true", "g: nans=false"]);
    assert_eq!(relax(GPU, "nans=true"), ["fg: nans=true"]);
    let other_gpu = relax("nvptx64-nvidia-cuda", "nans=false");
    assert_eq!(other_gpu[0], "fg: nans=false");
    assert!(other_gpu[1].ends_with("nothing changes"));
    assert!(relax(X86, "")[0].ends_with("only AMDGPU libraries are relaxed"));
}

#[test]
fn unknown_denormal_modes_are_refused() {
    for (before, options, start) in [
        (
            "",
            modes("flush", ""),
            "denormal: unknown denormal mode 'flush'",
        ),
        ("", modes("", "ieee,ieee,ieee"), "denormal_f32: unknown"),
        ("f32=IEEE", modes("", ""), "lib.bc: function 'f': unknown"),
    ] {
        let lines = resolve(Llvm22, GPU, before, options, LinkBuiltin);
        assert!(lines[0].starts_with(start), "{lines:?}");
    }
}

/// `yes` or `no`, and the codes without their common beginning.
fn verdict(toolchain: Toolchain, triple: &str, caller: &str, callee: &str) -> String {
    let found =
        check_inlining(toolchain, triple, &attributes(caller), &attributes(callee)).unwrap();
    let codes = found
        .diagnostics
        .iter()
        .map(|one| one.code.name().trim_start_matches("inline-"));
    let answer = if found.caller.is_some() { "yes" } else { "no" };
    Vec::from_iter([answer].into_iter().chain(codes)).join(" ")
}

#[test]
fn attributes_decide_whether_a_callee_inlines() {
    #[rustfmt::skip]
    let cases = [
        (X86, "features=+avx2", "features=+avx", "yes"),
        (X86, "features=+avx2,-sse4.1", "features=+avx", "no features-missing"),
        (X86, "", "features=+cx16,+unheard-of", "yes"),
        (RISCV, "features=+v", "features=+zve32x", "yes"),
        (RISCV, "", "tune-cpu=sifive-u74", "no features-missing"),
        (RISCV, "tune-cpu=generic", "", "yes"),
        (GPU, "cpu=gfx1030", "cpu=gfx1030 features=+wavefrontsize64", "no features-missing"),
        (GPU, "cpu=gfx900", "cpu=gfx900 amdgpu-ieee=false", "no mode-mismatch"),
        (GPU, "cpu=gfx1200", "cpu=gfx1200 amdgpu-ieee=false", "yes"),
        (ARM, "sign-return-address=all", "", "no mode-mismatch"),
        (ARM, "", "aarch64_new_za aarch64_pstate_za_new", "no mode-mismatch"),
        (X86, "all=preserve-sign", "all=dynamic", "yes"),
        (X86, "all=dynamic", "", "no denormal-mismatch"),
        (X86, "f32=preserve-sign", "strictfp", "no denormal-mismatch strictfp"),
        (X86, "strictfp", "", "yes"),
        (X86, "", "no-builtins", "no mode-mismatch"),
        (X86, "no-builtin-memset", "no-builtin-memcpy", "no mode-mismatch"),
        (X86, "no-builtins", "no-builtin-memcpy", "yes"),
        (X86, "no-builtin-memcpy", "", "yes"),
        (X86, "", "no-builtin-alloca", "yes"),
        (X86, "", "noinline optnone strictfp", "no forbidden strictfp"),
        (X86, "", "noinline=false", "no forbidden"),
        (X86, "optnone", "", "no forbidden"),
        (X86, "optnone", "alwaysinline features=+avx", "yes features-missing"),
        (X86, "nans=true", "", "yes fast-math-dropped"),
    ];
    for (triple, caller, callee, expected) in cases {
        for toolchain in Toolchain::ALL {
            let found = verdict(toolchain, triple, caller, callee);
            assert_eq!(found, expected, "{callee} into {caller} in {toolchain}");
        }
    }
}

#[test]
fn toolchains_differ_over_inlining() {
    #[rustfmt::skip]
    let cases = [
        (ARM, "features=+execute-only", "", ["yes", "no features-missing"]),
        (ARM, "", "aarch64_pstate_sm_enabled", ["yes", "no mode-mismatch"]),
        ("r600--", "cpu=turks", "cpu=barts", ["no features-missing", "yes"]),
        (X86, "unsafe=true", "", ["yes fast-math-dropped", "yes"]),
    ];
    for (triple, caller, callee, expected) in cases {
        let found = [Llvm19, Llvm22].map(|toolchain| verdict(toolchain, triple, caller, callee));
        assert_eq!(found, expected, "{callee} into {caller}");
    }
}

#[test]
fn the_caller_takes_on_what_the_callee_needs() {
    for (caller, callee, after) in [
        ("nans=true trapping=true", "", "nans=false trapping=true"),
        ("width=64", "width=512", "width=512"),
        ("width=64", "", ""),
        ("", "width=512 no-jump-tables=true", "no-jump-tables=true"),
        (
            "stack-probe-size=8192",
            "stack-probe-size=512",
            "stack-probe-size=512",
        ),
    ] {
        let found = check_inlining(Llvm22, X86, &attributes(caller), &attributes(callee)).unwrap();
        assert_eq!(
            words(
                found
                    .caller
                    .unwrap()
                    .iter()
                    .map(|(key, value)| (&**key, value))
            ),
            after
        );
    }
}

#[test]
fn missing_features_are_named_without_those_that_they_imply() {
    let found = check_inlining(
        Llvm22,
        X86,
        &attributes(""),
        &attributes("features=+avx2,+bmi"),
    );
    let message = found.unwrap().diagnostics.remove(0).message.into_template();
    assert_eq!(
        message,
        "the callee has avx2 and bmi, which the caller lacks"
    );
}

#[test]
fn a_target_without_rules_is_refused() {
    let refusal = check_inlining(Llvm22, "mips", &attributes(""), &attributes("")).unwrap_err();
    assert!(
        refusal
            .message
            .into_template()
            .contains("not a supported target")
    );
}
