//! What a cached RPC has to provide.

use subtarget_proto::Query;
use subtarget_proto::v1::Diagnostic;
use subtarget_readers::Kinds;
use subtarget_rules::Toolchain;
use subtarget_rules::summary::FileSummary;

use super::naming::Names;
use crate::config::Limits;
use crate::failure::Failure;
use crate::files::Files;

/// What a decision may depend on, besides its request.
pub(crate) struct Context<'a> {
    pub toolchain: Toolchain,
    /// The request's modules, by position; the request itself no longer holds them.
    pub files: &'a Files,
    pub limits: &'a Limits,
}

/// The request of an RPC whose response is a pure function of the request and its files' contents.
pub(crate) trait Question: Query {
    /// The number of the request's field whose entries hold lists of their own.
    const NESTED_LIST: Option<u32> = None;

    /// Removes the toolchain's name, so that all of its spellings share a key.
    fn take_toolchain(&mut self) -> String {
        self.toolchain_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The kinds of record that the decision may read besides summaries. Their versions are part
    /// of its key, and they are what is parsed in process.
    fn reads(&self) -> Kinds {
        Kinds::NONE
    }

    /// Those of [`Question::reads`] that it needs of one file. The call misses if the store lacks
    /// any of them.
    fn wants(&self, _file: &FileSummary) -> Kinds {
        self.reads()
    }

    /// Whether the decision itself reports [`Files::unsupported`]. Otherwise they fail the call.
    fn takes_unsupported(&self) -> bool {
        false
    }

    /// The findings of a response that is a verdict on files, and otherwise none.
    fn verdict(_response: &Self::Response) -> &[Diagnostic] {
        &[]
    }

    /// The response, without `cache`, and with each text as its template.
    fn decide(&self, context: &Context) -> Result<Self::Response, Failure>;

    /// Fills in exactly those fields that [`Question::decide`] left as templates.
    fn fill_names(response: &mut Self::Response, names: &mut Names);
}
