//! Why the linker would refuse bitcode before it compiles any.

pub(crate) mod libcalls;
pub(crate) mod module_flags;

use crate::arch::{Machine, Triple};
use crate::finding::{Conflict, Finding, sides};
use crate::ordered::OrderedMap;
use crate::summary::{IrForm, Module};
use crate::wording::{IS, listed, quoted, subject};
use crate::{Code, Diagnostic, Toolchain, text};

pub(crate) fn refusals<'a>(toolchain: Toolchain, loaded: &[Module<'a>]) -> Vec<Finding<'a>> {
    let mut findings = too_new(toolchain, loaded);
    findings.extend(not_for_elf(loaded));
    findings.extend(module_flags::full_lto_conflicts(loaded));
    findings
}

/// ld.lld takes bitcode's width from the architecture alone, so it refuses x32 or ILP32 bitcode
/// beside objects. Given that bitcode alone, it misreads its own 32-bit object as a 64-bit one.
pub(crate) fn misread_width<'a>(machine: Machine, modules: &[Module<'a>]) -> Option<Finding<'a>> {
    if !machine.is_narrow_variant() {
        return None;
    }
    let bitcode: Vec<_> = modules
        .iter()
        .copied()
        .filter(|module| module.ir().is_some())
        .collect();
    bitcode.first()?;
    let message = text![
        subject(&bitcode, IS),
        " bitcode for ",
        machine,
        ", which ld.lld mistakes for a 64-bit machine"
    ];
    let help = text!["rebuild ", listed(&bitcode), " without LTO"];
    let error = Diagnostic::error(Code::TargetMismatch, message).with_help(help);
    Some(Finding::new(error, bitcode).over(Conflict::Lto))
}

fn not_for_elf<'a>(loaded: &[Module<'a>]) -> Option<Finding<'a>> {
    let foreign: Vec<_> = for_other_formats(loaded).collect();
    let triple = &foreign.first()?.ir()?.triple;
    let message = text![
        subject(&foreign, IS),
        " for a system without ELF, such as ",
        quoted(triple)
    ];
    let help = text![
        "rebuild ",
        listed(&foreign),
        " with the --target of the link"
    ];
    let error = Diagnostic::error(Code::TargetMismatch, message).with_help(help);
    // Full LTO compiles all for the first module's triple, unless a later one is Apple's.
    let first_full = loaded
        .iter()
        .find(|it| it.ir().is_some_and(|ir| ir.joins_full_lto()));
    let mut is_darwin = OrderedMap::default();
    let stops_link = foreign.iter().any(|module| {
        Some(module) == first_full
            || module.ir().is_some_and(|ir| {
                ir.is_thin()
                    || *is_darwin
                        .entry(&ir.triple)
                        .or_insert_with(|| Triple::parse(&ir.triple).is_darwin())
            })
    });
    Some(Finding {
        conflict: stops_link.then_some(Conflict::Lto),
        ..Finding::new(error, foreign)
    })
}

/// The IR modules that compile to another object format than ELF.
pub(crate) fn for_other_formats<'a>(modules: &[Module<'a>]) -> impl Iterator<Item = Module<'a>> {
    let mut is_elf = OrderedMap::default();
    modules.iter().copied().filter(move |module| {
        (module.ir()).is_some_and(|ir| {
            !*is_elf
                .entry(&ir.triple)
                .or_insert_with(|| Triple::parse(&ir.triple).is_elf())
        })
    })
}

/// The linker parses newer bitcode for its symbols, even where it then has no use for it.
pub(crate) fn too_new_though_unused<'a>(
    toolchain: Toolchain,
    unused: impl Iterator<Item = Module<'a>>,
) -> Option<Finding<'a>> {
    let is_newer = |&module: &Module| producer_major(module) > Some(toolchain.major());
    let newer: Vec<_> = unused.filter(is_newer).collect();
    newer.first()?;
    let message = text![
        subject(&newer, IS),
        " not pulled, but ld.lld ",
        toolchain.major(),
        " still reads bitcode from a newer LLVM, and fails if it meets anything new"
    ];
    let help = "link with a toolchain as new as the compiler, or leave the library out";
    let warning = Diagnostic::warning(Code::MemberTooNew, message).with_help(help);
    Some(Finding::new(warning, newer))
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
        Finding::new(error, side.modules).over(Conflict::Lto)
    });
    each.collect()
}

fn producer_major(module: Module) -> Option<u32> {
    let IrForm::Bitcode { producer } = &module.ir()?.form else {
        return None;
    };
    let mut numbers = producer
        .strip_prefix("LLVM")?
        .split(|c: char| !c.is_ascii_digit());
    numbers.next()?.parse().ok()
}
