//! `subtarget check`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process;

use clap::builder::FalseyValueParser;
use glob::Pattern;
use subtarget_link::{Command, Link, LinkFile};
use subtarget_proto::v1::diagnostic::Severity;
use subtarget_proto::v1::{CheckLinkRequest, CheckLinkResponse, Extraction, LinkInput};

use crate::failure::{Cause, Failure, Result, Verdict};
use crate::input::{self, Input};
use crate::output::{self, Report, count, tally};
use crate::policy::Policy;
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A linker's arguments, with or without its name first, or a compiler driver's command
    #[arg(value_name = "ARGUMENT", last = true, required = true, value_hint = clap::ValueHint::AnyPath)]
    command: Vec<OsString>,

    #[command(flatten)]
    policy: Policy,

    /// Exempt these inputs from the baseline, because their code is chosen at run time
    #[arg(
        long,
        value_name = "GLOB",
        env = "SUBTARGET_DISPATCHED",
        value_delimiter = ','
    )]
    dispatched: Vec<Pattern>,

    /// Print only warnings and errors, and run the command if the verdict is sound
    #[arg(long)]
    run: bool,

    /// With --run, warn and run the command where an input cannot be judged
    #[arg(long, env = "SUBTARGET_RUN_UNJUDGED", value_parser = FalseyValueParser::new())]
    run_unjudged: bool,

    /// Take the first argument for a compiler driver, whatever its name
    #[arg(long)]
    driver: bool,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(options: &Options) -> Result<Verdict> {
    options.policy.validate()?;
    let command = Command::new(&options.command, options.driver);
    if options.run && !command.names_a_program() {
        let failure =
            Failure::usage("--run needs a command that begins with a linker or a compiler driver");
        return Err(failure.note("for a driver with an unusual name, add --driver"));
    }

    let link = command.resolve(&input::stands_in)?;
    let verdict = match (link.files.is_empty(), options.run) {
        (true, false) => {
            return Err(Failure::usage(
                "the command links no files that can be checked",
            ));
        }
        // Such as `cc -c`, where the launcher stands in for every use of the compiler.
        (true, true) if link.request.unfollowed.is_empty() => Verdict::Sound,
        _ => judge(options, link)?,
    };

    match options.command.split_first() {
        Some((program, arguments)) if options.run && verdict == Verdict::Sound => {
            let error = process::Command::new(program).args(arguments).exec();
            Err(Failure::usage(format_args!(
                "cannot run {}: {error}",
                program.display()
            )))
        }
        _ => Ok(verdict),
    }
}

fn judge(options: &Options, link: Link) -> Result<Verdict> {
    for pattern in &options.dispatched {
        if !link.files.iter().any(|file| matches(pattern, file)) {
            output::warn(&format!(
                "--dispatched {pattern} matches no input of the link"
            ));
        }
    }

    let mut response = match ask(options, &link) {
        // A misspelt baseline or toolchain is no fault of an input, and must not switch the check off.
        Err(failure) if options.run && matches!(failure.cause, Cause::Input(_)) => {
            return unjudged(options, failure);
        }
        response => response?,
    };
    let verdict = options.policy.apply(&mut response.diagnostics);
    response.ok = verdict == Verdict::Sound;
    print(options, response, link.files.len())?;
    Ok(verdict)
}

fn unjudged(options: &Options, failure: Failure) -> Result<Verdict> {
    if !options.run_unjudged {
        return Err(failure.note(
            "to run such a link unchecked, add --run-unjudged or set SUBTARGET_RUN_UNJUDGED=1",
        ));
    }
    output::warn(&format!("the link is not checked: {}", failure.message));
    Ok(Verdict::Sound)
}

fn ask(options: &Options, link: &Link) -> Result<CheckLinkResponse> {
    let mut inputs: Vec<Input> = link
        .files
        .iter()
        .map(Input::of_link)
        .collect::<Result<_>>()?;
    // JSON keeps the linker's spelling, so that it can be compared with the linker's own reports.
    if !options.query.format.json {
        inputs.iter_mut().for_each(Input::shorten_name);
    }
    let described = link
        .files
        .iter()
        .zip(&inputs)
        .map(|(file, input)| LinkInput {
            module: Some(input.module()),
            dispatched: options
                .dispatched
                .iter()
                .any(|pattern| matches(pattern, file)),
            ..file.input.clone()
        });
    let implied = link.llvm_release.map(|release| format!("llvm-{release}"));
    let implied = implied.filter(|name| subtarget_server::toolchains().contains(&name.as_str()));
    let request = CheckLinkRequest {
        toolchain: options.query.toolchain_or(implied),
        inputs: described.collect(),
        baseline: options.policy.baseline(),
        ..link.request.clone()
    };
    options.query.backend()?.ask(request, &inputs)
}

/// A pattern may match the whole path, or its end from any slash on.
fn matches(pattern: &Pattern, file: &LinkFile) -> bool {
    [Some(&file.path), file.archive.as_ref()]
        .into_iter()
        .flatten()
        .any(|path| {
            let path = path.to_string_lossy();
            pattern.matches(&path)
                || path
                    .match_indices('/')
                    .any(|(slash, _)| pattern.matches(&path[slash + 1..]))
        })
}

fn print(options: &Options, mut response: CheckLinkResponse, files: usize) -> Result<()> {
    let format = &options.query.format;
    if format.json || !options.run {
        return format.print("CheckLinkResponse", response, |response, report| {
            describe(response, files, report)
        });
    }
    (response.diagnostics).retain(|found| format.all || found.severity() != Severity::Note);
    if !response.diagnostics.is_empty() {
        output::complain(format.all, |report| {
            describe_verdict(&response, report);
            report.diagnostics(&response.diagnostics);
        });
    }
    Ok(())
}

fn describe_verdict(response: &CheckLinkResponse, report: &mut Report) {
    let word = match (response.links, response.ok) {
        (true, true) => "links and is sound",
        (true, false) => "links, but is unsound",
        (false, _) => "will not link",
    };
    let verdict = if response.links && response.ok {
        Verdict::Sound
    } else {
        Verdict::Unsound
    };
    let detail = if response.ok && !response.links {
        "the linker refuses what --allow lets pass".to_owned()
    } else {
        tally(&response.diagnostics)
    };
    report.verdict(verdict, word, &detail);
}

fn describe(response: &CheckLinkResponse, files: usize, report: &mut Report) {
    describe_verdict(response, report);
    let inputs = format!(
        "{}, {} pulled",
        count(files, "file"),
        count(response.extracted.len(), "member")
    );
    let flags = if response.arch.is_empty() {
        String::new()
    } else {
        format!("{:#x}", response.elf_flags)
    };
    report.fields(&[
        ("inputs", &inputs),
        ("isa", &response.arch),
        ("e_flags", &flags),
    ]);

    if report.shows_all() {
        report.table(
            ["MEMBER", "SYMBOL", "NEEDED BY"],
            &response.extracted,
            |_, row| {
                [
                    row.member.clone(),
                    row.symbol.clone(),
                    row.needed_by.clone(),
                ]
            },
        );
    } else {
        report.table(
            ["PULLED", "FROM"],
            &per_archive(&response.extracted),
            |_, (archive, members)| [members.to_string(), archive.to_string()],
        );
    }
    report.diagnostics(&response.diagnostics);
}

fn per_archive(extracted: &[Extraction]) -> Vec<(&str, usize)> {
    let mut counts = BTreeMap::new();
    for Extraction { member, .. } in extracted {
        let archive = member
            .strip_suffix(')')
            .and_then(|name| name.rsplit_once('('));
        *counts
            .entry(archive.map_or("--start-lib", |(archive, _)| archive))
            .or_default() += 1;
    }
    counts.into_iter().collect()
}
