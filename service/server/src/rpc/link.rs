//! CheckLink.

use subtarget_proto::v1;
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::check::link::{Effect, Extraction, Link, LinkInput, Unfollowed};
use subtarget_rules::summary::FileSummary;
use subtarget_rules::{is_sound, text};

use super::{diagnostics, functions_if_ir};
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::CheckLinkRequest {
    fn take_toolchain(&mut self) -> String {
        std::mem::take(&mut self.toolchain)
    }

    fn reads(&self) -> Kinds {
        Kinds::of(&[Kind::Functions, Kind::Symbols])
    }

    fn wants(&self, file: &FileSummary) -> Kinds {
        functions_if_ir(file).with(Kind::Symbols)
    }

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let files = context.files;
        let inputs = self.inputs.iter().enumerate().map(|(at, input)| LinkInput {
            summary: files.summary(at),
            symbols: files.get(at),
            functions: files.get(at),
            whole_archive: input.whole_archive,
            lazy: input.lazy,
            dispatched: input.dispatched,
        });
        let inputs: Vec<_> = inputs.collect();
        let unfollowed = self.unfollowed.iter().map(unfollowed);
        let link = Link {
            toolchain: context.toolchain,
            inputs: &inputs,
            undefined: &self.undefined,
            baseline: &self.baseline,
            emulation: &self.emulation,
            no_dependent_libraries: self.no_dependent_libraries,
            unfollowed: &unfollowed.collect::<Result<Vec<_>, _>>()?,
        };
        let verdict = link.check()?;
        Ok(Self::Response {
            ok: is_sound(&verdict.diagnostics),
            diagnostics: diagnostics(verdict.diagnostics),
            cache: None,
            links: verdict.links,
            extracted: verdict.extracted.iter().map(extraction_message).collect(),
            arch: verdict.arch,
            elf_flags: verdict.elf_flags,
        })
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
        for entry in &mut response.extracted {
            names.fill(&mut entry.member);
            names.fill(&mut entry.needed_by);
        }
    }
}

fn unfollowed(message: &v1::Unfollowed) -> Result<Unfollowed<'_>, Failure> {
    use v1::unfollowed::Effect as Sent;
    let effect = match message.effect() {
        Sent::Unspecified => {
            return Err(Failure::invalid(
                "an entry of unfollowed has no known effect",
            ));
        }
        Sent::Files => Effect::Files,
        Sent::Members => Effect::Members,
        Sent::LtoTarget => Effect::LtoTarget,
        Sent::LtoMode => Effect::LtoMode,
        Sent::FatObjects => Effect::FatObjects,
        Sent::AcceptsMismatches => Effect::AcceptsMismatches,
        Sent::RequiresProperty => Effect::RequiresProperty,
        Sent::Protection => Effect::Protection,
        Sent::Sources => Effect::Sources,
    };
    Ok(Unfollowed {
        effect,
        spelling: &message.spelling,
    })
}

fn extraction_message(extraction: &Extraction) -> v1::Extraction {
    v1::Extraction {
        member: text![extraction.member].into_template(),
        symbol: extraction.symbol.to_owned(),
        needed_by: text![extraction.needed_by].into_template(),
    }
}
