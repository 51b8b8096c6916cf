//! What is particular to AArch64.

use crate::support::{Build, SILENT, gist};

const RELEASE: &str = "int release(int *n) { return __atomic_fetch_sub(n, 1, __ATOMIC_ACQ_REL); }";

fn cross() -> Build {
    Build::new("aarch64-linux-gnu-gcc", "armv8-a")
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn outline_atomics_neither_count_nor_guard() {
    let build = cross();
    let main = |test: &str| {
        format!("#include <sys/auxv.h>\nint release(int *); int refs;
            int main(int n, char **v) {{ __atomic_fetch_add(&refs, 1, 5); return {test} && release(&n); }}")
    };
    for options in ["", "-no-pie", "-static"] {
        let verdict = |test: &str, flags| {
            build
                .compile("main", "", &main(test))
                .compile("release", flags, RELEASE);
            build
                .run(&format!("cc -s main.o release.o -o app {options}"))
                .merge("app")
        };
        let unguarded = ["Error unguarded-instructions app"];
        assert_eq!(verdict("n > 1", "-march=armv8.1-a"), unguarded, "{options}");
        assert_eq!(
            verdict("1", "-march=armv8.1-a"),
            ["Error exceeds-baseline app"],
            "{options}"
        );
        let tested = verdict("getauxval(AT_HWCAP) & HWCAP_ATOMICS", "-march=armv8.1-a");
        assert_eq!(tested, ["Note dispatch-assumed app"], "{options}");
        assert!(
            verdict("1", "")
                .iter()
                .all(|it| options == "-static" && it.starts_with("Note"))
        );
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn marked_data_is_skipped_and_the_lowest_architecture_is_found() {
    let build = cross();
    let lowest = |instruction: &str| {
        let source = format!("void f(void) {{ __asm__(\".arch armv9-a\\n{instruction}\"); }}");
        let lowest = build
            .compile("f", "", &source)
            .merged("f.o", "")
            .runs_on
            .unwrap();
        [vec![lowest.level], lowest.extra_features].concat()
    };
    assert_eq!(
        lowest("bl f; b 1f; .word 0xb8e00020; 1: paciasp"),
        ["armv8-a"]
    );
    assert_eq!(lowest("ldaddal w0, w0, [x1]"), ["armv8.1-a"]);
    assert_eq!(lowest("ldapr w0, [x1]; ptrue p0.b"), ["armv8.3-a", "sve"]);
    assert_eq!(lowest("match p0.b, p0/z, z0.b, z1.b"), ["armv9-a"]);
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn the_start_up_code_of_fast_math_is_found() {
    let build = cross();
    build.compile("release", "", RELEASE);
    let findings = |options| {
        build.run(&format!("cc -s -shared release.o -o lib.so {options}"));
        gist(&build.merged("lib.so", "").diagnostics)
    };
    assert_eq!(
        findings("-l:crtfastmath.o"),
        ["Warning denormals-flushed lib.so"]
    );
    assert_eq!(findings(""), SILENT);
}
