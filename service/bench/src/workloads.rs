//! The inputs. Each folder is made when a row first needs it, and kept.

pub(crate) mod native;
mod source;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use crate::process::{run, stdout};

const UNITS: usize = 60;
const PACKAGES: usize = 20;
const ARCHS: [&str; 6] = [
    "rv64gc",
    "rv64gc_zba_zbb_zbs",
    "rva22u64",
    "rv64gc",
    "rv64gcv",
    "rva23u64",
];

pub(crate) struct Workloads {
    root: PathBuf,
}

/// Modules linked into one.
pub(crate) struct Program {
    pub bitcode: PathBuf,
    pub text: PathBuf,
}

impl Workloads {
    pub(crate) fn at(root: &Path) -> Result<Self> {
        fs::create_dir_all(root)?;
        let root = root.canonicalize()?;
        Ok(Self { root })
    }

    /// riscv64 glibc.
    pub(crate) fn archive(&self) -> Result<PathBuf> {
        let folder = self.folder("objects", |folder| {
            let found = stdout(clang().arg("-print-file-name=libc.a"))?;
            fs::copy(found.trim(), folder.join("libc.a")).context("riscv64 glibc is missing")?;
            Ok(())
        })?;
        Ok(folder.join("libc.a"))
    }

    /// ThinLTO modules that link together. Each is named `PACKAGE-UNIT.bc`, and has `PACKAGE` in
    /// all its symbols.
    pub(crate) fn modules(&self) -> Result<Vec<PathBuf>> {
        list(&self.folder("bitcode", make_modules)?)
    }

    /// The modules that have debug information.
    pub(crate) fn program(&self) -> Result<Program> {
        self.linked_program("large", 1)
    }

    pub(crate) fn tenth_of_program(&self) -> Result<Program> {
        self.linked_program("large-tenth", 10)
    }

    /// The members of [`Self::archive`] ten times over.
    pub(crate) fn tenfold_archive(&self) -> Result<PathBuf> {
        let archive = self.archive()?;
        let folder = self.folder("objects-tenfold", |folder| {
            let mut append = Command::new("llvm-ar-22");
            append.arg("qcL").arg(folder.join("libc.a"));
            run(append.args([&archive; 10])).map(drop)
        })?;
        Ok(folder.join("libc.a"))
    }

    /// [`Self::modules`] ten times over and in the same order, each time with other symbols.
    pub(crate) fn tenfold_modules(&self) -> Result<Vec<PathBuf>> {
        let modules = self.modules()?;
        list(&self.folder("bitcode-tenfold", |folder| {
            for path in &modules {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let (package, unit) = name.split_once('-').context("a module has no package")?;
                let module = fs::read(path)?;
                for initial in 'A'..='J' {
                    let renamed =
                        String::from_iter([initial].into_iter().chain(package.chars().skip(1)));
                    let copy = rename(&module, package, &renamed)?;
                    fs::write(folder.join(format!("{renamed}-{unit}")), copy)?;
                }
            }
            Ok(())
        })?)
    }

    fn linked_program(&self, name: &str, divisor: u64) -> Result<Program> {
        let folder = self.folder(name, |folder| {
            let mut link = Command::new("llvm-link-22");
            link.args(share_with_debug_information(self.modules()?, divisor)?);
            link.args(["--disable-verify", "-o", "program.bc"]);
            run(link.current_dir(folder))?;
            let mut disassemble = Command::new("llvm-dis-22");
            run(disassemble.arg("program.bc").current_dir(folder)).map(drop)
        })?;
        Ok(Program {
            bitcode: folder.join("program.bc"),
            text: folder.join("program.ll"),
        })
    }

    /// A folder gets its name only once it is complete.
    fn folder(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.root.join(name);
        if !folder.exists() {
            eprintln!("making {}", folder.display());
            let draft = tempfile::tempdir_in(&self.root)?;
            make(draft.path())?;
            fs::rename(draft.path(), &folder)?;
        }
        Ok(folder)
    }
}

pub(crate) fn clang() -> Command {
    let mut command = Command::new("clang-22");
    command.args(["--target=riscv64-linux-gnu", "-O2"]);
    command
}

pub(crate) fn total_bytes(files: &[PathBuf]) -> Result<u64> {
    files.iter().map(|file| Ok(file.metadata()?.len())).sum()
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<Result<Vec<_>>>()?;
    ensure!(!files.is_empty(), "{} is empty", folder.display());
    files.sort();
    Ok(files)
}

fn make_modules(folder: &Path) -> Result<()> {
    let build = tempfile::tempdir()?;
    for unit in 0..UNITS {
        let file = format!("unit{unit:02}.c");
        fs::write(build.path().join(&file), source::unit(unit, UNITS))?;
        let mut compile = clang();
        compile.arg(format!("-march={}", ARCHS[unit / 3 % ARCHS.len()]));
        compile.arg(if unit % 3 == 0 { "-g0" } else { "-g" });
        compile.args(["-flto=thin", "-fPIC", "-fdebug-compilation-dir=."]);
        run(compile
            .args(["-c", &file, "-o", "unit.bc"])
            .current_dir(&build))?;

        let module = fs::read(build.path().join("unit.bc"))?;
        for package in (0..PACKAGES).map(|number| format!("lib{number:04}")) {
            let copy = rename(&module, source::PACKAGE, &package)?;
            fs::write(folder.join(format!("{package}-unit{unit:02}.bc")), copy)?;
        }
    }
    Ok(())
}

/// Bitcode keeps names as plain bytes, so one may be overwritten by another of its length.
fn rename(module: &[u8], from: &str, to: &str) -> Result<Vec<u8>> {
    let mut renamed = module.to_vec();
    for at in memmem::find_iter(module, from) {
        renamed[at..at + from.len()].copy_from_slice(to.as_bytes());
    }
    ensure!(renamed != module, "a module has no symbol with {from}");
    Ok(renamed)
}

/// The first of the modules with debug information, up to `1 / divisor` of their bytes.
fn share_with_debug_information(modules: Vec<PathBuf>, divisor: u64) -> Result<Vec<PathBuf>> {
    let (mut chosen, mut totals, mut total) = (Vec::new(), Vec::new(), 0);
    for path in modules {
        let module = fs::read(&path)?;
        if memmem::find(&module, b"Dwarf Version").is_some() {
            total += module.len() as u64;
            totals.push(total);
            chosen.push(path);
        }
    }
    chosen.truncate(totals.partition_point(|&bytes| bytes <= total / divisor));
    Ok(chosen)
}
