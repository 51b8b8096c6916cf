//! The cached RPCs. Each module converts a request, calls the rules, and converts back.

mod abi;
mod inlining;
mod inspect;
mod kernel;
mod library;
mod link;
mod merge;
mod policy;
mod sections;
mod vector;

use subtarget_proto::v1;
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::check::code_use::reads_code_of;
use subtarget_rules::check::merge::Lowest;
use subtarget_rules::summary::{Assumptions, FileSummary};
use subtarget_rules::{Diagnostic, Severity, Text};

use crate::engine::Context;
use crate::files::Files;

/// Only IR modules have anything in their function tables.
fn functions_if_ir(file: &FileSummary) -> Kinds {
    match file.modules_at(0).any(|module| module.ir().is_some()) {
        true => Kinds::of(&[Kind::Functions]),
        false => Kinds::NONE,
    }
}

/// Only x86-64 and AArch64 code is read, and it is judged together with its symbols.
fn code_if_read(file: &FileSummary, baseline: &str) -> Kinds {
    match reads_code_of(file, !baseline.trim_ascii().is_empty()) {
        true => Kinds::of(&[Kind::LinkSymbols, Kind::Code]),
        false => Kinds::NONE,
    }
}

fn lowest_processor(lowest: Lowest) -> v1::LowestProcessor {
    v1::LowestProcessor {
        level: lowest.level.to_owned(),
        extra_features: lowest.extras.into_iter().map(Into::into).collect(),
    }
}

/// The kind of record that holds what code assumes, if the question `matters`.
fn assumptions_if(matters: bool) -> Kinds {
    match matters {
        true => Kinds::of(&[Kind::Assumptions]),
        false => Kinds::NONE,
    }
}

fn assumptions(files: &Files) -> Vec<&[Assumptions]> {
    files.inputs().map(|input| files.get(input)).collect()
}

/// The findings of a whole response, which also say if another release's tables stood in.
fn findings(context: &Context, found: impl IntoIterator<Item = Diagnostic>) -> Vec<v1::Diagnostic> {
    diagnostics(found.into_iter().chain(context.toolchain.substitution()))
}

fn diagnostics(found: impl IntoIterator<Item = Diagnostic>) -> Vec<v1::Diagnostic> {
    let templates = |texts: Vec<Text>| texts.into_iter().map(Text::into_template).collect();
    let convert = |found: Diagnostic| v1::Diagnostic {
        severity: match found.severity {
            Severity::Note => v1::diagnostic::Severity::Note,
            Severity::Warning => v1::diagnostic::Severity::Warning,
            Severity::Error => v1::diagnostic::Severity::Error,
        }
        .into(),
        code: found.code.name().to_owned(),
        message: found.message.into_template(),
        help: found.help.into_template(),
        modules: templates(found.modules),
        notes: templates(found.notes),
        linker_decides: found.linker_decides,
    };
    found.into_iter().map(convert).collect()
}
