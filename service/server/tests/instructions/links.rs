//! Objects and libraries in a link.

use crate::support::{ALWAYS, Build, CPUID, SCALE, SILENT, SOMETIMES};

const TRAP: [&str; 1] = ["Error exceeds-baseline scale.o"];
const UNGUARDED: [&str; 1] = ["Error unguarded-instructions scale.o"];
const ASSUMED: [&str; 1] = ["Note dispatch-assumed scale.o"];

/// With `main.o`, and `scale.o` built for AVX.
fn program(main: &str) -> Build {
    let build = Build::x86();
    build
        .compile("main", "", main)
        .compile("scale", "-mavx", SCALE);
    build
}

#[test]
fn a_certain_trap_names_the_function_the_instruction_and_the_calls() {
    let build = program(
        "double scale(double); __attribute__((noinline)) static int step(int n) { return scale(n) < 0; }
        int main(int n, char **v) { return step(n) + 1; }",
    );
    assert_eq!(build.check("main.o +scale.o"), TRAP);
    let found = &build.diagnostics("main.o scale.o")[0];
    assert!(found.message.starts_with("scale.o needs avx,"), "{found:?}");
    assert!(
        found.notes[0].starts_with("'scale' has vmulsd (avx) at offset"),
        "{found:?}"
    );
    assert_eq!(found.notes[1], "always run: main → step → scale");
    assert!(found.help.contains("-march=x86-64") && found.help.contains("--dispatched"));
    build.compile("scale", "", SCALE);
    assert_eq!(build.check("main.o scale.o"), SILENT);
}

#[test]
fn code_that_may_not_run_is_unguarded_unless_it_is_dispatched_or_the_runtime() {
    let build = program(SOMETIMES);
    assert_eq!(build.check("main.o scale.o"), UNGUARDED);
    assert_eq!(build.check("main.o +scale.o"), SILENT);
    assert_eq!(build.check("main.o ~scale.o"), SILENT);
    build.run("strip --strip-unneeded scale.o");
    assert_eq!(build.check("main.o scale.o"), UNGUARDED);
}

#[test]
fn only_the_members_that_are_loaded_and_not_dispatched_count() {
    let build = program(SOMETIMES);
    build.compile("spare", "-mavx", &SCALE.replace("scale", "spare"));
    build.run("ar rcs libs.a scale.o spare.o");
    let member = ["Error unguarded-instructions libs.a(scale.o)"];
    assert_eq!(build.check("main.o libs.a"), member);
    assert_eq!(build.check("main.o +libs.a(sp*.o)"), member);
    let unmatched = [member[0], "Note pattern-unmatched "];
    assert_eq!(build.check("main.o +libs.a(other.o)"), unmatched);
    assert_eq!(build.check("main.o +libs.a(sc*.o)"), SILENT);
}

#[test]
fn code_that_no_edge_leads_to_is_read() {
    let build = program(SOMETIMES);
    let cases = "void a(int), b(int); double scale(double x, int n) { switch (n) {
        case 0: a(1); break; case 1: b(2); break; case 2: a(7); b(1); break; case 3: b(9); a(2); break;
        case 4: __asm__(\"vzeroupper\"); break; case 5: a(3); a(4); } return x; }";
    build.compile("scale", "", cases);
    assert_eq!(build.check("main.o scale.o"), UNGUARDED);
}

#[test]
fn data_in_code_and_harmless_encodings_do_not_count() {
    let build = program(ALWAYS);
    let source = r#"__asm__(".text; .globl scale; .type scale, @function; scale: endbr64
        \n tzcnt %edi, %eax; prefetchw (%rsp); rdsspq %rax; jmp 1f; .byte 0xc5, 0xf8, 0x77; 1: ret
        \n .size scale, . - scale; .long 0x77f8c5, 0x9e9e9e9e, 0x06060606");"#;
    build.compile("scale", "", &source.replace("\n        ", " "));
    assert_eq!(build.check("main.o scale.o"), SILENT);
    build.compile(
        "scale",
        "-mlzcnt",
        "int scale(int n) { return __builtin_clz(n); }",
    );
    assert_eq!(build.check("main.o scale.o"), TRAP);
}

#[test]
fn instructions_that_are_newer_than_the_decoder_are_not_passed_over() {
    let build = program(ALWAYS);
    let with = |bytes: &str| {
        build.compile(
            "scale",
            "",
            &format!("void scale(void) {{ __asm__(\".byte {bytes}\"); }}"),
        );
        build.check("main.o scale.o")
    };
    // APX's `mov %r16, %rax`, and no instruction at all.
    assert_eq!(with("0xd5, 0x48, 0x89, 0xc0"), TRAP);
    assert_eq!(with("0x0f, 0x04"), ["Warning baseline-unverified scale.o"]);
}

#[test]
fn each_kind_of_test_in_a_referrer_guards() {
    let tests = [
        (CPUID, "ask()"),
        ("", "__builtin_cpu_supports(\"avx\")"),
        ("long getauxval(long);", "getauxval(16)"),
        (
            "int open(const char *, int, ...);",
            "open(\"/proc/cpuinfo\", 0) > 0",
        ),
        ("int SDL_HasAVX(void);", "SDL_HasAVX()"),
        (
            "#include <setjmp.h>\n#include <signal.h>\nsigjmp_buf b; void on(int);",
            "signal(4, on), !sigsetjmp(b, 1)",
        ),
    ];
    let build = program(SOMETIMES);
    for (declarations, test) in tests {
        let main = SOMETIMES.replace("n > 1", &format!("({test})"));
        build.compile("main", "", &format!("{declarations}\n{main}"));
        assert_eq!(build.check("main.o scale.o"), SILENT, "{test}");
    }
}

#[test]
fn a_library_can_give_the_answer_but_its_private_test_guards_nothing_else() {
    let build = program(&format!(
        "int level(void); {}",
        SOMETIMES.replace("n > 1", "level()")
    ));
    let kernel = "__attribute__((target(\"avx\"))) static double k(double x) { return x * x; }
        void *malloc(unsigned long); double work(double x) { return malloc(1) && ask() ? k(x) : x; }";
    let getter =
        "static int known; __attribute__((constructor)) static void init(void) { known = ask(); }
        int level(void) { return known; }";
    build.compile("lib", "", &format!("{CPUID} {kernel} {getter}"));
    build
        .run("cc -shared lib.o -o lib.so")
        .run("ar rcs lib.a lib.o");
    for library in ["lib.so", "lib.a"] {
        assert_eq!(build.check(&format!("main.o scale.o {library}")), SILENT);
    }
    build.compile(
        "main",
        "",
        &format!(
            "double work(double); {}",
            SOMETIMES.replace("n > 1", "work(n)")
        ),
    );
    for library in ["lib.so", "lib.a"] {
        assert_eq!(build.check(&format!("main.o scale.o {library}")), UNGUARDED);
    }
}

#[test]
fn a_helper_that_exits_on_an_old_processor_ends_the_chain() {
    let build = program(&ALWAYS.replace("{ return", "{ void require(void); require(); return"));
    let helper = |otherwise| {
        format!(
            "{CPUID} void exit(int); int seen; void require(void) {{ if (!ask()) {otherwise}; }}"
        )
    };
    build.compile("require", "", &helper("exit(1)"));
    assert_eq!(build.check("main.o scale.o require.o"), SILENT);
    build.compile("require", "", &helper("seen = 1"));
    assert_eq!(build.check("main.o scale.o require.o"), TRAP);
}

#[test]
fn an_exit_ends_a_path_and_an_abort_does_not_count() {
    let leaving =
        |how| program(&ALWAYS.replace("{ return", &format!("{{ if (n < 2) {how}; return")));
    assert_eq!(
        leaving("__builtin_exit(2)").check("main.o scale.o"),
        UNGUARDED
    );
    assert_eq!(
        leaving("for (;;) __builtin_puts(*v)").check("main.o scale.o"),
        UNGUARDED
    );
    assert_eq!(leaving("__builtin_abort()").check("main.o scale.o"), TRAP);
}

#[test]
fn a_stray_is_found_beside_a_test_that_cannot_guard_it() {
    let build = program(SOMETIMES);
    let logger = "int puts(const char *); __attribute__((constructor)) static void say(void) { if (ask()) puts(\"avx\"); }";
    build.compile("log", "", &format!("{CPUID} {logger}"));
    assert_eq!(build.check("main.o scale.o log.o"), UNGUARDED);

    // Here the answer travels through `main` and an argument.
    build.compile("log", "", &format!("{CPUID} void *malloc(unsigned long); int *context(void) {{ int *c = malloc(4); *c = ask(); return c; }}"));
    build.compile(
        "use",
        "",
        "double scale(double); int use(int *c) { return *c && scale(*c) < 0; }",
    );
    build.compile(
        "main",
        "",
        "int *context(void), use(int *); int main(void) { return use(context()); }",
    );
    assert_eq!(build.check("main.o use.o scale.o log.o"), ASSUMED);
}

#[test]
fn a_stray_that_main_always_calls_is_found_beside_a_test_that_main_calls() {
    let build = program(SOMETIMES);
    let work = "int puts(const char *); void work(void) { puts(ask() ? \"fast\" : \"slow\"); }";
    build.compile("work", "", &format!("{CPUID} {work}"));
    for (name, condition, expected) in [
        ("scale", "1", UNGUARDED),
        ("scale", "v[1]", ASSUMED),
        ("scale_avx", "1", ASSUMED),
    ] {
        let main = format!(
            "void work(void); int {name}(int); int main(int n, char **v) {{ work(); return {condition} && {name}(n); }}"
        );
        build.compile("main", "", &main);
        let scale = format!("int {name}(int n) {{ return n < 2 ? 0 : n * 1.5; }}");
        build.compile("scale", "-mavx", &scale);
        assert_eq!(build.check("main.o scale.o work.o"), expected, "{main}");
    }
}

#[test]
fn dispatch_excuses_neither_a_constructor_nor_a_shared_copy() {
    let build = program(SOMETIMES);
    let constructor =
        "volatile double v; __attribute__((constructor)) static void init(void) { v = v * 3; }";
    build.compile("scale", "-mavx", &format!("{SCALE} {constructor}"));
    assert_eq!(build.check("main.o +scale.o"), TRAP);

    let inline = "__attribute__((weak)) double twice(double x) { return x * 3; }";
    build.compile("scale", "-mavx", &format!("{SCALE} {inline}"));
    build.compile("main", "", &format!("{SOMETIMES} {inline}"));
    assert_eq!(build.check("+scale.o main.o"), TRAP);
    assert_eq!(build.check("main.o +scale.o"), SILENT);
}

#[test]
fn exports_that_name_an_isa_are_the_callers_to_choose() {
    let build = program(&SOMETIMES.replace("scale", "scale_avx"));
    assert_eq!(build.check("-shared scale.o"), UNGUARDED);
    build.compile("scale", "-mavx", &SCALE.replace("scale", "scale_avx"));
    assert_eq!(build.check("-shared scale.o"), SILENT);
    assert_eq!(build.merge("scale.o"), SILENT);
    assert_eq!(build.check("main.o scale.o"), UNGUARDED);
    build.run("cc -shared scale.o -o libs.so");
    assert_eq!(
        build.check("main.o libs.so"),
        ["Error unguarded-instructions libs.so"]
    );
}

#[test]
fn a_wrapped_function_is_its_wrappers_to_choose() {
    let build = program(ALWAYS);
    let wrapper = "double __real_scale(double); double __wrap_scale(double x) { return ask() ? __real_scale(x) : x; }";
    build.compile("wrap", "", &format!("{CPUID} {wrapper}"));
    assert_eq!(build.check("main.o scale.o wrap.o --wrap=scale"), SILENT);
}

#[test]
fn what_only_a_programmer_writes_is_a_note() {
    let build = program(SOMETIMES);
    build.compile(
        "scale",
        "",
        "void scale(void) { __asm__(\"aesenc %xmm0, %xmm1\"); }",
    );
    assert_eq!(build.check("main.o scale.o"), ASSUMED);
}

#[test]
#[ignore = "needs clang-22"]
fn bitcode_beside_a_test_is_a_note_unless_it_runs_by_itself() {
    let build = Build::new("clang-22", "x86-64");
    let thin = |stem, flags, source: &str| {
        build.compile(stem, &format!("-flto=thin {flags}"), source);
    };
    thin("main", "", SOMETIMES);
    thin("scale", "-mavx", SCALE);
    assert_eq!(build.check("main.o scale.o"), TRAP);
    thin("choose", "", "int cpu_level(void) { return 1; }");
    assert_eq!(
        build.check("main.o scale.o choose.o"),
        ["Note exceeds-baseline scale.o"]
    );
    assert_eq!(build.merge("main.o scale.o choose.o"), TRAP);
    thin(
        "scale",
        "-mavx",
        &format!("{SCALE} volatile int v; __attribute__((constructor)) void init(void) {{ v++; }}"),
    );
    assert_eq!(build.check("main.o scale.o choose.o"), TRAP);
}
