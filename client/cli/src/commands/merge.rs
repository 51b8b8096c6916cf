//! `subtarget merge`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use subtarget_proto::v1::{
    DispatchedFile, LowestProcessor, MergeTargetFeaturesRequest, MergeTargetFeaturesResponse,
    Module, Requirement,
};

use crate::dispatched::{Dispatched, Picked};
use crate::failure::{Result, Verdict};
use crate::output::{Report, tally};
use crate::policy::Policy;
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The modules, in link order; every member of an archive counts
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    /// Files, or members as in `libx.a(*_avx2.o)`, whose code is chosen at run time
    #[arg(
        long,
        value_name = "GLOB",
        env = "SUBTARGET_DISPATCHED",
        value_delimiter = ','
    )]
    dispatched: Vec<Dispatched>,

    #[command(flatten)]
    policy: Policy,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(options: &Options) -> Result<Verdict> {
    let Options {
        files,
        dispatched,
        policy,
        query,
    } = options;
    policy.validate()?;
    let mut response = query
        .backend()?
        .ask_about(files, |modules| MergeTargetFeaturesRequest {
            toolchain: query.toolchain(),
            dispatched: dispatched_files(dispatched, &modules),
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

fn dispatched_files(patterns: &[Dispatched], modules: &[Module]) -> Vec<DispatchedFile> {
    let picked = (0..).zip(modules).map(|(position, Module { name, .. })| {
        // The member of a thin archive is a module of its own, named `ARCHIVE(MEMBER)`.
        let halves = name
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once('('));
        let as_member = |(archive, member): (&str, &str)| {
            Picked::by(patterns, Path::new(member), Some(Path::new(archive))).whole
        };
        let mut picked = Picked::by(patterns, Path::new(name), None);
        picked.whole |= halves.is_some_and(as_member);
        (position, picked)
    });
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

fn describe(response: &MergeTargetFeaturesResponse, report: &mut Report) {
    if response.ok && !response.unchecked.is_empty() {
        let (tally, unchecked) = (tally(&response.diagnostics), response.unchecked.join(", "));
        report.verdict(
            Verdict::Sound,
            "no fault found",
            &format!("{tally}; not checked: {unchecked}"),
        );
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
