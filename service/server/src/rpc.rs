//! The cached RPCs. Each module converts a request, calls the rules, and converts back.

mod abi;
mod inlining;
mod inspect;
mod kernel;
mod library;
mod link;
mod merge;
mod sections;
mod vector;

use subtarget_proto::{Query, v1};
use subtarget_readers::Kinds;
use subtarget_rules::{Diagnostic, Severity, Text, Toolchain};

use crate::Limits;
use crate::failure::Failure;
use crate::files::Files;
use crate::names::Names;

/// What a decision may depend on, besides its request.
pub(crate) struct Context<'a> {
    pub toolchain: Toolchain,
    /// The request's modules, by position; the request itself no longer holds them.
    pub files: &'a Files,
    pub limits: &'a Limits,
}

/// The request of an RPC whose response is a pure function of the request and its files' contents.
pub(crate) trait Question: Query {
    /// The records that [`Question::decide`] may [load](Files::load).
    const PARTS: Kinds = Kinds::NONE;

    /// The number of the request's field whose entries hold lists of their own.
    const NESTED_LIST: Option<u32> = None;

    /// Removes the toolchain's name, so that all of its spellings share a key.
    fn take_toolchain(&mut self) -> String;

    /// The response, without `cache`, and with each [`Text`] as its template.
    fn decide(&self, context: &Context) -> Result<Self::Response, Failure>;

    /// Fills in exactly those fields that [`Question::decide`] made from a [`Text`].
    fn fill_names(response: &mut Self::Response, names: &mut Names);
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
    };
    found.into_iter().map(convert).collect()
}
