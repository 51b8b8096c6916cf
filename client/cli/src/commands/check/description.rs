//! The verdict on a link, put for people.

use std::collections::BTreeMap;

use subtarget_proto::v1::{CheckLinkResponse, Extraction};

use super::options::Options;
use crate::failure::{Failure, Result, Verdict};
use crate::output::{self, Report, count, tally};

pub(super) fn print(options: &Options, response: CheckLinkResponse, files: usize) -> Result<()> {
    (options.query.format).print("CheckLinkResponse", response, |response, report| {
        describe(response, Some(files), report)
    })
}

pub(super) fn complain<'a>(failures: impl IntoIterator<Item = &'a Failure>) {
    output::complain(true, |report| {
        failures
            .into_iter()
            .for_each(|failure| report.failure(failure))
    });
}

/// Only a link of which everything was checked is called sound.
pub(super) fn describe_verdict(response: &CheckLinkResponse, report: &mut Report) {
    let tally = tally(&response.diagnostics);
    match (response.links, response.ok) {
        (true, true) if response.unchecked.is_empty() => {
            report.verdict(Verdict::Sound, "links and is sound", &tally)
        }
        (true, true) => report.no_fault_found(&response.diagnostics, &response.unchecked),
        (true, false) => report.verdict(Verdict::Unsound, "links, but is unsound", &tally),
        // Only the launcher says this, once the linker has settled a doubt.
        (false, false) if Verdict::of(&response.diagnostics) == Verdict::Sound => {
            report.verdict(Verdict::Unsound, "will not link", "the notes may say why")
        }
        (false, true) => report.verdict(
            Verdict::Unsound,
            "will not link",
            "the linker refuses what --allow lets pass",
        ),
        (false, false) => report.verdict(Verdict::Unsound, "will not link", &tally),
    }
}

/// A stored decision does not say how many `files` it is about.
pub(crate) fn describe(response: &CheckLinkResponse, files: Option<usize>, report: &mut Report) {
    describe_verdict(response, report);
    let files = files.map(|files| count(files, "file") + ", ");
    let inputs = format!(
        "{}{} pulled",
        files.unwrap_or_default(),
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
