//! `subtarget inspect`.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;

use subtarget_proto::v1::module_summary::Format;
use subtarget_proto::v1::{InspectModulesRequest, InspectModulesResponse, ModuleSummary};
use subtarget_server::machine_name;

use super::merge::spelled;
use crate::failure::{Result, Verdict};
use crate::output::Report;
use crate::query;

const MAX_TARGETS: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Modules that say the same about their target are shown together, unless --all is given
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(Options { files, query }: &Options) -> Result<Verdict> {
    let response = query
        .backend()?
        .ask_about(files, |modules| InspectModulesRequest { modules })?;
    query
        .format
        .print("InspectModulesResponse", response, describe)?;
    Ok(Verdict::Sound)
}

/// What a module says about its target.
#[derive(PartialEq, Eq, Hash)]
struct Target<'a> {
    format: &'static str,
    producer: &'a str,
    triple: &'a str,
    machine_and_flags: Option<(u32, u32)>,
    abi: &'a str,
    archs: &'a [String],
    cpus: BTreeSet<&'a str>,
    uses: &'a [String],
    runs_on: String,
}

impl<'a> Target<'a> {
    fn of(module: &'a ModuleSummary) -> Self {
        let cpus = module
            .function_groups
            .iter()
            .filter_map(|group| group.attributes.get("target-cpu"));
        Self {
            format: match module.format() {
                Format::Bitcode if module.thin_lto => "ThinLTO bitcode",
                Format::Bitcode => "bitcode",
                Format::IrText => "IR text",
                Format::Elf => "ELF",
                Format::Unspecified => "unknown",
            },
            producer: &module.producer,
            triple: &module.triple,
            machine_and_flags: (module.format() == Format::Elf)
                .then_some((module.elf_machine, module.elf_flags)),
            abi: &module.abi,
            archs: &module.archs,
            cpus: cpus.map(String::as_str).collect(),
            uses: &module.uses,
            runs_on: spelled(module.runs_on.as_ref()),
        }
    }
}

pub(super) fn describe(response: &InspectModulesResponse, report: &mut Report) {
    if response.modules.is_empty() {
        report.line("no modules");
    }
    let mut groups: Vec<Vec<&ModuleSummary>> = Vec::new();
    let mut positions = HashMap::new();
    for module in &response.modules {
        let next = groups.len();
        let position = if report.shows_all() {
            next
        } else {
            *positions.entry(Target::of(module)).or_insert(next)
        };
        match groups.get_mut(position) {
            Some(group) => group.push(module),
            None => groups.push(vec![module]),
        }
    }
    report.sections(&groups, MAX_TARGETS, |report, group| {
        describe_group(group, report)
    });
}

fn describe_group(modules: &[&ModuleSummary], report: &mut Report) {
    let names = report.list(&Vec::from_iter(modules.iter().map(|module| &module.name)));
    report.heading(&names);

    let target = Target::of(modules[0]);
    let elf = target
        .machine_and_flags
        .map(|(machine, flags)| (machine_name(machine as u16), format!("{flags:#x}")));
    let (machine, flags) = elf.unwrap_or_default();
    let vector_names: BTreeSet<_> = modules
        .iter()
        .flat_map(|module| &module.vector_names)
        .collect();
    let vector_names = report.list(&Vec::from_iter(vector_names));
    let cpus = report.list(&Vec::from_iter(target.cpus));
    let uses = report.list(target.uses);
    let mut fields = vec![
        ("format", target.format),
        ("producer", target.producer),
        ("triple", target.triple),
        ("machine", &machine),
        ("e_flags", &flags),
        ("abi", target.abi),
        ("uses", &uses),
        ("runs on", &target.runs_on),
    ];
    fields.extend(target.archs.iter().map(|arch| ("isa", arch.as_str())));
    fields.extend([("cpu", cpus.as_str()), ("vector names", &vector_names)]);
    report.fields(&fields);

    if let [module] = modules {
        report.table(
            ["FUNCTIONS", "ATTRIBUTES"],
            &module.function_groups,
            |report, group| {
                [
                    report.list(&group.functions),
                    report.attributes(&group.attributes),
                ]
            },
        );
    }
}
