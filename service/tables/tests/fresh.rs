use std::process::Command;

#[test]
#[ignore = "needs clang and llvm-dev 19 and 22"]
fn the_committed_tables_match_the_installed_toolchains() {
    let generator = env!("CARGO_BIN_EXE_subtarget-tables");
    let done = Command::new(generator)
        .args(["--check", "19", "22"])
        .output()
        .unwrap();
    assert!(
        done.status.success(),
        "run `cargo run -p subtarget-tables`:\n{}",
        String::from_utf8_lossy(&done.stderr)
    );
}
