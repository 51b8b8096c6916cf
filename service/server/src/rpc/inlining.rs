//! CheckInlining.

use subtarget_proto::v1;
use subtarget_rules::function::check_inlining;
use subtarget_rules::summary::Attributes;

use super::findings;
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::CheckInliningRequest {
    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let [caller, callee] = [&self.caller, &self.callee].map(|map| {
            map.iter()
                .map(|(key, value)| (key.as_str(), value.as_str()))
                .collect()
        });
        let verdict = check_inlining(context.toolchain, &self.triple, &caller, &callee)?;
        let after = verdict.caller.iter().flat_map(Attributes::iter);
        Ok(Self::Response {
            inlinable: verdict.caller.is_some(),
            caller: after
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect(),
            diagnostics: findings(context, verdict.diagnostics),
            cache: None,
        })
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
    }
}
