//! Programs and shared libraries.

use subtarget_proto::v1;

use crate::support::{ALWAYS, Build, CPUID, SCALE, SILENT, SOMETIMES, gist, module};

/// Links `app` from these, with `scale.c` built for AVX, and strips it.
fn app(main: &str, options: &str) -> Build {
    let build = Build::x86();
    build
        .compile("main", options, main)
        .compile("scale", &format!("-mavx {options}"), SCALE);
    build.run(&format!("cc -s main.o scale.o -o app {options}"));
    build
}

#[test]
fn a_stripped_program_is_followed_from_main() {
    for options in ["", "-no-pie", "-fno-plt", "-fno-asynchronous-unwind-tables"] {
        assert_eq!(
            app(ALWAYS, options).merge("app"),
            ["Error exceeds-baseline app"],
            "{options}"
        );
        let unguarded = ["Error unguarded-instructions app"];
        assert_eq!(app(SOMETIMES, options).merge("app"), unguarded, "{options}");
    }
}

#[test]
fn section_headers_are_not_needed() {
    let build = app(ALWAYS, "");
    let mut bytes = std::fs::read(build.path("app")).unwrap();
    // `e_shoff`, and then `e_shnum` and `e_shstrndx`.
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    std::fs::write(build.path("app"), bytes).unwrap();
    assert_eq!(build.merge("app"), ["Error exceeds-baseline app"]);
}

#[test]
fn code_of_nothing_but_tiny_functions_is_unverified_and_not_passed() {
    let build = Build::x86();
    build.compile(
        "heap",
        "",
        r#"__asm__(".text; .fill 1000000, 1, 0xc3; vzeroupper; ret");"#,
    );
    assert_eq!(
        build.merge("heap.o"),
        ["Warning baseline-unverified heap.o"]
    );
}

#[test]
fn rusts_main_is_followed_past_a_runtime_that_tests() {
    let build = Build::x86();
    let source = r#"fn main() { println!("{}", std::env::args().count() as f64 * 1.5); }"#;
    std::fs::write(build.path("app.rs"), source).unwrap();
    build.run("rustc -O -C target-feature=+avx app.rs");
    assert_eq!(build.merge("app"), ["Error exceeds-baseline app"]);
    assert_eq!(
        build.run("strip app").merge("app"),
        ["Error exceeds-baseline app"]
    );
}

#[test]
fn a_pointer_gives_a_warning_and_a_test_a_note() {
    let pointer = "double scale(double), (*volatile p)(double) = scale; int main(int n, char **v) { return p(n) < 0; }";
    assert_eq!(
        app(pointer, "").merge("app"),
        ["Warning unguarded-instructions app"]
    );
    let tested = format!("{CPUID} {}", SOMETIMES.replace("n > 1", "ask()"));
    assert_eq!(app(&tested, "").merge("app"), ["Note dispatch-assumed app"]);
}

#[test]
#[ignore = "needs a static glibc"]
fn the_tests_of_a_static_c_library_do_not_guard_the_program() {
    assert_eq!(
        app(SOMETIMES, "-static").merge("app"),
        ["Error unguarded-instructions app"]
    );
    let tests = [
        (CPUID, "ask()"),
        ("", "__builtin_cpu_supports(\"avx\")"),
        ("#include <sys/platform/x86.h>", "CPU_FEATURE_ACTIVE(AVX)"),
    ];
    for (declarations, test) in tests {
        let main = format!("{declarations}\n{}", SOMETIMES.replace("n > 1", test));
        assert_eq!(
            app(&main, "-static").merge("app"),
            ["Note dispatch-assumed app"],
            "{test}"
        );
    }
}

#[test]
fn a_library_that_flushes_denormals_gets_a_warning_without_a_baseline() {
    let build = Build::x86();
    let constructor = |then| {
        format!("__attribute__((constructor)) static void init(void) {{
            unsigned old = __builtin_ia32_stmxcsr(); __builtin_ia32_ldmxcsr(old | 0x8040); {then} }}")
    };
    let findings = |then| {
        build
            .compile("lib", "", &constructor(then))
            .run("cc -s -shared lib.o -o lib.so");
        gist(&build.merged("lib.so", "").diagnostics)
    };
    assert_eq!(findings(""), ["Warning denormals-flushed lib.so"]);
    assert_eq!(findings("__builtin_ia32_ldmxcsr(old);"), SILENT);
}

#[test]
fn the_lowest_level_leaves_out_what_a_test_guards() {
    let lowest = |build: &Build| {
        let merged = build.merged("app", "");
        let inspected = build.ask(v1::InspectModulesRequest {
            modules: vec![module("app")],
        });
        assert_eq!(inspected.modules[0].runs_on, merged.runs_on);
        assert_eq!(inspected.modules[0].uses, ["avx"]);
        assert_eq!(merged.uses[0].feature, "avx");
        merged.runs_on.unwrap().level
    };
    assert_eq!(lowest(&app(SOMETIMES, "")), "x86-64-v3");
    assert_eq!(
        lowest(&app(
            &format!("{CPUID} {}", SOMETIMES.replace("n > 1", "ask()")),
            ""
        )),
        "x86-64"
    );
}

#[test]
fn merge_takes_dispatched_files_and_members() {
    let build = app(SOMETIMES, "");
    build.run("ar rcs libs.a scale.o");
    let is_sound = |members: &[&str]| {
        let members = members.iter().map(|&it| it.into()).collect();
        let request = v1::MergeTargetFeaturesRequest {
            modules: vec![module("main.o"), module("libs.a")],
            baseline: "x86-64".into(),
            dispatched: vec![v1::DispatchedFile { module: 1, members }],
            ..Default::default()
        };
        build.ask(request).ok
    };
    assert_eq!(
        [is_sound(&[]), is_sound(&["sc*"]), is_sound(&["other.o"])],
        [true, true, false]
    );
}
