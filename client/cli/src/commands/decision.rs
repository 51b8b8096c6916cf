//! `subtarget decision`.

use std::process::ExitCode;

use subtarget_proto::v1::get_decision_response::Decision;
use subtarget_proto::v1::{Diagnostic, GetDecisionRequest};

use super::{abi, attributes, check, inspect, kernels, library, merge};
use crate::connection;
use crate::failure::{Cause, Failure, Result, Verdict};
use crate::output::{Format, Report};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// From the server's log, or the `cache.key` of --json
    key: String,

    /// What to call its files, in order; no name is stored, so by default they are #0, #1, …
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connection: connection::Options,
}

pub(crate) fn run(options: Options) -> Result<ExitCode> {
    let request = GetDecisionRequest {
        key: options.key.trim().to_ascii_lowercase(),
        names: options.names,
    };
    let connection = options.connection.connect()?;
    let response = connection.call(async |client| client.query(request).await)?;
    let decision = response.decision.clone();
    let decision = decision.ok_or_else(|| Failure::usage("the decision is of an unknown kind"))?;
    let describe = |_: &_, report: &mut Report| describe(&decision, report);
    (options.format).print("GetDecisionResponse", response, describe)?;
    Ok(match (Verdict::of(findings(&decision)), &decision) {
        (Verdict::Sound, Decision::CheckLink(link)) if link.unjudged => Cause::Usage.into(),
        (verdict, _) => verdict.into(),
    })
}

fn findings(decision: &Decision) -> Vec<&Diagnostic> {
    let findings = match decision {
        Decision::CheckInlining(it) => &it.diagnostics,
        Decision::CheckLink(it) => &it.diagnostics,
        Decision::ComputeKernelLayout(it) => &it.diagnostics,
        Decision::ComputeTargetAbi(it) => &it.diagnostics,
        Decision::MergeTargetFeatures(it) => &it.diagnostics,
        Decision::ResolveAttributeSections(it) => &it.diagnostics,
        Decision::ResolveLibraryAttributes(it) => &it.diagnostics,
        Decision::DemangleVectorNames(it) => {
            return it.functions.iter().flat_map(|it| &it.diagnostics).collect();
        }
        Decision::MangleVectorNames(it) => {
            return it.names.iter().flat_map(|it| &it.diagnostics).collect();
        }
        Decision::InspectModules(_) => return Vec::new(),
    };
    findings.iter().collect()
}

fn describe(decision: &Decision, report: &mut Report) {
    match decision {
        Decision::CheckLink(it) => check::describe(it, None, report),
        Decision::ComputeKernelLayout(it) => kernels::describe(it, report),
        Decision::ComputeTargetAbi(it) => abi::describe(it, report),
        Decision::InspectModules(it) => inspect::describe(it, report),
        Decision::MergeTargetFeatures(it) => merge::describe(it, report),
        Decision::ResolveAttributeSections(it) => attributes::describe(it, "the linker", report),
        Decision::ResolveLibraryAttributes(it) => library::describe(it, report),
        // Their commands print parts of the question, which is not stored.
        Decision::CheckInlining(_)
        | Decision::DemangleVectorNames(_)
        | Decision::MangleVectorNames(_) => {
            let findings = Vec::from_iter(findings(decision).into_iter().cloned());
            report.soundness(&findings);
            report.diagnostics(&findings);
        }
    }
}
