//! `subtarget check`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process;

use clap::builder::FalseyValueParser;
use glob::Pattern;
use subtarget_proto::v1::diagnostic::Severity;
use subtarget_proto::v1::{CheckLinkRequest, CheckLinkResponse, Diagnostic, Extraction, LinkInput};

use crate::failure::{Cause, Failure, Result, Verdict};
use crate::input::Input;
use crate::link::{self, Link, LinkFile};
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
    let command = link::Command::new(&options.command, options.driver);
    if options.run && !command.names_a_program() {
        let failure =
            Failure::usage("--run needs a command that begins with a linker or a compiler driver");
        return Err(failure.note("for a driver with an unusual name, add --driver"));
    }

    let (link, warnings) = command.resolve()?;
    let verdict = if link.files.is_empty() {
        without_files(options, warnings)?
    } else {
        judge(options, link, warnings)?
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

fn without_files(options: &Options, mut warnings: Vec<Diagnostic>) -> Result<Verdict> {
    if !options.run {
        let failure = Failure::usage("the command links no files that can be checked");
        let messages = warnings.iter().map(|warning| &warning.message);
        return Err(messages.fold(failure, Failure::note));
    }
    // Such as `cc -c`, where the launcher stands in for every use of the compiler.
    let verdict = options.policy.apply(&mut warnings);
    keep_what_run_shows(options, &mut warnings);
    if !warnings.is_empty() {
        output::complain(options.query.format.all, |report| {
            report.diagnostics(&warnings)
        });
    }
    Ok(verdict)
}

fn judge(options: &Options, mut link: Link, warnings: Vec<Diagnostic>) -> Result<Verdict> {
    // JSON keeps the linker's spelling, so that it can be compared with the linker's own reports.
    if !options.query.format.json {
        for file in &mut link.files {
            file.input.shorten_name();
        }
    }
    for pattern in &options.dispatched {
        if !link.files.iter().any(|file| matches(pattern, file)) {
            output::warn(&format!(
                "--dispatched {pattern} matches no input of the link"
            ));
        }
    }

    let mut response = match ask(options, &link) {
        Err(failure) if options.run && is_about_an_input(&failure, &link) => {
            return unjudged(options, failure);
        }
        response => response?,
    };
    if let Some(mismatch) = link.emulation_mismatch() {
        response.links = false;
        response.diagnostics.insert(0, mismatch);
    }
    if !link.follows_dependent_libraries {
        (response.diagnostics).retain(|found| found.code != "libraries-unverified");
    }
    response.diagnostics.extend(warnings);
    let verdict = options.policy.apply(&mut response.diagnostics);
    response.ok = verdict == Verdict::Sound;
    print(options, response, link.files.len())?;
    Ok(verdict)
}

/// A misspelt baseline or toolchain is refused alike, and must not switch the check off.
fn is_about_an_input(failure: &Failure, link: &Link) -> bool {
    let is_named = |file: &LinkFile| {
        let rest = failure.message.strip_prefix(&file.input.name);
        rest.is_some_and(|rest| rest.starts_with([':', '(']))
    };
    failure.cause == Cause::InvalidRequest && link.files.iter().any(is_named)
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
    let inputs = link.files.iter().map(|file| LinkInput {
        module: Some(file.input.module()),
        whole_archive: file.whole_archive,
        dispatched: options
            .dispatched
            .iter()
            .any(|pattern| matches(pattern, file)),
        lazy: file.lazy,
    });
    let request = CheckLinkRequest {
        toolchain: options.query.toolchain_or(link.toolchain.clone()),
        inputs: inputs.collect(),
        undefined: link.undefined.clone(),
        baseline: options.policy.baseline(),
        ..Default::default()
    };
    let inputs: Vec<Input> = link.files.iter().map(|file| file.input.clone()).collect();
    options.query.backend()?.ask(request, &inputs)
}

/// A pattern may match the whole path, or its end from any slash on.
fn matches(pattern: &Pattern, file: &LinkFile) -> bool {
    let own = file.input.path().unwrap_or(Path::new(&file.input.name));
    [Some(own), file.archive.as_deref()]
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
    keep_what_run_shows(options, &mut response.diagnostics);
    if !response.diagnostics.is_empty() {
        output::complain(format.all, |report| {
            describe_verdict(&response, report);
            report.diagnostics(&response.diagnostics);
        });
    }
    Ok(())
}

fn keep_what_run_shows(options: &Options, diagnostics: &mut Vec<Diagnostic>) {
    let all = options.query.format.all;
    diagnostics.retain(|diagnostic| all || diagnostic.severity() != Severity::Note);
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
