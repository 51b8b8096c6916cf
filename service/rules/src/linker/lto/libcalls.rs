//! The runtime calls that compiling intermediate code may add.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::arch::Machine;
use crate::finding::Finding;
use crate::linker::resolution::Resolution;
use crate::wording::listed;
use crate::{Code, Diagnostic, Text, text};

/// Names the archives from which such calls may still pull members.
pub(crate) fn unverified<'a>(
    resolution: &Resolution<'a, '_>,
    machine: Machine,
) -> Option<Finding<'a>> {
    if !resolution.has_lto() {
        return None;
    }
    let table = &resolution.table;
    let calls = machine
        .runtime_calls(resolution.link.toolchain)
        .filter_map(|name| table.find(name));
    let is_open = |&id: &usize| {
        resolution.bindings[id].definition.is_none() && resolution.bindings[id].in_library.is_none()
    };
    let mut open: HashSet<_> = calls.filter(is_open).collect();
    let mut files = BTreeSet::new();
    for (id, unit) in resolution
        .unloaded()
        .filter(|(_, unit)| unit.archive.is_some())
    {
        let offered = table
            .definitions_of(id)
            .filter(|entry| open.remove(&entry.id()));
        files.extend(offered.map(|_| unit.module.input));
    }
    let source = if files.is_empty() {
        text!["archive members"]
    } else {
        text!["code from ", listed(files.into_iter().map(Text::input))]
    };
    let is_bitcode = resolution
        .loaded()
        .any(|(_, unit)| unit.module.ir().is_some());
    let message = text![
        if is_bitcode {
            "compiling the bitcode"
        } else {
            "LTO"
        },
        " may add calls to the runtime and so pull further ",
        source,
        ", which this verdict does not cover"
    ];
    let help = "to cover a runtime function, refer to it with -u";
    let note = Diagnostic::note(Code::LibcallsUnverified, message).with_help(help);
    Some(Finding::new(note, Vec::new()))
}
