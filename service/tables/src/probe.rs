//! Builds and runs `probe.cpp` against one LLVM release.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, output};

/// Any release can be probed with it.
const COMPILER: &str = "clang++-22";

/// One line that the probe prints. Its values are a set, to which other lines may add.
pub(crate) struct Row {
    pub(crate) table: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) values: Vec<String>,
}

impl Row {
    pub(crate) fn parse(line: &str) -> Result<Self> {
        let fields: Vec<String> = line.split('\t').map(str::to_owned).collect();
        match &fields[..] {
            [table, kind, name, values @ ..] if !line.contains(' ') => Ok(Self {
                table: table.clone(),
                kind: kind.clone(),
                name: name.clone(),
                values: values.to_vec(),
            }),
            _ => Err(format!("the probe printed {line:?}").into()),
        }
    }
}

pub(crate) fn run(major: u32) -> Result<Vec<Row>> {
    let config = |options: &[&str]| -> Result<String> {
        let printed = output(Command::new(format!("llvm-config-{major}")).args(options))?;
        Ok(printed.trim().to_owned())
    };
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("probe.cpp"), folder.path().join("probe"));
    fs::write(&source, include_str!("probe.cpp"))?;
    let flags = config(&["--cxxflags", "--ldflags", "--libs"])?;
    let mut compiler = Command::new(COMPILER);
    compiler.arg(&source).arg("-o").arg(&program);
    compiler.arg(format!("-Wl,-rpath,{}", config(&["--libdir"])?));
    output(compiler.args(flags.split_whitespace()))?;

    let printed = output(&mut Command::new(program))?;
    let mut rows = printed
        .lines()
        .map(Row::parse)
        .collect::<Result<Vec<_>>>()?;
    let header = Path::new(&config(&["--includedir"])?).join("llvm/BinaryFormat/ELF.h");
    let header = fs::read_to_string(header)?;
    for row in rows.iter_mut().filter(|row| row.kind == "gpu-number") {
        row.values = vec![gpu_number(&header, &row.table, &row.name)?.to_owned()];
    }
    Ok(rows)
}

/// The number that stands for an AMD GPU in `e_flags`.
fn gpu_number<'a>(elf_header: &'a str, back_end: &str, gpu: &str) -> Result<&'a str> {
    let constant = format!("EF_AMDGPU_MACH_{back_end}_{gpu}");
    let constant = constant.to_uppercase().replace('-', "_");
    let assignments = elf_header.lines().filter_map(|line| line.split_once('='));
    let mut values = assignments.filter(|(name, _)| name.trim() == constant);
    let (_, value) = values.next().ok_or(format!("ELF.h lacks {constant}"))?;
    Ok(value.trim_matches([' ', ',']))
}
