//! `check --run`: runs the command, unless its result would be unsound.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{self, ExitCode, ExitStatus};

use subtarget_link::{Command, ErrorKind};
use subtarget_proto::v1::CheckLinkResponse;
use subtarget_proto::v1::diagnostic::Severity;

use super::judgement::Judgement;
use super::options::Options;
use super::stand_ins::Digests;
use super::{description, publisher};
use crate::failure::{Cause, Failure, Result, Verdict};
use crate::output;

const UNJUDGED_HELP: &str =
    "to run such a link unchecked, add --run-unjudged or set SUBTARGET_RUN_UNJUDGED=1";

/// What is to become of the command.
enum Plan {
    Run,
    /// The linker has the last word, and its failure is explained.
    RunAndExplain(Box<Judgement>),
    Stop(ExitCode),
}

pub(super) fn run(options: &Options, command: &Command<'_>) -> Result<ExitCode> {
    if !command.names_a_program() {
        let failure =
            Failure::usage("--run needs a command that begins with a linker or a compiler driver");
        return Err(failure.note("for a driver with an unusual name, add --driver"));
    }
    let plan = catch_unwind(AssertUnwindSafe(|| plan(options, command)));
    let mut process = process_of(&options.command);
    let judgement = match plan.unwrap_or_else(|_| Ok(unchecked("subtarget failed")))? {
        Plan::Stop(status) => return Ok(status),
        Plan::Run if options.publish.is_none() => {
            return Ok(not_started(&options.command, &process.exec()));
        }
        Plan::Run => None,
        Plan::RunAndExplain(judgement) => Some(*judgement),
    };
    let status = match process.status() {
        Ok(status) => status,
        Err(error) => return Ok(not_started(&options.command, &error)),
    };
    if let Some(list) = options.publish.as_ref().filter(|_| status.success()) {
        // A panic has printed its message, and must not fail a step that has succeeded.
        let publish = || publisher::publish(options, list, &command.outputs());
        let _ = catch_unwind(AssertUnwindSafe(publish));
    }
    Ok(match judgement {
        Some(judgement) => explain(options, judgement, status),
        None => exit_code(status),
    })
}

/// A limit or a fault of subtarget's own must not fail a build, nor pass for a check.
fn unchecked(cause: &str) -> Plan {
    output::warn(&format!("the link is not checked: {cause}"));
    Plan::Run
}

fn warn_of_gaps(unread: &[Failure]) {
    for Failure { message, .. } in unread {
        output::warn(&format!("the link is not checked in full: {message}"));
    }
}

fn plan(options: &Options, command: &Command<'_>) -> Result<Plan> {
    publisher::create_list(options);
    let digests = Digests::new(options)?;
    let link = match command.resolve(&options.settings(&digests)) {
        Ok(Some(link)) if !link.is_empty() => link,
        Err(error) if error.kind != ErrorKind::Rejected => return Ok(unchecked(&error.message)),
        Ok(_) | Err(_) => return Ok(Plan::Run),
    };
    let judgement = match digests.finish().and_then(|()| Judgement::of(link, options)) {
        Ok(judgement) => judgement,
        // A misspelt baseline is no fault of an input, and must not switch the check off.
        Err(failure) => match failure.cause {
            Cause::Input(fault) if fault.kind.is_unsupported() && !options.run_unjudged => {
                return Err(failure.note(UNJUDGED_HELP));
            }
            Cause::Input(_) => return Ok(unchecked(&failure.message)),
            Cause::Unreachable if options.publish.is_some() => {
                return Ok(unchecked(&failure.message));
            }
            _ => return Err(failure),
        },
    };
    let Judgement { response, link, .. } = &judgement;
    if options.query.format.json {
        description::print(options, response.clone(), link.files.len())?;
    }
    // With some arguments unknown, a refusal may be about another link than the one that will run.
    if judgement.is_unsound() && (response.links || !link.has_unread_arguments) {
        show(options, response, Severity::Warning);
        return Ok(Plan::Stop(Verdict::Unsound.into()));
    }
    if response.unjudged && !options.run_unjudged {
        show(options, response, Severity::Warning);
        description::complain(&judgement.unsupported);
        let failure = Failure::usage("the link has an input that cannot be judged");
        return Err(failure.note(UNJUDGED_HELP));
    }
    warn_of_gaps(&judgement.unsupported);
    if has_explanation(&judgement) {
        return Ok(Plan::RunAndExplain(Box::new(judgement)));
    }
    show(options, response, Severity::Warning);
    Ok(Plan::Run)
}

/// Beside sources or unread arguments, a doubt about symbols is the rule, and says nothing of why a
/// command failed.
fn has_explanation(judgement: &Judgement) -> bool {
    let Judgement { response, link, .. } = judgement;
    let compiles = link.driver.as_ref().is_some_and(|driver| driver.compiles);
    let has_doubt = response
        .diagnostics
        .iter()
        .any(|found| found.linker_decides);
    !response.ok || !judgement.is_whole() || (has_doubt && !compiles && !link.has_unread_arguments)
}

fn explain(options: &Options, mut judgement: Judgement, status: ExitStatus) -> ExitCode {
    // Whatever an absent file would have defined is undefined too, and no news.
    let least = match judgement.is_whole() {
        true => Severity::Note,
        false => Severity::Error,
    };
    let response = &mut judgement.response;
    if status.success() {
        (response.diagnostics).retain(|found| found.severity() != Severity::Error);
        (response.ok, response.links) = (true, true);
        show(options, response, Severity::Warning);
        warn_of_gaps(&judgement.damaged);
        return ExitCode::SUCCESS;
    }
    (response.diagnostics)
        .retain(|found| found.linker_decides || found.severity() != Severity::Note);
    // The linker has settled any doubt, so the first line must not say that no fault was found.
    (response.ok, response.links) = (false, false);
    show(options, response, least);
    description::complain(judgement.absent.iter().chain(&judgement.damaged));
    match judgement.damaged.first() {
        Some(failure) => failure.cause.into(),
        None => exit_code(status),
    }
}

/// Prints the findings that are at least as grave as `least`, if there are any.
fn show(options: &Options, response: &CheckLinkResponse, least: Severity) {
    let format = &options.query.format;
    let diagnostics = response.diagnostics.iter();
    let shown = diagnostics.filter(|found| format.all || found.severity() >= least);
    let shown = Vec::from_iter(shown.cloned());
    if !shown.is_empty() && !format.json {
        output::complain(format.all, |report| {
            description::describe_verdict(response, report);
            report.diagnostics(&shown);
        });
    }
}

fn process_of(command: &[OsString]) -> process::Command {
    let mut process = process::Command::new(&command[0]);
    process.args(&command[1..]);
    process
}

/// A shell gives 128 and the number of the signal that ended a command.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

/// The statuses are a shell's.
fn not_started(command: &[OsString], error: &io::Error) -> ExitCode {
    let program = command[0].display();
    description::complain([&Failure::usage(format_args!(
        "cannot run {program}: {error}"
    ))]);
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
        127
    } else {
        126
    })
}
