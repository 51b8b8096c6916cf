//! ComputeKernelLayout.

use subtarget_proto::v1;
use subtarget_readers::Parts;

use super::{Context, Question};
use crate::failure::Failure;
use crate::names::Names;

impl Question for v1::ComputeKernelLayoutRequest {
    const PARTS: Parts = Parts {
        interfaces: true,
        ..Parts::NONE
    };

    fn take_toolchain(&mut self) -> String {
        std::mem::take(&mut self.toolchain)
    }

    fn decide(&self, _context: &Context) -> Result<Self::Response, Failure> {
        Err(Failure::Unimplemented("ComputeKernelLayout is not served"))
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
    }
}
