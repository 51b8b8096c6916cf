//! Tests of the readers through their public interface.

mod bitstream;
mod describe;
mod elf;
mod fixtures;
mod hostile;
mod linking;
mod llvm;
mod mutation;
mod text;

use std::fs;
use std::path::PathBuf;

use subtarget_readers::{Facts, Kinds, ReadError, Reader};

const FIXTURES: [&str; 21] = [
    "module.ll",
    "module.bc",
    "kernels.ll",
    "kernels.bc",
    "debug.bc",
    "darwin.bc",
    "split.bc",
    "riscv.o",
    "arm.o",
    "aarch64.o",
    "versions.so",
    "sectionless.so",
    "needs.so",
    "references.o",
    "qualified.ll",
    "qualified.bc",
    "thin-link.bc",
    "slim.o",
    "fat.o",
    "gnu.a",
    "bsd.a",
];

fn fixture_path(name: &str) -> PathBuf {
    let parts = [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", name];
    parts.iter().collect()
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(fixture_path(name)).unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Facts, ReadError> {
    Reader::default().read(bytes.as_ref(), Kinds::ALL)
}

/// Checks the lines of the file's description that begin with one of `topics`.
#[track_caller]
fn check(bytes: impl AsRef<[u8]>, topics: &[&str], expected: &[&str]) {
    let mut lines = describe::lines(&read(bytes).unwrap());
    lines.retain(|line| topics.iter().any(|topic| line.starts_with(topic)));
    assert_eq!(lines, expected);
}

#[track_caller]
fn check_refusal(bytes: impl AsRef<[u8]>, cause: &str) {
    let error = read(bytes).unwrap_err().to_string();
    assert!(error.contains(cause), "{error:?} lacks {cause:?}");
}
