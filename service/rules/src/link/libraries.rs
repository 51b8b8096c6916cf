//! Libraries that modules ask for by themselves.

use crate::finding::Finding;
use crate::summary::Module;
use crate::wording::subject;
use crate::{Code, Diagnostic, text};

/// The linker searches for them, and a request does not say where.
pub(super) fn unverified<'a>(loaded: &[Module<'a>]) -> Option<Finding<'a>> {
    let asking = loaded.iter().filter(|module| module.names_libraries());
    let asking: Vec<_> = asking.copied().collect();
    asking.first()?;
    let message = text![
        subject(&asking, ["asks", "ask"]),
        " the linker for further libraries, as `#pragma comment(lib, ...)` does; the verdict \
         covers only the libraries of the command"
    ];
    let help = "name them with -l too, and then allow this warning";
    let warning = Diagnostic::warning(Code::LibrariesUnverified, message).with_help(help);
    Some(Finding::new(warning, asking))
}
