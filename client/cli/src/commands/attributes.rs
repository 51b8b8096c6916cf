//! `subtarget attributes`.

use std::ffi::OsString;

use subtarget_proto::v1::attribute::Value;
use subtarget_proto::v1::{ResolveAttributeSectionsRequest, ResolveAttributeSectionsResponse};

use crate::failure::{Result, Verdict};
use crate::output::{Report, tally};
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The inputs, in link order; every member of an archive counts
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(Options { files, query }: &Options) -> Result<Verdict> {
    let request = |modules| ResolveAttributeSectionsRequest {
        toolchain: query.toolchain(),
        modules,
        ..Default::default()
    };
    let response = query.backend()?.ask_about(files, request)?;
    let verdict = Verdict::of(&response.diagnostics);
    query
        .format
        .print("ResolveAttributeSectionsResponse", response, describe)?;
    Ok(verdict)
}

pub(super) fn describe(response: &ResolveAttributeSectionsResponse, report: &mut Report) {
    let word = if response.ok {
        "ld.lld accepts this"
    } else {
        "ld.lld refuses this"
    };
    report.verdict(
        Verdict::of(&response.diagnostics),
        word,
        &tally(&response.diagnostics),
    );
    if response.ok {
        report.fields(&[("e_flags", &format!("{:#x}", response.elf_flags))]);
    }
    for section in &response.sections {
        let is_note = section.name.starts_with(".note");
        let spell = |number: u64| {
            if is_note {
                format!("{number:#x}")
            } else {
                number.to_string()
            }
        };
        report.table(
            [&section.name, "TAG", "VALUE"],
            &section.attributes,
            |_, attribute| {
                let value = match &attribute.value {
                    Some(Value::Number(number)) => spell(*number),
                    Some(Value::Text(text)) => text.clone(),
                    None => String::new(),
                };
                [attribute.name.clone(), spell(attribute.tag.into()), value]
            },
        );
    }
    report.diagnostics(&response.diagnostics);
}
