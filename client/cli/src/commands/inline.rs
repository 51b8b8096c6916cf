//! `subtarget inline`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::builder::{OsStringValueParser, TypedValueParser};
use subtarget_proto::v1::module_summary::Format;
use subtarget_proto::v1::{
    CheckInliningRequest, CheckInliningResponse, InspectModulesRequest, ModuleSummary,
};
use subtarget_server::is_same_machine;

use crate::failure::{Failure, Result, Verdict};
use crate::output::Report;
use crate::query::{self, Backend};

type Attributes = BTreeMap<String, String>;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The calling function, and the bitcode or IR text that defines it
    #[arg(value_name = "FILE:CALLER", value_parser = OsStringValueParser::new().try_map(Place::parse))]
    caller: Place,

    /// The called function, likewise
    #[arg(value_name = "FILE:CALLEE", value_parser = OsStringValueParser::new().try_map(Place::parse))]
    callee: Place,

    #[command(flatten)]
    query: query::Options,
}

#[derive(Clone)]
struct Place {
    file: OsString,
    function: String,
}

impl Place {
    fn parse(argument: OsString) -> Result<Self, &'static str> {
        let mut parts = argument.as_bytes().rsplitn(2, |&byte| byte == b':');
        match (parts.next(), parts.next()) {
            (Some(function @ [_, ..]), Some(file @ [_, ..])) => Ok(Self {
                file: OsStr::from_bytes(file).to_owned(),
                function: String::from_utf8_lossy(function).into_owned(),
            }),
            _ => Err("expected a file, a colon and a function's name"),
        }
    }

    fn modules(&self, backend: &mut Backend) -> Result<Vec<ModuleSummary>> {
        let files = std::slice::from_ref(&self.file);
        Ok(backend
            .ask_about(files, |modules| InspectModulesRequest { modules })?
            .modules)
    }

    /// The first module that defines the function, and the function's attributes.
    fn find<'a>(&self, modules: &'a [ModuleSummary]) -> Result<(&'a ModuleSummary, Attributes)> {
        let found = modules
            .iter()
            .find_map(|module| Some((module, attributes_of(&self.function, module)?)));
        found.ok_or_else(|| {
            let is_elf = |module: &ModuleSummary| module.format() == Format::Elf;
            if !modules.is_empty() && modules.iter().all(is_elf) {
                let problem = "it holds ELF code, which does not record functions' attributes";
                return Failure::in_file(self.file.as_ref(), problem)
                    .note("give bitcode or IR text, from -flto or -emit-llvm");
            }
            let failure = Failure::in_file(
                self.file.as_ref(),
                format_args!("no function `{}` is defined", self.function),
            );
            let groups = modules.iter().flat_map(|module| &module.function_groups);
            let mut names = groups.flat_map(|group| &group.functions);
            // A C++ or Rust function's symbol contains its plain name.
            match names.find(|name| name.contains(&self.function)) {
                Some(name) => failure.note(format_args!("did you mean `{name}`?")),
                None => failure.note("`subtarget inspect --all` lists the file's functions"),
            }
        })
    }
}

fn attributes_of(function: &String, module: &ModuleSummary) -> Option<Attributes> {
    let group = module
        .function_groups
        .iter()
        .find(|group| group.functions.contains(function))?;
    let mut attributes = group.attributes.clone();
    for (key, functions) in [
        ("noinline", &module.noinline_functions),
        ("optnone", &module.optnone_functions),
        ("alwaysinline", &module.alwaysinline_functions),
    ] {
        if functions.contains(function) {
            attributes.insert(key.to_owned(), String::new());
        }
    }
    Some(attributes)
}

pub(crate) fn run(
    Options {
        caller,
        callee,
        query,
    }: &Options,
) -> Result<Verdict> {
    let mut backend = query.backend()?;
    let first = caller.modules(&mut backend)?;
    let second = (callee.file != caller.file)
        .then(|| callee.modules(&mut backend))
        .transpose()?;
    let (caller_module, before) = caller.find(&first)?;
    let (callee_module, callee_attributes) = callee.find(second.as_ref().unwrap_or(&first))?;

    let request = CheckInliningRequest {
        toolchain: query.toolchain(),
        triple: common_triple(caller_module, callee_module)?,
        caller: before.clone(),
        callee: callee_attributes,
    };
    let response = backend.ask(request, &[])?;
    let verdict = Verdict::of(&response.diagnostics);
    let call = format!("{} into {}", callee.function, caller.function);
    query
        .format
        .print("CheckInliningResponse", response, |response, report| {
            report.verdict(
                verdict,
                if response.inlinable {
                    "inlinable"
                } else {
                    "not inlinable"
                },
                &call,
            );
            describe_changes(&before, response, report);
            report.diagnostics(&response.diagnostics);
        })?;
    Ok(verdict)
}

/// As in a link, a module without a triple takes the other's.
fn common_triple(caller: &ModuleSummary, callee: &ModuleSummary) -> Result<String> {
    match (caller.triple.as_str(), callee.triple.as_str()) {
        ("", "") => Err(Failure::usage(format_args!(
            "{}: the module names no target triple",
            caller.name
        ))),
        ("", _) => Ok(callee.triple.clone()),
        (first, second) if second.is_empty() || is_same_machine(first, second) => {
            Ok(caller.triple.clone())
        }
        _ => Err(Failure::usage(format_args!(
            "{} is for {}, but {} is for {}",
            caller.name, caller.triple, callee.name, callee.triple
        ))),
    }
}

fn describe_changes(before: &Attributes, response: &CheckInliningResponse, report: &mut Report) {
    let after = |key: &str| response.caller.get(key);
    let changes = before
        .iter()
        .filter(|(key, value)| response.inlinable && after(key) != Some(value));
    report.table(
        ["CALLER'S ATTRIBUTE", "BEFORE", "AFTER"],
        &changes.collect::<Vec<_>>(),
        |_, &(key, value)| {
            [
                key.clone(),
                value.clone(),
                after(key).map_or("(removed)", String::as_str).to_owned(),
            ]
        },
    );
}
