//! `subtarget abi`.

use std::ffi::OsString;

use subtarget_link::CompileCommand;
use subtarget_proto::v1::{ComputeTargetAbiRequest, ComputeTargetAbiResponse};

use crate::failure::{Result, Verdict};
use crate::output::Report;
use crate::query;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// LLVM's or Rust's, such as riscv64-linux-gnu; with a command, the compiler's default target,
    /// and the compiler is then not run
    #[arg(long, required_unless_present = "command")]
    triple: Option<String>,

    /// As -mcpu, such as cortex-a72+nocrypto; for AMDGPU a target ID, such as gfx90a:xnack+
    #[arg(long)]
    cpu: Option<String>,

    /// As -mattr, such as +zba,-c; applied in order
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Vec<String>,

    /// As -march, such as rv64gc or armv8.2-a+sve
    #[arg(long)]
    arch: Option<String>,

    /// As -mabi, such as lp64d
    #[arg(long)]
    abi: Option<String>,

    #[command(flatten)]
    query: query::Options,

    /// gcc, clang or rustc with its arguments; it is asked for its defaults, and compiles nothing
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["cpu", "arch", "abi"])]
    command: Vec<OsString>,
}

pub(crate) fn run(options: Options) -> Result<Verdict> {
    let mut request = ComputeTargetAbiRequest {
        toolchain: options.query.toolchain(),
        triple: options.triple.clone().unwrap_or_default(),
        cpu: options.cpu.unwrap_or_default(),
        features: options.features,
        arch: options.arch.unwrap_or_default(),
        abi: options.abi.unwrap_or_default(),
        ..Default::default()
    };
    if !options.command.is_empty() {
        let command = CompileCommand::new(&options.command)?;
        let described = match &options.triple {
            Some(triple) => command.as_written(triple),
            None => command.as_expanded(),
        };
        let implied = described
            .llvm_release
            .map(|release| format!("llvm-{release}"));
        request.toolchain = options.query.toolchain_or(implied);
        request.triple = described.compiler.triple;
        request.command = described.compiler.command;
        request.expansion = described.compiler.expansion;
    }
    let response = options.query.backend()?.ask(request, &[])?;
    let verdict = Verdict::of(&response.diagnostics);
    options
        .query
        .format
        .print("ComputeTargetAbiResponse", response, describe)?;
    Ok(verdict)
}

pub(super) fn describe(response: &ComputeTargetAbiResponse, report: &mut Report) {
    report.soundness(&response.diagnostics);
    if response.ok {
        let features = report.list(&response.features);
        report.fields(&[
            ("triple", &response.triple),
            ("cpu", &response.cpu),
            ("abi", &response.abi),
            ("isa", &response.arch),
            ("features", &features),
            ("options", &response.options.join(" ")),
            ("e_flags", &format!("{:#x}", response.elf_flags)),
            ("fingerprint", &response.fingerprint),
        ]);
    }
    report.diagnostics(&response.diagnostics);
}
