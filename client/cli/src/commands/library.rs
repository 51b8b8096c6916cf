//! `subtarget library`.

use std::ffi::OsString;

use subtarget_proto::v1::resolve_library_attributes_request as request;
use subtarget_proto::v1::{
    FloatOptions, ResolveLibraryAttributesRequest, ResolveLibraryAttributesResponse,
};

use crate::failure::{Result, Verdict};
use crate::input::Input;
use crate::output::{Report, count};
use crate::query;

const MAX_GROUPS: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The library: bitcode or IR text
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: OsString,

    /// The point at which the options reach the library
    #[arg(long, value_enum, default_value_t = Step::LinkBuiltin)]
    step: Step,

    /// As -fdenormal-fp-math: ieee, preserve-sign, positive-zero or dynamic, or RESULT,OPERAND
    #[arg(long, value_name = "MODE")]
    denormal: Option<String>,

    /// As -fdenormal-fp-math-f32; by default the same as --denormal
    #[arg(long, value_name = "MODE")]
    denormal_f32: Option<String>,

    /// As -funsafe-math-optimizations
    #[arg(long)]
    unsafe_math: bool,

    /// As -fno-honor-infinities
    #[arg(long)]
    no_infs: bool,

    /// As -fno-honor-nans
    #[arg(long)]
    no_nans: bool,

    #[command(flatten)]
    query: query::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Step {
    /// clang's -mlink-builtin-bitcode
    LinkBuiltin,
    /// The fast-math relaxation that old AMDGPU back ends applied after linking
    Relax,
}

pub(crate) fn run(options: Options) -> Result<Verdict> {
    let input = Input::from_argument(&options.file)?;
    let step = match options.step {
        Step::LinkBuiltin => request::Step::LinkBuiltin,
        Step::Relax => request::Step::Relax,
    };
    let request = ResolveLibraryAttributesRequest {
        toolchain: options.query.toolchain(),
        library: Some(input.module()),
        options: Some(FloatOptions {
            unsafe_math: options.unsafe_math,
            no_infs: options.no_infs,
            no_nans: options.no_nans,
            denormal: options.denormal.unwrap_or_default(),
            denormal_f32: options.denormal_f32.unwrap_or_default(),
        }),
        step: step.into(),
    };
    let response = options.query.backend()?.ask(request, &[input])?;
    let verdict = Verdict::of(&response.diagnostics);
    options
        .query
        .format
        .print("ResolveLibraryAttributesResponse", response, describe)?;
    Ok(verdict)
}

pub(super) fn describe(response: &ResolveLibraryAttributesResponse, report: &mut Report) {
    let (changed, kept): (Vec<_>, Vec<_>) = response
        .groups
        .iter()
        .partition(|group| group.denormal_changed);
    let [changes, keeps] = [&changed, &kept].map(|groups| {
        groups
            .iter()
            .map(|group| group.functions.len())
            .sum::<usize>()
    });
    let detail = format!("the denormal mode changes in {changes}");
    report.verdict(
        Verdict::of(&response.diagnostics),
        &count(changes + keeps, "function"),
        &detail,
    );

    report.sections(&[changed, kept].concat(), MAX_GROUPS, |report, group| {
        let functions = report.list(&group.functions);
        report.heading(&format!(
            "{functions}{}",
            if group.denormal_changed {
                " (mode changed)"
            } else {
                ""
            }
        ));
        let attributes = group.float_attributes.iter();
        let attributes = attributes
            .map(|(key, value)| (key.as_str(), if value.is_empty() { "set" } else { value }));
        report.fields(&attributes.collect::<Vec<_>>());
    });
    report.diagnostics(&response.diagnostics);
}
