//! Runs one link under GNU ld, gold, ld.lld and mold.

use subtarget_rules::check::link::{Linker, Options as LinkOptions, Version};

use crate::support::{File, Options, Outcome, link, object};

pub(crate) const ALL: [Linker; 4] = [Linker::Gnu, Linker::Gold, Linker::Lld, Linker::Mold];
pub(crate) const SOUND: [&str; 4] = ["sound"; 4];

/// The object that holds the entry point, in its first section.
pub(crate) fn main(symbols: &str) -> File {
    object("main.o", &format!("_start {symbols}"))
}

pub(crate) fn names(words: &str) -> Vec<String> {
    words.split_whitespace().map(str::to_owned).collect()
}

pub(crate) fn run(linker: Linker, files: &[File], options: LinkOptions) -> Outcome {
    link(
        files,
        Options {
            linker: Some(linker),
            options,
            ..Options::default()
        },
    )
    .unwrap()
}

pub(crate) fn run_release(linker: Linker, version: Version, files: &[File]) -> Outcome {
    let options = Options {
        linker: Some(linker),
        linker_version: Some(version),
        ..Options::default()
    };
    link(files, options).unwrap()
}

/// Compares the summaries for [`ALL`] linkers, and returns GNU ld's outcome.
#[track_caller]
pub(crate) fn verdicts_with(files: &[File], options: LinkOptions, expected: [&str; 4]) -> Outcome {
    assert_eq!(
        ALL.map(|linker| run(linker, files, options).summary),
        expected
    );
    run(Linker::Gnu, files, options)
}

#[track_caller]
pub(crate) fn verdicts(files: &[File], expected: [&str; 4]) -> Outcome {
    verdicts_with(files, LinkOptions::default(), expected)
}

/// Compares the members that [`ALL`] linkers pull, in order.
#[track_caller]
pub(crate) fn members_with(files: &[File], options: LinkOptions, expected: [&str; 4]) {
    let pulled = ALL.map(|linker| {
        let rows = run(linker, files, options).extracted;
        let members = rows.iter().filter_map(|row| row.rsplit(' ').next());
        members.collect::<Vec<_>>().join(" ")
    });
    assert_eq!(pulled, expected);
}

#[track_caller]
pub(crate) fn members(files: &[File], expected: [&str; 4]) {
    members_with(files, LinkOptions::default(), expected);
}
