//! The objects, archives, shared libraries and bitcode installed on this machine are ordinary
//! files: each must be read, and none may be called unsound by itself.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, slice};

use subtarget_proto::v1::diagnostic::Severity;
use subtarget_proto::v1::{
    Diagnostic, InspectModulesRequest, MergeTargetFeaturesRequest, ModuleSummary,
    ResolveAttributeSectionsRequest,
};
use subtarget_server::answer_locally;

use crate::round::module;

/// Of each kind, unless `SUBTARGET_LIVE_ALL_FILES` is set.
const SAMPLE: usize = 25;
const MAGIC_NUMBERS: [&[u8]; 3] = [b"\x7fELF", b"!<ar", b"BC\xc0\xde"];
/// Each as `e_machine` and as the start of a triple.
const WITH_RULES: [(u32, &str); 6] = [
    (3, "i686"),
    (40, "arm"),
    (62, "x86_64"),
    (183, "aarch64"),
    (224, "amdgcn"),
    (243, "riscv"),
];

#[test]
#[ignore = "needs installed libraries"]
fn installed_files_get_no_false_error() {
    let sysroot = Command::new("rustc").arg("--print=sysroot").output();
    let sysroot = String::from_utf8(sysroot.unwrap().stdout).unwrap();
    let mut by_kind = BTreeMap::new();
    for root in ["/usr", sysroot.trim()] {
        collect(Path::new(root), &mut by_kind);
    }
    assert!(by_kind.contains_key("rlib") && by_kind.contains_key("so"));

    let mut failures = Vec::new();
    for (kind, mut paths) in by_kind {
        paths.sort();
        paths.dedup();
        if env::var_os("SUBTARGET_LIVE_ALL_FILES").is_none() {
            fastrand::Rng::with_seed(1).shuffle(&mut paths);
            paths.truncate(SAMPLE);
        }
        let mut tally = Tally::default();
        for path in &paths {
            if let Err(why) = check(path, &mut tally) {
                failures.push(format!("{}: {why}", path.display()));
            }
        }
        println!("{} .{kind} files: {tally:?}", paths.len());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Follows no links, and passes over what it may not read.
fn collect(folder: &Path, by_kind: &mut BTreeMap<&str, Vec<PathBuf>>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, file_type) = (entry.path(), entry.file_type().unwrap());
        if file_type.is_dir() {
            collect(&path, by_kind);
        } else if let Some(kind) = kind_of(&path).filter(|_| file_type.is_file())
            && has_magic_number(&path)
        {
            by_kind.entry(kind).or_default().push(path);
        }
    }
}

fn kind_of(path: &Path) -> Option<&'static str> {
    let endings = path.file_name()?.to_str()?.split('.').skip(1);
    let kinds = ["a", "bc", "o", "rlib", "so"];
    let mut known = endings.filter_map(|ending| kinds.into_iter().find(|&kind| kind == ending));
    known.next()
}

/// Some libraries are linker scripts.
fn has_magic_number(path: &Path) -> bool {
    let mut head = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut head));
    read.is_ok() && MAGIC_NUMBERS.contains(&&head[..])
}

#[derive(Debug, Default)]
struct Tally {
    modules: usize,
    files_only_inspected: usize,
}

fn check(path: &PathBuf, tally: &mut Tally) -> Result<(), String> {
    let (modules, paths) = (vec![module("file")], slice::from_ref(path));
    let refusal = |status: tonic::Status| status.message().to_owned();

    let inspect = InspectModulesRequest {
        modules: modules.clone(),
    };
    let summaries = answer_locally(inspect, paths).map_err(refusal)?.modules;
    tally.modules += summaries.len();
    // A ThinLTO index is bitcode without a target.
    if !summaries.iter().all(has_rules) {
        tally.files_only_inspected += 1;
        return Ok(());
    }

    let merge = MergeTargetFeaturesRequest {
        modules: modules.clone(),
        ..Default::default()
    };
    no_error(&answer_locally(merge, paths).map_err(refusal)?.diagnostics)?;
    let attributes = ResolveAttributeSectionsRequest {
        modules,
        ..Default::default()
    };
    let resolved = answer_locally(attributes, paths).map_err(refusal)?;
    no_error(&resolved.diagnostics)
}

fn has_rules(module: &ModuleSummary) -> bool {
    let mut known = WITH_RULES.iter();
    known.any(|&(machine, arch)| module.elf_machine == machine || module.triple.starts_with(arch))
}

fn no_error(diagnostics: &[Diagnostic]) -> Result<(), String> {
    let mut all = diagnostics.iter();
    match all.find(|found| found.severity() == Severity::Error) {
        Some(error) => Err(format!("{}: {}", error.code, error.message)),
        None => Ok(()),
    }
}
