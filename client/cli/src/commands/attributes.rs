//! `subtarget attributes`.

use std::ffi::OsString;

use subtarget_link::{Flavor, Linker};
use subtarget_proto::v1::attribute::Value;
use subtarget_proto::v1::{
    self, ResolveAttributeSectionsRequest, ResolveAttributeSectionsResponse,
};

use crate::failure::{Result, Verdict};
use crate::output::{Report, tally};
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The inputs, in link order; every member of an archive counts
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    /// Whose merge to predict: lld (the default), gnu, gold or mold, or a version such as `mold-1.10`
    #[arg(long, value_name = "NAME", env = "SUBTARGET_LINKER")]
    linker: Option<Linker>,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(
    Options {
        files,
        linker,
        query,
    }: &Options,
) -> Result<Verdict> {
    let (flavor, version) = linker.as_ref().map(|it| (it.flavor, &it.version)).unzip();
    let release = linker.as_ref().and_then(Linker::llvm_release);
    let request = |modules| ResolveAttributeSectionsRequest {
        toolchain: query.toolchain_or(release.map(|major| format!("llvm-{major}"))),
        modules,
        linker: flavor.map(v1::Linker::from).unwrap_or_default().into(),
        linker_version: version.cloned().unwrap_or_default(),
    };
    let response = query.backend()?.ask_about(files, request)?;
    let verdict = Verdict::of(&response.diagnostics);
    query.format.print(
        "ResolveAttributeSectionsResponse",
        response,
        |response, report| describe(response, flavor.unwrap_or(Flavor::Lld).name(), report),
    )?;
    Ok(verdict)
}

pub(super) fn describe(
    response: &ResolveAttributeSectionsResponse,
    linker: &str,
    report: &mut Report,
) {
    let verb = if response.ok { "accepts" } else { "refuses" };
    report.verdict(
        Verdict::of(&response.diagnostics),
        &format!("{linker} {verb} this"),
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
