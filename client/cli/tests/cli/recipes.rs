//! The recipes for build systems in `examples/link`. Each stops the unsound build, and runs the sound one.

use std::fs;

use tempfile::TempDir;

use crate::support::{command, feed, run, workspace};

#[track_caller]
fn assert_stops(folder: &TempDir, build: &str, status: i32, program: &str) {
    run(folder, build).expect(status, &["error[exceeds-baseline]", "bits."]);
    assert!(!folder.path().join(program).exists());
}

#[track_caller]
fn assert_builds(folder: &TempDir, build: &str, program: &str) {
    assert_eq!(run(folder, build).expect(0, &[]).stderr, "");
    assert!(folder.path().join(program).exists());
}

#[test]
#[ignore = "needs make, clang-22, lld-22 and riscv64 glibc"]
fn make() {
    let folder = workspace();
    assert_stops(&folder, "make", 2, "app");
    assert_builds(&folder, "make -B BITS_ARCH=rv64gc", "app");
}

#[test]
#[ignore = "needs cmake, make, clang-22, lld-22 and riscv64 glibc"]
fn cmake() {
    let folder = workspace();
    run(&folder, "cmake -B build").expect(0, &[]);
    assert_stops(&folder, "cmake --build build", 2, "build/app");
    run(&folder, "cmake -B build -DBITS_ARCH=rv64gc").expect(0, &[]);
    assert_builds(&folder, "cmake --build build", "build/app");
}

#[test]
#[ignore = "needs cmake, make and a C++ compiler"]
fn cmake_covers_cxx_and_earlier_targets() {
    let folder = workspace();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    write("sub/other.cpp", "int other() { return 0; }");
    write(
        "sub/CMakeLists.txt",
        "add_library(other other.cpp)\nadd_executable(app ../main.c)\ntarget_link_libraries(app other)",
    );
    write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(app C CXX)\nadd_subdirectory(sub)\n\
         include(subtarget.cmake)\nsubtarget_check_links()",
    );
    run(&folder, "cmake -B build").expect(0, &[]);
    run(&folder, "cmake --build build").expect(2, &["error[undefined-symbol]"]);
}

#[test]
#[ignore = "needs meson, ninja and riscv64 gcc"]
fn meson() {
    let folder = workspace();
    run(&folder, "meson setup build --cross-file riscv64.ini").expect(0, &[]);
    assert_stops(&folder, "meson compile -C build", 1, "build/app");
    run(&folder, "meson configure build -Dbits_arch=rv64gc").expect(0, &[]);
    assert_builds(&folder, "meson compile -C build", "build/app");
}

#[test]
#[ignore = "needs autoconf, make and riscv64 gcc"]
fn autoconf() {
    let folder = workspace();
    run(&folder, "autoconf").expect(0, &[]);
    let configure = |launcher: &str| {
        let line =
            format!("sh configure --host=riscv64-linux-gnu 'CC={launcher}riscv64-linux-gnu-gcc'");
        let found = run(&folder, &line)
            .expect(0, &["no_such_function... no"])
            .stdout;
        found.replace("subtarget check --baseline rv64gc --run -- ", "")
    };
    assert_eq!(
        configure(""),
        configure("subtarget check --baseline rv64gc --run -- ")
    );
    assert_stops(&folder, "make -f configured.mk", 2, "app");
    assert_builds(&folder, "make -f configured.mk -B BITS_ARCH=rv64gc", "app");
}

#[test]
#[ignore = "needs cargo on x86-64 Linux"]
fn cargo() {
    let folder = workspace();
    run(&folder, "cargo new --vcs none hello").expect(0, &[]);
    let build = |flags: &str| {
        let mut cargo = command(folder.path().join("hello"), "cargo run --target-dir target");
        let linker = folder.path().join("checked-cc");
        cargo.env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", linker);
        cargo.env_remove("CARGO_BUILD_BUILD_DIR");
        feed(cargo.env("RUSTFLAGS", flags), b"")
    };
    build("-C link-arg=-lnowhere").expect(101, &["error: cannot find -lnowhere (libnowhere.so"]);
    let built = build("-W linker-messages").expect(0, &["Hello, world!"]);
    assert!(!built.stderr.contains("warning"), "{built:?}");
}
