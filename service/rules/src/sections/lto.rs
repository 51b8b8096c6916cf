//! Why the linker would refuse bitcode before it compiles any.

use super::{Finding, module_flags, sides};
use crate::summary::{IrForm, Module};
use crate::target::wording::{IS, listed, subject};
use crate::{Code, Diagnostic, Toolchain, text};

pub(crate) fn lto_refusals<'a>(toolchain: Toolchain, loaded: &[Module<'a>]) -> Vec<Finding<'a>> {
    let mut findings = too_new(toolchain, loaded);
    findings.extend(module_flags::full_lto_conflicts(loaded));
    findings
}

/// A finding for each LLVM release that is newer than the linker's.
fn too_new<'a>(toolchain: Toolchain, loaded: &[Module<'a>]) -> Vec<Finding<'a>> {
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
