//! The peers that are programs of our own around libLLVM.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process;

pub(crate) struct Peers {
    folder: PathBuf,
}

impl Peers {
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub(crate) fn lazy_loader(&self, files: &[PathBuf]) -> Result<Command> {
        let mut command = self.built("lazy_loader", include_str!("../peers/lazy_loader.cpp"))?;
        command.args(files);
        Ok(command)
    }

    pub(crate) fn demangler(&self) -> Result<Command> {
        self.built("demangler", include_str!("../peers/demangler.cpp"))
    }

    fn built(&self, name: &str, source: &str) -> Result<Command> {
        let binary = self.folder.join(name);
        let built_from = binary.with_extension("built");
        if !fs::read_to_string(&built_from).is_ok_and(|text| text == source) {
            eprintln!("building {name}");
            let file = binary.with_extension("cpp");
            fs::create_dir_all(&self.folder)?;
            fs::write(&file, source)?;
            let wanted = ["--cxxflags", "--ldflags", "--libs"];
            let flags = process::stdout(Command::new("llvm-config-22").args(wanted))?;
            let mut compile = Command::new("clang++-22");
            compile.arg("-O2").arg(&file).arg("-o").arg(&binary);
            process::run(compile.args(flags.split_whitespace()))?;
            fs::rename(file, built_from)?;
        }
        Ok(Command::new(binary))
    }
}
