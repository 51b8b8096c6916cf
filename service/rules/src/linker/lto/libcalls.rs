//! The runtime calls that compiling bitcode may add.

use std::collections::BTreeSet;

use crate::arch::Machine;
use crate::finding::Finding;
use crate::linker::lld::Loader;
use crate::linker::symbols::UnitKind;
use crate::wording::listed;
use crate::{Code, Diagnostic, Text, Toolchain, text};

/// If any bitcode is loaded, loads the bitcode that offers functions which code generation may
/// call: afterwards it would be too late. Objects can still follow then, as the note says.
pub(crate) fn pull<'a>(
    toolchain: Toolchain,
    machine: Machine,
    loader: &mut Loader<'a, '_>,
) -> Option<Finding<'a>> {
    loader
        .loaded()
        .find(|unit| unit.kind == UnitKind::Bitcode)?;
    let calls = machine.runtime_calls(toolchain);
    let offered: BTreeSet<_> = calls
        .filter(|name| loader.offerer(name).is_some())
        .collect();
    for name in &offered {
        loader.pull_libcall(name);
    }
    let waiting = offered.iter().filter_map(|name| loader.offerer(name));
    let files: BTreeSet<_> = waiting.map(|unit| unit.module.input).collect();
    let source = if files.is_empty() {
        text!["archive members"]
    } else {
        text!["code from ", listed(files.into_iter().map(Text::input))]
    };
    let message = text![
        "compiling the bitcode may add calls to the runtime and so pull further ",
        source,
        ", which this verdict does not cover"
    ];
    let help = "to cover a runtime function, refer to it with -u";
    let note = Diagnostic::note(Code::LibcallsUnverified, message).with_help(help);
    Some(Finding::new(note, Vec::new()))
}
