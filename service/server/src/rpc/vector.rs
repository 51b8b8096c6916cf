//! DemangleVectorNames and MangleVectorNames.

use subtarget_proto::v1;

use super::{Context, Question};
use crate::failure::Failure;
use crate::names::Names;

impl Question for v1::DemangleVectorNamesRequest {
    // Each name and type must pass `names::check_length`, and the loop must stop with
    // `Failure::message_too_large` once the response outgrows `context.limits.max_message`.
    fn take_toolchain(&mut self) -> String {
        std::mem::take(&mut self.toolchain)
    }

    fn decide(&self, _context: &Context) -> Result<Self::Response, Failure> {
        Err(Failure::Unimplemented("DemangleVectorNames is not served"))
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        for entry in &mut response.functions {
            names.fill_diagnostics(&mut entry.diagnostics);
        }
    }
}

impl Question for v1::MangleVectorNamesRequest {
    const NESTED_LIST: Option<u32> = Some(2);

    fn take_toolchain(&mut self) -> String {
        std::mem::take(&mut self.toolchain)
    }

    fn decide(&self, _context: &Context) -> Result<Self::Response, Failure> {
        Err(Failure::Unimplemented("MangleVectorNames is not served"))
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        for entry in &mut response.names {
            names.fill_diagnostics(&mut entry.diagnostics);
        }
    }
}
