//! `subtarget kernels`.

use std::ffi::OsString;

use subtarget_proto::v1::{ComputeKernelLayoutRequest, ComputeKernelLayoutResponse, KernelLayout};

use crate::failure::{Result, Verdict};
use crate::input::Input;
use crate::output::{Report, count, tally};
use crate::query;

const MAX_KERNELS: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Bitcode or IR text for AMDGCN or R600
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: OsString,

    /// The processor of kernels that name none
    #[arg(long)]
    cpu: Option<String>,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(Options { file, cpu, query }: Options) -> Result<Verdict> {
    let input = Input::from_argument(&file)?;
    let request = ComputeKernelLayoutRequest {
        toolchain: query.toolchain(),
        module: Some(input.module()),
        cpu: cpu.unwrap_or_default(),
    };
    let response = query.backend()?.ask(request, &[input])?;
    let verdict = Verdict::of(&response.diagnostics);
    query
        .format
        .print("ComputeKernelLayoutResponse", response, describe)?;
    Ok(verdict)
}

pub(super) fn describe(response: &ComputeKernelLayoutResponse, report: &mut Report) {
    let kernels = count(response.kernels.len(), "kernel");
    report.verdict(
        Verdict::of(&response.diagnostics),
        &kernels,
        &tally(&response.diagnostics),
    );
    report.sections(&response.kernels, MAX_KERNELS, describe_kernel);
    report.diagnostics(&response.diagnostics);
}

fn describe_kernel(report: &mut Report, kernel: &KernelLayout) {
    report.heading(&kernel.name);
    report.fields(&[
        (
            "buffer",
            &format!(
                "{} bytes, aligned to {}",
                kernel.segment_size, kernel.segment_alignment
            ),
        ),
        (
            "explicit",
            &format!("from offset {}", kernel.explicit_offset),
        ),
        (
            "implicit",
            &format!("from offset {}", kernel.implicit_offset),
        ),
    ]);
    let arguments: Vec<_> = kernel.arguments.iter().enumerate().collect();
    report.table(
        ["ARGUMENT", "OFFSET", "SIZE"],
        &arguments,
        |_, (index, argument)| {
            [
                index.to_string(),
                argument.offset.to_string(),
                argument.size.to_string(),
            ]
        },
    );
}
