//! MergeTargetFeatures.

use subtarget_proto::v1;
use subtarget_readers::Parts;

use super::{Context, Question};
use crate::failure::Failure;
use crate::names::Names;

impl Question for v1::MergeTargetFeaturesRequest {
    const PARTS: Parts = Parts {
        functions: true,
        ..Parts::NONE
    };

    fn take_toolchain(&mut self) -> String {
        std::mem::take(&mut self.toolchain)
    }

    fn decide(&self, _context: &Context) -> Result<Self::Response, Failure> {
        Err(Failure::Unimplemented("MergeTargetFeatures is not served"))
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
        for entry in &mut response.requirements {
            names.fill(&mut entry.first_module);
        }
        for entry in &mut response.function_overrides {
            names.fill(&mut entry.module);
        }
    }
}
