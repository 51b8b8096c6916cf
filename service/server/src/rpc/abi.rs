//! ComputeTargetAbi.

use subtarget_proto::v1;
use subtarget_rules::{abi, is_sound};

use super::findings;
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::ComputeTargetAbiRequest {
    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let query = abi::Query {
            triple: &self.triple,
            cpu: &self.cpu,
            features: &self.features,
            arch: &self.arch,
            abi: &self.abi,
            command: &self.command,
            expansion: &self.expansion,
        };
        let target = abi::compute(context.toolchain, &query)?;
        Ok(v1::ComputeTargetAbiResponse {
            ok: is_sound(&target.diagnostics),
            diagnostics: findings(context, target.diagnostics),
            cache: None,
            abi: target.abi,
            arch: target.arch,
            features: target.features.into_iter().map(Into::into).collect(),
            elf_flags: target.elf_flags,
            fingerprint: target.fingerprint,
            triple: target.triple,
            cpu: target.cpu,
            options: target.options,
        })
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
    }
}
