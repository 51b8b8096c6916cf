//! Builds and runs `probe.cpp` against one LLVM release.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;

/// The records of one kind about one back end: values by name.
pub(crate) type Records = BTreeMap<String, Vec<String>>;

pub(crate) struct Facts {
    /// Such as `22.1.8`.
    pub(crate) version: String,
    records: BTreeMap<(String, String), Records>,
    elf_header: String,
}

impl Facts {
    pub(crate) fn get(&self, back_end: &str, kind: &str) -> &Records {
        static NONE: Records = Records::new();
        let key = (back_end.to_owned(), kind.to_owned());
        self.records.get(&key).unwrap_or(&NONE)
    }

    /// The number that stands for an AMD GPU in `e_flags`.
    pub(crate) fn gpu_number(&self, back_end: &str, gpu: &str) -> Result<&str> {
        let constant = format!("EF_AMDGPU_MACH_{back_end}_{gpu}");
        let constant = constant.to_uppercase().replace('-', "_");
        let assignments = self
            .elf_header
            .lines()
            .filter_map(|line| line.split_once('='));
        let mut values = assignments.filter(|(name, _)| name.trim() == constant);
        let (_, value) = values.next().ok_or(format!("ELF.h lacks {constant}"))?;
        Ok(value.trim_matches([' ', ',']))
    }
}

pub(crate) fn run(major: u32) -> Result<Facts> {
    let config = |options: &[&str]| -> Result<String> {
        let printed = output(Command::new(format!("llvm-config-{major}")).args(options))?;
        Ok(printed.trim().to_owned())
    };
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("probe.cpp"), folder.path().join("probe"));
    fs::write(&source, include_str!("probe.cpp"))?;
    let flags = config(&["--cxxflags", "--ldflags", "--libs"])?;
    let mut compiler = Command::new(format!("clang++-{major}"));
    compiler.arg(&source).arg("-o").arg(&program);
    output(compiler.args(flags.split_whitespace()))?;

    let header = Path::new(&config(&["--includedir"])?).join("llvm/BinaryFormat/ELF.h");
    Ok(Facts {
        version: config(&["--version"])?,
        records: parse(&output(&mut Command::new(program))?)?,
        elf_header: fs::read_to_string(header)?,
    })
}

fn parse(printed: &str) -> Result<BTreeMap<(String, String), Records>> {
    let mut all: BTreeMap<_, Records> = BTreeMap::new();
    for line in printed.lines() {
        let fields: Vec<String> = line.split('\t').map(str::to_owned).collect();
        let [back_end, kind, name, values @ ..] = fields.as_slice() else {
            return Err(format!("the probe printed {line:?}").into());
        };
        let records = all.entry((back_end.clone(), kind.clone())).or_default();
        if kind == "feature" && records.contains_key(name) {
            return Err(format!("{back_end} has two features named {name}").into());
        }
        let held = records.entry(name.clone()).or_default();
        held.extend_from_slice(values);
    }
    Ok(all)
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let done = command
        .output()
        .map_err(|error| format!("cannot run {program}: {error}"))?;
    if !done.status.success() {
        let errors = String::from_utf8_lossy(&done.stderr);
        return Err(format!("{program} failed ({}):\n{errors}", done.status).into());
    }
    Ok(String::from_utf8(done.stdout)?)
}
