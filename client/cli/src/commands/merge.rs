//! `subtarget merge`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use subtarget_proto::v1::{
    DispatchedFile, LowestProcessor, MergeTargetFeaturesRequest, MergeTargetFeaturesResponse,
    Requirement,
};

use crate::failure::{Result, Verdict};
use crate::file_pattern::{Picked, Place};
use crate::input::Input;
use crate::output::Report;
use crate::policy::{self, Policy};
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The modules, in link order; every member of an archive counts
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    #[command(flatten)]
    policy: policy::Options,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(
    Options {
        files,
        policy,
        query,
    }: &Options,
) -> Result<Verdict> {
    policy.validate()?;
    let policy = policy.read()?;
    let response = query.backend()?.ask_about_inputs(files, |inputs| {
        let places = Vec::from_iter(inputs.iter().map(Input::place));
        MergeTargetFeaturesRequest {
            toolchain: query.toolchain(),
            modules: inputs.iter().map(Input::module).collect(),
            baseline: policy.baseline(),
            baselines: policy.baselines(),
            dispatched: dispatched_files(&policy, &places),
            rulings: policy.rulings(&places),
        }
    })?;
    let verdict = Verdict::of(&response.diagnostics);
    query
        .format
        .print("MergeTargetFeaturesResponse", response, describe)?;
    Ok(verdict)
}

fn dispatched_files(policy: &Policy, places: &[Place]) -> Vec<DispatchedFile> {
    let picked = (0..).zip(places.iter().map(|&place| policy.dispatched(place)));
    let files = picked.filter(|(_, picked)| !picked.is_empty());
    let entry = |(module, Picked { whole, members })| DispatchedFile {
        module,
        members: if whole { Vec::new() } else { members },
    };
    files.map(entry).collect()
}

/// Such as `x86-64-v3` or `armv8-a with sve`.
pub(super) fn spelled(lowest: Option<&LowestProcessor>) -> String {
    match lowest {
        None => String::new(),
        Some(lowest) if lowest.extra_features.is_empty() => lowest.level.clone(),
        Some(lowest) => format!("{} with {}", lowest.level, lowest.extra_features.join(", ")),
    }
}

fn by_origin(report: &mut Report, first_header: &'static str, requirements: &[Requirement]) {
    let mut by_origin: BTreeMap<(u32, &str), Vec<&str>> = BTreeMap::new();
    for requirement in requirements {
        let origin = (requirement.module_count, requirement.first_module.as_str());
        by_origin
            .entry(origin)
            .or_default()
            .push(&requirement.feature);
    }
    // What few modules need comes first: that is where a stray flag shows.
    let rows: Vec<_> = by_origin.into_iter().collect();
    report.table(
        [first_header, "MODULES", "FEATURES"],
        &rows,
        |report, ((count, first), features)| {
            [first.to_string(), count.to_string(), report.list(features)]
        },
    );
}

pub(super) fn describe(response: &MergeTargetFeaturesResponse, report: &mut Report) {
    if response.ok && !response.unchecked.is_empty() {
        report.no_fault_found(&response.diagnostics, &response.unchecked);
    } else {
        report.soundness(&response.diagnostics);
    }
    let recorded = if response.linker_arch == response.arch {
        ""
    } else {
        &response.linker_arch
    };
    report.fields(&[
        ("abi", &response.abi),
        ("needs", &response.arch),
        ("recorded", recorded),
        ("runs on", &spelled(response.runs_on.as_ref())),
    ]);

    by_origin(report, "FIRST NEEDED BY", &response.requirements);
    by_origin(report, "FIRST USED BY", &response.uses);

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
