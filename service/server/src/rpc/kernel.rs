//! ComputeKernelLayout.

use subtarget_proto::v1;
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::kernel::{Argument, KernelLayout, lay_out_kernels};
use subtarget_rules::summary::Interfaces;

use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::ComputeKernelLayoutRequest {
    fn reads(&self) -> Kinds {
        Kinds::of(&[Kind::Interfaces])
    }

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let interfaces = context.files.get::<Interfaces>(0);
        let kernels = lay_out_kernels(context.files.summary(0), interfaces)?;
        Ok(Self::Response {
            ok: true,
            kernels: kernels.into_iter().map(layout_message).collect(),
            ..Default::default()
        })
    }

    fn verdict(response: &Self::Response) -> &[v1::Diagnostic] {
        &response.diagnostics
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
    }
}

fn layout_message(layout: KernelLayout) -> v1::KernelLayout {
    let argument = |Argument { offset, size }| v1::KernelArgument { offset, size };
    v1::KernelLayout {
        name: layout.name.to_owned(),
        explicit_offset: layout.explicit_offset,
        arguments: layout.arguments.into_iter().map(argument).collect(),
        implicit_offset: layout.implicit_offset,
        segment_size: layout.segment_size,
        segment_alignment: layout.segment_alignment,
    }
}
