//! Holds subtarget's merge against what libLLVM reads in the same modules.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use subtarget_proto::v1::MergeTargetFeaturesResponse;

use crate::peers::Peers;
use crate::process;

/// Features in the workloads that are no extensions.
const MODES: [&str; 2] = ["64bit", "relax"];

/// What one module needs, according to libLLVM.
#[derive(Debug, PartialEq)]
pub(crate) struct Needs {
    abi: String,
    extensions: BTreeSet<String>,
    /// The functions that need more than `extensions`.
    overrides: usize,
}

pub(crate) fn read(peers: &Peers, files: &[PathBuf]) -> Result<Vec<Needs>> {
    let needs = parse(&process::stdout(&mut peers.lazy_loader(files)?)?)?;
    ensure!(needs.len() == files.len(), "the peer skipped a module");
    Ok(needs)
}

fn parse(listing: &str) -> Result<Vec<Needs>> {
    let mut modules = Vec::new();
    for line in listing.lines() {
        match line.split('\t').collect::<Vec<_>>().as_slice() {
            ["module", abi, isas @ ..] => modules.push(Needs {
                abi: abi.to_string(),
                extensions: isas.iter().flat_map(|isa| extensions(isa)).collect(),
                overrides: 0,
            }),
            ["group", features, functions @ ..] => {
                let module: &mut Needs = modules.last_mut().context("a group has no module")?;
                let mut enabled = features.split(',').filter_map(|it| it.strip_prefix('+'));
                if enabled.any(|it| !MODES.contains(&it) && !module.extensions.contains(it)) {
                    module.overrides += functions.len();
                }
            }
            _ => bail!("the peer printed {line:?}"),
        }
    }
    Ok(modules)
}

/// The names in a canonical ISA string, such as `rv64i2p1_zvl128b1p0`.
fn extensions(isa: &str) -> impl Iterator<Item = String> {
    let is_digit = |character: char| character.is_ascii_digit();
    let versioned = isa.trim_start_matches("rv64").split('_');
    versioned
        .filter_map(|extension| extension.rsplit_once('p'))
        .map(move |(name, _)| name.trim_end_matches(is_digit).to_owned())
}

/// `modules` are the merge's inputs in order, under the names that it was given.
pub(crate) fn verify<'a>(
    merge: &MergeTargetFeaturesResponse,
    modules: impl IntoIterator<Item = (&'a PathBuf, &'a Needs)>,
) -> Result<()> {
    ensure!(merge.ok, "the merge is unsound: {:?}", merge.diagnostics);
    let (mut requirements, mut overrides) = (BTreeMap::new(), BTreeMap::new());
    for (path, needs) in modules {
        let name = path.to_str().context("a path is not UTF-8")?;
        agree("the ABI", &merge.abi, &needs.abi)?;
        for extension in &needs.extensions {
            requirements.entry(extension).or_insert((name, 0)).1 += 1;
        }
        if needs.overrides > 0 {
            overrides.insert(name, needs.overrides);
        }
    }

    let union = requirements.keys().map(|name| name.to_string()).collect();
    let arch: BTreeSet<_> = extensions(&merge.arch).collect();
    agree("the ISA", arch, union)?;
    let required = merge.requirements.iter();
    let required = required.map(|it| (&it.feature, (&*it.first_module, it.module_count)));
    agree("the requirements", required.collect(), requirements)?;
    let mut overridden = BTreeMap::new();
    for group in &merge.function_overrides {
        *overridden.entry(&*group.module).or_default() += group.functions.len();
    }
    agree("the functions that need more", overridden, overrides)
}

pub(crate) fn agree<T: PartialEq + Debug>(what: &str, ours: T, peers: T) -> Result<()> {
    ensure!(
        ours == peers,
        "the answers differ in {what}\n  subtarget: {:.2000}\n  expected:  {:.2000}",
        format!("{ours:?}"),
        format!("{peers:?}"),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use subtarget_proto::v1::{FunctionOverride, Requirement};

    use super::*;

    const LISTING: &str = "module\tlp64\trv64i2p1\n\
        group\t+64bit,+i,-zbb\tplain\n\
        group\t+i,+zbb\tfast\tfaster\n\
        module\tlp64\trv64i2p1\trv64i2p1_zicbop1p0\n";

    fn right_answer() -> MergeTargetFeaturesResponse {
        let requirement = |feature: &str, first_module: &str, module_count| Requirement {
            feature: feature.into(),
            first_module: first_module.into(),
            module_count,
        };
        MergeTargetFeaturesResponse {
            ok: true,
            abi: "lp64".into(),
            arch: "rv64i2p1_zicbop1p0".into(),
            requirements: vec![requirement("i", "a", 2), requirement("zicbop", "b", 1)],
            function_overrides: vec![FunctionOverride {
                module: "a".into(),
                functions: vec!["fast".into(), "faster".into()],
                extra_features: vec!["zbb".into()],
            }],
            ..Default::default()
        }
    }

    #[test]
    fn only_the_right_answer_passes() {
        let (paths, needs) = (["a", "b"].map(PathBuf::from), parse(LISTING).unwrap());
        verify(&right_answer(), paths.iter().zip(&needs)).unwrap();

        let faults: [fn(&mut MergeTargetFeaturesResponse); 6] = [
            |merge| merge.ok = false,
            |merge| merge.abi = "lp64d".into(),
            |merge| merge.arch = "rv64i2p1".into(),
            |merge| merge.requirements[0].module_count = 1,
            |merge| merge.requirements[1].first_module = "a".into(),
            |merge| merge.function_overrides.clear(),
        ];
        for fault in faults {
            let mut merge = right_answer();
            fault(&mut merge);
            assert!(verify(&merge, paths.iter().zip(&needs)).is_err());
        }
    }
}
