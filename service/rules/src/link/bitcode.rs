//! What bitcode asks of the linker: a release that can read it, and runtime calls within reach.

use std::collections::BTreeSet;

use super::loading::{Loader, UnitKind};
use crate::sections::{Finding, sides};
use crate::summary::{IrForm, Module};
use crate::target::Machine;
use crate::target::wording::{IS, listed, subject};
use crate::{Code, Diagnostic, Text, Toolchain, text};

/// A finding for each LLVM release that is newer than the linker's.
pub(super) fn too_new<'a>(toolchain: Toolchain, loaded: &[Module<'a>]) -> Vec<Finding<'a>> {
    let releases = loaded
        .iter()
        .filter_map(|&module| Some((module, producer_major(module)?)));
    let newer = sides(releases.filter(|&(_, major)| major > toolchain.major()));
    let each = newer.into_iter().map(|side| {
        let message = text![
            subject(&side.modules, IS),
            " bitcode from LLVM ",
            side.value,
            ", but the linker is from LLVM ",
            toolchain.major()
        ];
        let help = text![
            "link with ld.lld ",
            side.value,
            " or later, or rebuild ",
            listed(&side.modules),
            " with an older compiler or without LTO"
        ];
        let error = Diagnostic::error(Code::BitcodeTooNew, message).with_help(help);
        Finding::new(error, side.modules).stopping_link()
    });
    each.collect()
}

fn producer_major(module: Module) -> Option<u32> {
    let IrForm::Bitcode { producer, .. } = &module.ir()?.form else {
        return None;
    };
    let mut numbers = producer
        .strip_prefix("LLVM")?
        .split(|c: char| !c.is_ascii_digit());
    numbers.next()?.parse().ok()
}

/// If any bitcode is loaded, loads the bitcode that offers functions which code generation may
/// call: afterwards it would be too late. Objects can still follow then, as the note says.
pub(super) fn pull_libcalls<'a>(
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
