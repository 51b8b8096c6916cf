//! The x86-64 inputs: two programs to link, and many real objects.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use memchr::memmem;
use object::read::archive::ArchiveFile;

use super::{Workloads, list};
use crate::process::{run, stdout};

pub(crate) const MANY_OBJECTS: usize = 30_000;

const LARGE_PROGRAM: &str = r#"
extern "C" {
void LLVMInitializeX86Target(), LLVMInitializeAArch64Target();
void *LLVMRunPasses(void *, const char *, void *, void *);
}
int main(int count, char **words) {
  LLVMInitializeX86Target();
  LLVMInitializeAArch64Target();
  return count > EDITION && LLVMRunPasses(nullptr, words[1], nullptr, nullptr);
}
"#;

const SMALL_PROGRAM: &str = r#"
#include <iostream>
#include <map>
#include <string>
int main(int count, char **words) {
  std::map<std::string, int> seen;
  for (int at = 1; at < count; at++) std::cout << ++seen[words[at]] << '\n';
}
"#;

/// Compiles the `main` of the large link. Each edition is another file.
pub(crate) fn compile_large_program(object: &Path, edition: usize) -> Result<()> {
    compile(
        &LARGE_PROGRAM.replace("EDITION", &edition.to_string()),
        object,
    )
}

pub(crate) fn compile_small_program(object: &Path) -> Result<()> {
    compile(SMALL_PROGRAM, object)
}

fn compile(source: &str, object: &Path) -> Result<()> {
    let file = object.with_extension("cpp");
    fs::write(&file, source)?;
    let mut compile = Command::new("g++");
    run(compile.args(["-O2", "-c"]).arg(file).arg("-o").arg(object)).map(drop)
}

/// The arguments that name the libraries of the large link.
pub(crate) fn large_program_libraries() -> Result<Vec<OsString>> {
    llvm_config("--ldflags --libs --system-libs x86 aarch64 passes")
}

fn llvm_config(arguments: &str) -> Result<Vec<OsString>> {
    let mut command = Command::new("llvm-config-22");
    let words = stdout(command.arg("--link-static").args(arguments.split(' ')))?;
    Ok(words.split_whitespace().map(OsString::from).collect())
}

impl Workloads {
    /// The members of LLVM's static libraries, over and over. Each round has its own symbols.
    pub(crate) fn real_objects(&self) -> Result<Vec<PathBuf>> {
        list(&self.folder("real-objects", |folder| {
            let archives = llvm_config("--libfiles")?.into_iter().map(fs::read);
            let archives = archives.collect::<Result<Vec<_>, _>>()?;
            let mut members = Vec::new();
            for bytes in &archives {
                for member in ArchiveFile::parse(&**bytes)?.members() {
                    members.push(member?.data(&**bytes)?);
                }
            }
            let rounds = (b'a'..=b'z').flat_map(|mark| members.iter().map(move |it| (mark, it)));
            let mut objects = rounds.map(|(mark, member)| renamed(member, mark));
            for number in 0..MANY_OBJECTS {
                let object = objects.next().context("LLVM has too few objects")?;
                fs::write(folder.join(format!("{number:05}.o")), object)?;
            }
            Ok(())
        })?)
    }
}

/// Puts `mark` into every name that holds LLVM's namespace or the prefix of its C functions.
fn renamed(object: &[u8], mark: u8) -> Vec<u8> {
    let mut renamed = object.to_vec();
    for start in ["4llvm", "LLVM"] {
        for at in memmem::find_iter(object, start) {
            renamed[at + start.len() - 1] = mark;
        }
    }
    renamed
}
