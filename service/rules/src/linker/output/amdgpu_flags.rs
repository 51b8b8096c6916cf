//! The `e_flags` of an AMDGPU link.

use super::{Merger, Output};

use crate::arch::amdgpu::{
    self, ABI_VERSION_OFFSET, PROCESSOR_MASK, SETTINGS, Setting, WITH_SETTINGS, abi_version,
    gpu_flags, has_settings, processor_text,
};
use crate::finding::{Conflict, Finding};
use crate::summary::Module;
use crate::wording::{HAS, IS, USES};
use crate::{Code, Diagnostic, text};

pub(super) fn merge<'a>(merger: &Merger<'a>, output: &mut Output<'a>) {
    let modules = merger.linked.iter().copied();
    let versions = modules
        .clone()
        .filter_map(|module| Some((module, abi_version(module)?)));
    let versions: Vec<_> = versions.collect();
    let has_settings = has_settings(versions.first().map(|&(_, version)| version));
    let flags = gpu_flags(merger.toolchain, merger.target, modules);

    let version_mismatch =
        version_mismatch(merger, &versions).map(|found| found.over(Conflict::GpuFlags));
    let mut findings = Vec::from_iter(processor_mismatch(merger, &flags));
    output.elf_flags = flags.first().map_or(0, |&(_, flags)| flags);
    let mut settled = 0;
    for setting in SETTINGS.into_iter().filter(|_| has_settings) {
        let stated = flags
            .iter()
            .filter_map(|&(module, flags)| Some((module, setting.stated_in(flags)?)));
        if let Some((_, is_on)) = stated.clone().next() {
            output.elf_flags = setting.with(output.elf_flags, is_on);
        }
        findings.extend(setting_mismatch(merger, setting, stated));
        settled |= setting.mask();
    }
    if findings.is_empty() && version_mismatch.is_none() {
        findings.extend(flags_mismatch(merger, &flags, settled));
    }
    // LTO labels all bitcode with the one processor that the linker is told, and compares none.
    let has_objects = merger.linked.iter().any(|module| module.elf().is_some());
    for finding in &mut findings {
        finding.conflict = has_objects.then_some(Conflict::GpuFlags);
    }
    output
        .findings
        .extend(version_mismatch.into_iter().chain(findings));
}

fn version_mismatch<'a>(merger: &Merger, versions: &[(Module<'a>, u64)]) -> Option<Finding<'a>> {
    let describe = |version| match version {
        0 => text!["no HSA code object version"],
        _ => text!["code object version ", version + ABI_VERSION_OFFSET],
    };
    if let Some(clash) = merger.blame.clash(versions.iter().copied()) {
        let remedy = match clash.expected.value {
            0 => text!["with the same --target as the rest"],
            version => text![
                "for amdhsa with -mcode-object-version=",
                version + ABI_VERSION_OFFSET
            ],
        };
        return Some(clash.error(Code::CodeObjectMismatch, USES, describe, remedy));
    }
    let newest = *WITH_SETTINGS.end();
    let &(first, version) = versions.first().filter(|&&(_, version)| version > newest)?;
    let message = text![
        first,
        " uses ",
        describe(version),
        ", which ",
        merger.toolchain,
        " cannot link"
    ];
    let help = text![
        "rebuild with -mcode-object-version=",
        newest + ABI_VERSION_OFFSET
    ];
    let error = Diagnostic::error(Code::CodeObjectMismatch, message).with_help(help);
    Some(Finding::new(
        error,
        versions.iter().map(|&(module, _)| module).collect(),
    ))
}

fn processor_mismatch<'a>(merger: &Merger, flags: &[(Module<'a>, u32)]) -> Option<Finding<'a>> {
    let numbers = flags
        .iter()
        .map(|&(module, flags)| (module, flags & PROCESSOR_MASK));
    let clash = merger.blame.clash(numbers)?;
    let remedy = match amdgpu::processor_in(merger.toolchain, clash.expected.value) {
        Some(name) => text!["with -mcpu=", name],
        None => text!["with the same -mcpu as the rest"],
    };
    let describe = |number| text!["for ", processor_text(merger.toolchain, number)];
    Some(clash.error(Code::TargetIdMismatch, IS, describe, remedy))
}

fn setting_mismatch<'a>(
    merger: &Merger,
    setting: Setting,
    stated: impl Iterator<Item = (Module<'a>, bool)>,
) -> Option<Finding<'a>> {
    let clash = merger.blame.clash(stated)?;
    let spelled = |is_on| setting.spelled(is_on);
    let remedy = text![
        "with :",
        spelled(clash.expected.value),
        " in -mcpu, or without the setting"
    ];
    Some(clash.error(
        Code::TargetIdMismatch,
        IS,
        |is_on| text!["for ", spelled(is_on)],
        remedy,
    ))
}

/// Compares all but the bits in `settled`.
fn flags_mismatch<'a>(
    merger: &Merger,
    flags: &[(Module<'a>, u32)],
    settled: u32,
) -> Option<Finding<'a>> {
    let clash = merger.blame.clash(
        flags
            .iter()
            .map(|&(module, flags)| (module, flags & !settled)),
    )?;
    let describe = |flags| format!("the e_flags {flags:#x}").into();
    let remedy = text!["with the same compiler, -mcpu and xnack and sramecc settings as the rest"];
    Some(clash.error(Code::TargetIdMismatch, HAS, describe, remedy))
}
