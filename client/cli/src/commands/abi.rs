//! `subtarget abi`.

use subtarget_proto::v1::{ComputeTargetAbiRequest, ComputeTargetAbiResponse};

use crate::failure::{Result, Verdict};
use crate::output::Report;
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Such as riscv64-linux-gnu
    #[arg(long)]
    triple: String,

    /// As -mcpu; for AMDGPU a target ID, such as gfx90a:xnack+
    #[arg(long)]
    cpu: Option<String>,

    /// As -mattr, such as +zba,-c; applied in order
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Vec<String>,

    /// A RISC-V ISA string or profile, as -march
    #[arg(long)]
    arch: Option<String>,

    /// As -mabi, such as lp64d
    #[arg(long)]
    abi: Option<String>,

    #[command(flatten)]
    query: query::Options,
}

pub(crate) fn run(options: Options) -> Result<Verdict> {
    let request = ComputeTargetAbiRequest {
        toolchain: options.query.toolchain(),
        triple: options.triple,
        cpu: options.cpu.unwrap_or_default(),
        features: options.features,
        arch: options.arch.unwrap_or_default(),
        abi: options.abi.unwrap_or_default(),
    };
    let response = options.query.backend()?.ask(request, &[])?;
    let verdict = Verdict::of(&response.diagnostics);
    options
        .query
        .format
        .print("ComputeTargetAbiResponse", response, describe)?;
    Ok(verdict)
}

fn describe(response: &ComputeTargetAbiResponse, report: &mut Report) {
    report.soundness(&response.diagnostics);
    if response.ok {
        let features = report.list(&response.features);
        report.fields(&[
            ("triple", &response.triple),
            ("cpu", &response.cpu),
            ("abi", &response.abi),
            ("isa", &response.arch),
            ("features", &features),
            ("e_flags", &format!("{:#x}", response.elf_flags)),
            ("fingerprint", &response.fingerprint),
        ]);
    }
    report.diagnostics(&response.diagnostics);
}
