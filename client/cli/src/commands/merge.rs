//! `subtarget merge`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use subtarget_proto::v1::{MergeTargetFeaturesRequest, MergeTargetFeaturesResponse};

use crate::failure::{Result, Verdict};
use crate::output::Report;
use crate::policy::Policy;
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The modules, in link order; every member of an archive counts
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    #[command(flatten)]
    policy: Policy,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(options: &Options) -> Result<Verdict> {
    let Options {
        files,
        policy,
        query,
    } = options;
    policy.validate()?;
    let mut response = query
        .backend()?
        .ask_about(files, |modules| MergeTargetFeaturesRequest {
            toolchain: query.toolchain(),
            modules,
            baseline: policy.baseline(),
        })?;
    let verdict = policy.apply(&mut response.diagnostics);
    response.ok = verdict == Verdict::Sound;
    query
        .format
        .print("MergeTargetFeaturesResponse", response, describe)?;
    Ok(verdict)
}

fn describe(response: &MergeTargetFeaturesResponse, report: &mut Report) {
    report.soundness(&response.diagnostics);
    let recorded = if response.linker_arch == response.arch {
        ""
    } else {
        &response.linker_arch
    };
    report.fields(&[
        ("abi", &response.abi),
        ("needs", &response.arch),
        ("recorded", recorded),
    ]);

    let mut by_origin: BTreeMap<(u32, &str), Vec<&str>> = BTreeMap::new();
    for requirement in &response.requirements {
        let origin = (requirement.module_count, requirement.first_module.as_str());
        by_origin
            .entry(origin)
            .or_default()
            .push(&requirement.feature);
    }
    // What few modules need comes first: that is where a stray flag shows.
    let rows: Vec<_> = by_origin.into_iter().collect();
    report.table(
        ["FIRST NEEDED BY", "MODULES", "FEATURES"],
        &rows,
        |report, ((count, first), features)| {
            [first.to_string(), count.to_string(), report.list(features)]
        },
    );

    let headers = ["MODULE", "FUNCTIONS THAT NEED MORE", "FEATURES"];
    report.table(headers, &response.function_overrides, |report, group| {
        [
            group.module.clone(),
            report.list(&group.functions),
            report.list(&group.extra_features),
        ]
    });
    report.diagnostics(&response.diagnostics);
}
