//! MergeTargetFeatures.

use subtarget_proto::v1;
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::Text;
use subtarget_rules::check::merge::{self, Dispatched, MergeInput, Overrides, Requirement};
use subtarget_rules::summary::AssumptionsByInput;
use subtarget_rules::summary::{FileSummary, FunctionTable};

use super::{assumptions, assumptions_if, code_if_read, functions_if_ir, lowest_processor, policy};
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::MergeTargetFeaturesRequest {
    const NESTED_LIST: Option<u32> = Some(4);

    fn reads(&self) -> Kinds {
        Kinds::of(&[
            Kind::Functions,
            Kind::LinkSymbols,
            Kind::Code,
            Kind::Assumptions,
        ])
    }

    fn wants(&self, file: &FileSummary) -> Kinds {
        let baseline = policy::any_baseline(&self.baseline, &self.baselines);
        let matters = AssumptionsByInput::matter_to_merge(file, !baseline.is_empty());
        functions_if_ir(file)
            .union(assumptions_if(matters))
            .union(code_if_read(file, baseline))
    }

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let files = context.files;
        let dispatched = dispatched(&self.dispatched, files.inputs().len())?;
        let inputs = files
            .inputs()
            .zip(dispatched)
            .map(|(at, dispatched)| MergeInput {
                summary: files.summary(at),
                symbols: files.get(at),
                dispatched,
            });
        let assumptions = assumptions(files);
        let summaries = files.inputs().map(|at| files.summary(at));
        let baseline = policy::baseline(&self.baseline, &self.baselines, |it| {
            it.for_files(summaries)
        })?;
        let merged = merge::merge(
            context.toolchain,
            &Vec::from_iter(inputs),
            baseline,
            files,
            AssumptionsByInput(&assumptions),
        )?;
        // A few bytes of a file can make an entry, and each entry spells its member's name.
        let required = merged.requirements.iter().chain(&merged.uses);
        let required = required.map(|it| (it.first_module, 1));
        let overridden = merged.overrides.iter().map(|it| (it.module, it.count()));
        let name_bytes = required.chain(overridden).map(|(module, entries)| {
            (module.summary.member.as_ref()).map_or(0, |name| (name.len() * entries) as u64)
        });
        if name_bytes.sum::<u64>() > context.limits.max_message {
            return Err(Failure::message_too_large("response", context.limits));
        }
        let (diagnostics, ok) = policy::ruled(context, &self.rulings, merged.diagnostics)?;
        Ok(v1::MergeTargetFeaturesResponse {
            ok,
            diagnostics,
            cache: None,
            unchecked: merged.unchecked.into_iter().map(Into::into).collect(),
            abi: merged.abi,
            arch: merged.arch,
            linker_arch: merged.linker_arch,
            requirements: merged.requirements.into_iter().map(requirement).collect(),
            uses: merged.uses.into_iter().map(requirement).collect(),
            runs_on: merged.lowest.map(lowest_processor),
            function_overrides: function_overrides(context, &merged.overrides),
        })
    }

    fn verdict(response: &Self::Response) -> &[v1::Diagnostic] {
        &response.diagnostics
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
        for entry in response.requirements.iter_mut().chain(&mut response.uses) {
            names.fill(&mut entry.first_module);
        }
        for entry in &mut response.function_overrides {
            names.fill(&mut entry.module);
        }
    }
}

/// For each of `files` inputs, what the entries pick of it.
fn dispatched(entries: &[v1::DispatchedFile], files: usize) -> Result<Vec<Dispatched>, Failure> {
    let mut picked = vec![(false, Vec::new()); files];
    for entry in entries {
        let Some((is_whole, members)) = picked.get_mut(entry.module as usize) else {
            return Err(Failure::invalid(
                "an entry of dispatched has the position of no module",
            ));
        };
        *is_whole |= entry.members.is_empty();
        members.extend_from_slice(&entry.members);
    }
    let each = picked
        .iter()
        .map(|(is_whole, members)| Dispatched::new(*is_whole, members));
    Ok(each.collect::<Result<_, _>>()?)
}

fn requirement(requirement: Requirement) -> v1::Requirement {
    v1::Requirement {
        feature: requirement.feature,
        first_module: Text::from(requirement.first_module).into_template(),
        module_count: requirement.module_count.try_into().unwrap_or(u32::MAX),
    }
}

fn function_overrides(context: &Context, all: &[Overrides]) -> Vec<v1::FunctionOverride> {
    let mut converted = Vec::new();
    for overrides in all {
        let module = overrides.module;
        let named =
            overrides.named(&context.files.get::<FunctionTable>(module.input)[module.index]);
        converted.extend(named.into_iter().map(|each| v1::FunctionOverride {
            module: Text::from(module).into_template(),
            functions: each.functions.into_iter().map(Into::into).collect(),
            extra_features: each.extra_features.iter().map(|&it| it.into()).collect(),
        }));
    }
    converted
}
