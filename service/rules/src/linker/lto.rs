//! Why the linker would refuse bitcode before it compiles any.

pub(crate) mod libcalls;
pub(crate) mod module_flags;
pub(crate) mod plugins;

use super::Linker;
use crate::arch::{Machine, Triple};
use crate::finding::{Conflict, Finding};
use crate::ordered::OrderedMap;
use crate::summary::Module;
use crate::wording::{IS, listed, quoted, subject};
use crate::{Code, Diagnostic, Toolchain, text};

pub(crate) fn refusals<'a>(toolchain: Toolchain, loaded: &[Module<'a>]) -> Vec<Finding<'a>> {
    let releases = loaded
        .iter()
        .filter_map(|&module| Some((module, plugins::producer_release(module)?)));
    let mut findings = plugins::newer_than(toolchain.major(), Linker::Lld, releases);
    findings.extend(unmergeable(loaded));
    findings
}

/// What LTO refuses among modules that it can read.
pub(crate) fn unmergeable<'a>(loaded: &[Module<'a>]) -> Vec<Finding<'a>> {
    let mut findings = Vec::from_iter(not_for_elf(loaded));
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
