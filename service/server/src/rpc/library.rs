//! ResolveLibraryAttributes.

use subtarget_proto::v1;
use subtarget_proto::v1::resolve_library_attributes_request::Step;
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::function::{FloatOptions, LibraryStep, ResolvedGroup, resolve_library};
use subtarget_rules::is_sound;
use subtarget_rules::summary::FunctionTable;

use super::findings;
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::ResolveLibraryAttributesRequest {
    fn reads(&self) -> Kinds {
        Kinds::of(&[Kind::Functions])
    }

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let step = match self.step() {
            Step::LinkBuiltin => LibraryStep::LinkBuiltin,
            Step::Relax => LibraryStep::Relax,
            Step::Unspecified => {
                return Err(Failure::invalid(
                    "step must be STEP_LINK_BUILTIN or STEP_RELAX",
                ));
            }
        };
        let options = self.options.as_ref().map(float_options).unwrap_or_default();
        let library = context.files.summary(0);
        let functions = context.files.get::<FunctionTable>(0);
        let resolved = resolve_library(context.toolchain, library, functions, options, step)?;
        Ok(Self::Response {
            ok: is_sound(&resolved.diagnostics),
            diagnostics: findings(context, resolved.diagnostics),
            cache: None,
            groups: resolved.groups.into_iter().map(group_message).collect(),
        })
    }

    fn verdict(response: &Self::Response) -> &[v1::Diagnostic] {
        &response.diagnostics
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
    }
}

fn float_options(message: &v1::FloatOptions) -> FloatOptions<'_> {
    FloatOptions {
        unsafe_math: message.unsafe_math,
        no_infs: message.no_infs,
        no_nans: message.no_nans,
        denormal: &message.denormal,
        denormal_f32: &message.denormal_f32,
    }
}

fn group_message(group: ResolvedGroup) -> v1::ResolvedGroup {
    let attributes = group.float_attributes.into_iter();
    v1::ResolvedGroup {
        functions: group.functions.into_iter().map(str::to_owned).collect(),
        float_attributes: attributes
            .map(|(key, value)| (key.to_owned(), value.to_string()))
            .collect(),
        denormal_changed: group.denormal_changed,
    }
}
