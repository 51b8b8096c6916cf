//! What a link's verdict says about the loaded modules.

use subtarget_rules::Toolchain;
use subtarget_rules::summary::{ElfKind, FlagValue, Lto};

use crate::support::{File, Options, Outcome, archive, arm, bitcode, link, object, shared};

const RV64I: &str = "rv64i2p1";
const WITH_ZBB: &str = "rv64i2p1_zbb1p0";

#[track_caller]
fn check_with(files: &[File], options: Options, expected: &str) -> Outcome {
    let outcome = link(files, options).unwrap();
    assert_eq!(
        outcome.summary.trim_end_matches(" libcalls-unverified()"),
        expected
    );
    outcome
}

#[track_caller]
fn check(files: &[File], expected: &str) -> Outcome {
    check_with(files, Options::default(), expected)
}

fn number(value: u64) -> FlagValue {
    FlagValue::Integer { bits: 32, value }
}

#[test]
fn only_loaded_members_count_but_for_their_machine() {
    let library = |member| archive("lib.a", [member]);
    let soft = || library(object("f.o", "f").soft_float());
    check(&[object("a.o", ""), soft()], "sound");
    check(
        &[object("a.o", ">f"), soft()],
        "fails abi-mismatch(a.o lib.a(f.o))",
    );
    check(
        &[object("a.o", ""), library(arm("f.o", &[]))],
        "fails target-mismatch(a.o lib.a(f.o))",
    );
}

#[test]
fn x32_bitcode_fails_a_link_even_if_it_is_not_loaded() {
    const EM_X86_64: u16 = 62;
    let main = object("a.o", "").elf(|elf| (elf.machine, elf.is_64_bit) = (EM_X86_64, false));
    let member = bitcode("f.o", "f").ir(|ir| ir.triple = "x86_64-linux-gnux32".into());
    let files = [main, archive("lib.a", [member])];
    check(&files[..1], "sound");
    check(&files, "fails target-mismatch(lib.a(f.o))");
}

#[test]
fn a_shared_library_of_another_abi_links_but_is_unsound() {
    check(
        &[shared("f.so", "").soft_float(), object("a.o", "")],
        "unsound abi-mismatch(a.o f.so)",
    );
}

#[test]
fn the_output_records_the_isa_of_objects_and_not_of_functions() {
    let (plain, zbb) = (
        object("a.o", "").arch(RV64I),
        object("b.o", "").arch(WITH_ZBB),
    );
    assert_eq!(check(&[plain.clone(), zbb], "sound").arch, WITH_ZBB);
    let undeclared = bitcode("b.o", "").inline("f", "+zbb");
    assert_eq!(
        check(&[plain, undeclared], "sound arch-understated(b.o)").arch,
        RV64I
    );
}

#[test]
fn major_versions_of_an_extension_must_agree() {
    let files = [
        object("a.o", "").arch("rv64i2p1_v1p0"),
        object("b.o", "").arch("rv64i2p1_v0p7"),
    ];
    check(&files, "unsound extension-version-mismatch(a.o b.o)");
}

#[test]
fn the_baseline_binds_all_but_dispatched_inputs() {
    let options = Options {
        baseline: "rv64i",
        ..Options::default()
    };
    let fast = || object("fast.o", ">f").arch(WITH_ZBB);
    let dispatched = || fast().with(|file| file.state.dispatched = true);
    let library = archive("lib.a", [object("f.o", "f").arch(WITH_ZBB)]);
    check_with(&[fast()], options, "unsound exceeds-baseline(fast.o)");
    check_with(&[dispatched()], options, "sound");
    check_with(
        &[dispatched(), library],
        options,
        "unsound exceeds-baseline(lib.a(f.o))",
    );
    check_with(
        &[object("a.o", "")],
        options,
        "sound baseline-unverified(a.o)",
    );
    check_with(&[arm("a.o", &[])], options, "unsound exceeds-baseline(a.o)");
}

#[test]
fn bitcode_must_not_be_newer_than_the_linker() {
    let options = Options {
        toolchain: Toolchain::Llvm19,
        ..Options::default()
    };
    let outcome = check_with(
        &[bitcode("a.o", ""), bitcode("b.o", "")],
        options,
        "fails bitcode-too-new(a.o b.o)",
    );
    assert_eq!(
        outcome.lines[0],
        "a.o and b.o are bitcode from LLVM 22, but the linker is from LLVM 19"
    );
}

#[test]
fn module_flags_merge_by_their_behaviours() {
    const CONFLICT: &str = "fails module-flag-conflict(a.o b.o)";
    let (error, warning, require, overriding, max, min) = (1, 2, 3, 4, 7, 8);
    for (key, behaviors, expected) in [
        ("k", [error, error], CONFLICT),
        ("k", [max, max], "sound"),
        ("k", [max, min], CONFLICT),
        ("k", [warning, max], "sound"),
        ("k", [warning, error], CONFLICT),
        ("k", [require, error], "sound"),
        ("k", [error, overriding], "sound"),
        ("k", [overriding, overriding], CONFLICT),
        ("PIC Level", [max, min], "sound"),
        ("sign-return-address-all", [error, min], "sound"),
    ] {
        let a = bitcode("a.o", "").flag(behaviors[0], key, number(1));
        check(
            &[a, bitcode("b.o", "").flag(behaviors[1], key, number(2))],
            expected,
        );
    }
}

#[test]
fn a_flag_conflict_depends_on_the_lto_mode() {
    let [a, b] = [("a.o", 1), ("b.o", 3)]
        .map(|(name, model)| bitcode(name, "").flag(1, "Code Model", number(model)));
    check(&[a.clone(), b.clone().thin()], "sound");
    let outcome = check(&[a.thin(), b.thin()], "sound module-flag-conflict(a.o b.o)");
    assert_eq!(
        outcome.lines[..2],
        [
            "b.o has the module flag 'Code Model' set to medium, but a.o has the module flag 'Code Model' set to small",
            "rebuild b.o with the same -mcmodel as a.o, or without LTO",
        ]
    );
}

#[test]
fn a_split_units_flags_must_fit_full_lto() {
    let [a, b] = [("a.o", 2), ("b.o", 4)]
        .map(|(name, size)| bitcode(name, "").flag(1, "wchar_size", number(size)));
    let split = |file: &File| file.clone().ir(|ir| ir.lto = Lto::Split);
    const CONFLICT: &str = "module-flag-conflict(a.o b.o)";
    check(&[split(&a), split(&b)], &format!("fails {CONFLICT}"));
    check(&[split(&a), b.clone()], &format!("fails {CONFLICT}"));
    check(&[split(&a), b.thin()], &format!("sound {CONFLICT}"));
}

#[test]
fn bitcode_for_a_system_without_elf_is_an_error_once_it_is_loaded() {
    let x86 = |file: File, system| file.ir(|ir| ir.triple = format!("x86_64-{system}").into());
    let main = |symbols| x86(bitcode("a.o", symbols), "linux-gnu");
    let [apple, windows] =
        ["apple-macosx14", "pc-windows-msvc"].map(|it| x86(bitcode("f.o", "f"), it));
    check(&[main(""), archive("lib.a", [apple.clone()])], "sound");
    for (files, verdict) in [
        ([main(""), apple], "fails"),
        ([main(""), windows.clone()], "unsound"),
        ([main(""), windows.clone().thin()], "fails"),
        ([windows, main("")], "fails"),
    ] {
        check(&files, &format!("{verdict} target-mismatch(f.o)"));
    }
}

#[test]
fn newer_bitcode_is_suspect_even_if_it_is_not_loaded() {
    let options = Options {
        toolchain: Toolchain::Llvm19,
        ..Options::default()
    };
    let files = [object("a.o", ""), archive("lib.a", [bitcode("f.o", "f")])];
    check(&files, "sound");
    check_with(&files, options, "sound member-too-new(lib.a(f.o))");
}

#[test]
fn libraries_that_a_loaded_module_asks_for_are_unverified() {
    let member = object("f.o", "f").elf(|elf| elf.names_libraries = true);
    let library = archive("lib.a", [member]);
    check(&[object("a.o", ""), library.clone()], "sound");
    let main = bitcode("a.o", ">f").ir(|ir| ir.names_libraries = true);
    check(
        &[main, library],
        "sound libraries-unverified(a.o lib.a(f.o))",
    );
}

#[test]
fn functions_beyond_the_baseline_do_not_pass_in_silence() {
    let options = Options {
        baseline: "x86-64",
        ..Options::default()
    };
    let fast = bitcode("a.o", "")
        .ir(|ir| ir.triple = "x86_64-linux-gnu".into())
        .inline("fast", "+sse3");
    let with_plain = fast.clone().inline("plain", "+sse2");
    let with_helper =
        (fast.clone().inline("helper", "")).ir(|ir| ir.groups[1].attributes = Default::default());
    check_with(&[fast], options, "unsound exceeds-baseline(a.o)");
    for (file, which) in [
        (with_plain, "some functions"),
        (with_helper, "all functions with a target"),
    ] {
        let outcome = check_with(&[file], options, "sound function-exceeds-baseline(a.o)");
        let expected = format!("{which} in a.o need sse3, which the baseline x86-64 lacks");
        assert_eq!(outcome.lines[0], expected);
    }
}

#[test]
fn arm_code_that_uses_floats_must_pass_them_alike() {
    let (uses_floats, passes) = ((23, 3), |convention| (28, convention));
    let hard = || arm("a.o", &[uses_floats, passes(1)]);
    let data_for = |triple: &str| bitcode("b.o", "").ir(|ir| ir.triple = triple.into());
    let bitcode_for = |triple| data_for(triple).inline("f", "");
    for (other, expected) in [
        (arm("b.o", &[]), "sound"),
        (arm("b.o", &[uses_floats, passes(3)]), "sound"),
        (arm("b.o", &[uses_floats]), "unsound abi-mismatch(a.o b.o)"),
        (
            arm("b.o", &[uses_floats, passes(0)]),
            "fails abi-mismatch(a.o b.o)",
        ),
        (arm("b.o", &[passes(0)]), "fails abi-mismatch(a.o b.o)"),
        (bitcode_for("thumbv7em-unknown-none-eabihf"), "sound"),
        (data_for("thumbv7em-unknown-none-eabi"), "sound"),
        (
            bitcode_for("thumbv7em-unknown-none-eabi"),
            "unsound abi-mismatch(a.o b.o)",
        ),
    ] {
        check(&[hard(), other], expected);
    }
}

#[test]
fn the_kept_copy_of_an_inline_function_must_suit_every_user() {
    let x86 = |name, features| {
        let file = bitcode(name, "").ir(|ir| ir.triple = "x86_64-unknown-linux-gnu".into());
        file.inline("min", features).inline("max", features)
    };
    check(&[x86("a.o", ""), x86("fast.o", "+bmi")], "sound");
    let files = [x86("fast.o", "+bmi"), x86("a.o", ""), x86("b.o", "")];
    assert_eq!(
        check(&files, "sound comdat-features-differ(fast.o a.o b.o)").lines[0],
        "the linker keeps 'min' and 'max' from fast.o, built with bmi, in place of the code in a.o and b.o, built without"
    );
}

#[test]
fn an_undefined_vector_function_is_explained() {
    const UNRESOLVED: &str = "sound vector-function-unresolved(a.o)";
    let outcome = check(&[object("a.o", ">_ZGVdN8v_sinf")], UNRESOLVED);
    assert_eq!(
        outcome.lines[0],
        "a.o calls _ZGVdN8v_sinf (sinf(vector) [AVX2, 8 lanes]), which no input defines"
    );
    assert!(outcome.lines[1].contains("-lmvec"));
    assert!(
        check(&[object("a.o", ">_ZGVrNxv_sin")], UNRESOLVED).lines[1].starts_with("link SLEEF")
    );
    assert!(
        check(&[object("a.o", ">_ZGVbN2v_blend")], UNRESOLVED).lines[1].contains("declare simd")
    );
    check(
        &[
            object("a.o", ">_ZGVdN4v_sin"),
            shared("libmvec.so", "_ZGVdN4v_sin"),
        ],
        "sound",
    );
    check(
        &[
            object("a.o", "?_ZGVdN4v_sin >_ZGVZN6v_sin55N2v_fEfE1n"),
            shared("p.so", ">_ZGVdN4v_cos"),
        ],
        "sound",
    );
}

#[test]
fn a_link_that_cannot_be_judged_is_refused() {
    let options = Options {
        baseline: "banana",
        ..Options::default()
    };
    for (files, reason) in [
        (vec![], "no module to judge"),
        (
            vec![object("a.out", "").elf(|elf| elf.kind = ElfKind::Executable)],
            "a.out is an ELF file, but neither",
        ),
        (
            vec![object("a.o", "").elf(|elf| elf.machine = 258)],
            "a.o: loongarch64 is not a supported target",
        ),
        (vec![object("a.o", "")], "'banana' is not a baseline"),
    ] {
        let refusal = link(&files, options).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn the_help_suspects_a_first_module_that_stands_alone() {
    let modules = [("a.o", 1), ("b.o", 3), ("c.o", 3)]
        .map(|(name, model)| bitcode(name, "").flag(1, "Code Model", number(model)));
    let outcome = check(&modules, "fails module-flag-conflict(a.o b.o c.o)");
    assert!(outcome.lines[1].starts_with("rebuild a.o to match the others, or rebuild those with"));
}

#[test]
fn bitcode_for_two_gpus_links_and_is_unsound() {
    let modules = [("a.o", "gfx90a"), ("b.o", "gfx1030")].map(|(name, cpu)| {
        bitcode(name, "").ir(|ir| {
            ir.triple = "amdgcn-amd-amdhsa".into();
            ir.groups = vec![subtarget_rules::summary::FunctionGroup {
                attributes: [("target-cpu", cpu)].into_iter().collect(),
                only_resolvers: false,
            }];
        })
    });
    check(&modules, "unsound target-id-mismatch(a.o b.o)");
}
