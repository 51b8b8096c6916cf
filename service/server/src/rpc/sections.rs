//! ResolveAttributeSections.

use subtarget_proto::v1;
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::check::attributes::{self, Attribute, Section, Value};
use subtarget_rules::is_sound;
use subtarget_rules::summary::{AssumptionsByInput, FileSummary};

use super::link::{linker, linker_version};
use super::{assumptions, assumptions_if, findings};
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::ResolveAttributeSectionsRequest {
    fn reads(&self) -> Kinds {
        Kinds::of(&[Kind::Assumptions])
    }

    fn wants(&self, file: &FileSummary) -> Kinds {
        assumptions_if(AssumptionsByInput::matter_to_merge(file, false))
    }

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let resolved = attributes::resolve(
            linker(self.linker)?.unwrap_or_default(),
            linker_version(&self.linker_version)?,
            context.toolchain,
            &context.files.summaries(),
            AssumptionsByInput(&assumptions(context.files)),
        )?;
        Ok(v1::ResolveAttributeSectionsResponse {
            ok: is_sound(&resolved.diagnostics),
            diagnostics: findings(context, resolved.diagnostics),
            cache: None,
            elf_flags: resolved.elf_flags,
            sections: resolved.sections.into_iter().map(section).collect(),
        })
    }

    fn verdict(response: &Self::Response) -> &[v1::Diagnostic] {
        &response.diagnostics
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
    }
}

fn section(section: Section) -> v1::AttributeSection {
    v1::AttributeSection {
        name: section.name.into(),
        content: section.content.into(),
        attributes: section.attributes.into_iter().map(attribute).collect(),
    }
}

fn attribute(attribute: Attribute) -> v1::Attribute {
    v1::Attribute {
        tag: attribute.tag,
        name: attribute.name.into(),
        value: Some(match attribute.value {
            Value::Number(number) => v1::attribute::Value::Number(number),
            Value::Text(text) => v1::attribute::Value::Text(text),
        }),
    }
}
