//! The `e_flags` of an AMDGPU link.

use super::{Linker, Output};
use crate::finding::Finding;
use crate::memo::Memo;
use crate::summary::{Body, IrSummary, Module};
use crate::target::amdgpu::{self, PROCESSOR_MASK, SETTINGS, Setting};
use crate::target::{FunctionTarget, Target, Triple};
use crate::wording::{HAS, IS, USES};
use crate::{Code, Diagnostic, Text, Toolchain, text};

/// `EI_ABIVERSION` is the code object version less this.
const ABI_VERSION_OFFSET: u64 = 2;
/// The values of `EI_ABIVERSION` whose `e_flags` have two bits for each setting.
const WITH_SETTINGS: std::ops::RangeInclusive<u64> = 2..=4;

/// The `e_flags` of each object, and those that IR will get for each processor that it names.
pub(crate) fn gpu_flags<'a>(
    toolchain: Toolchain,
    target: Target,
    modules: impl IntoIterator<Item = Module<'a>>,
) -> Vec<(Module<'a>, u32)> {
    let mut by_function = Memo::default();
    let mut all = Vec::new();
    for module in modules {
        let ir = match &module.summary.body {
            Body::Ir(ir) => ir,
            Body::Elf(elf) => {
                all.push((module, elf.flags));
                continue;
            }
        };
        for function in ir.groups.iter().map(|group| FunctionTarget::of(ir, group)) {
            let flags = *by_function.get(function, || {
                let subtarget = function.resolve(toolchain, target);
                let (triple, flags) = (function.triple(), function.flags());
                let flags = amdgpu::elf_flags(toolchain, target, &triple, &subtarget, &flags);
                // Device libraries name no processor, and fit any.
                (!subtarget.cpu.is_empty() && flags & PROCESSOR_MASK != 0).then_some(flags)
            });
            all.extend(flags.map(|flags| (module, flags)));
        }
    }
    all
}

/// `EI_ABIVERSION`, unless the module leaves it open.
pub(crate) fn abi_version(module: Module) -> Option<u64> {
    let of_ir = |ir: &IrSummary| {
        if Triple::parse(&ir.triple).os() != "amdhsa" {
            return Some(0);
        }
        let hundredfold = ir.flag("amdhsa_code_object_version")?.as_integer()?;
        (hundredfold / 100).checked_sub(ABI_VERSION_OFFSET)
    };
    match &module.summary.body {
        Body::Elf(elf) => Some(elf.abi_version.into()),
        Body::Ir(ir) => of_ir(ir),
    }
}

/// Whether `e_flags` under this `EI_ABIVERSION` can leave a setting unspecified.
pub(crate) fn has_settings(abi_version: Option<u64>) -> bool {
    abi_version.is_none_or(|version| WITH_SETTINGS.contains(&version))
}

pub(super) fn link<'a>(linker: &Linker<'a>, target: Target, output: &mut Output<'a>) {
    let modules = linker.linked.iter().copied();
    let versions = modules
        .clone()
        .filter_map(|module| Some((module, abi_version(module)?)));
    let versions: Vec<_> = versions.collect();
    let has_settings = has_settings(versions.first().map(|&(_, version)| version));
    let flags = gpu_flags(linker.toolchain, target, modules);

    let version_mismatch = version_mismatch(linker, &versions).map(Finding::stopping_link);
    let mut findings = Vec::from_iter(processor_mismatch(linker, &flags));
    output.elf_flags = flags.first().map_or(0, |&(_, flags)| flags);
    let mut settled = 0;
    for setting in SETTINGS.into_iter().filter(|_| has_settings) {
        let stated = flags
            .iter()
            .filter_map(|&(module, flags)| Some((module, setting.stated_in(flags)?)));
        if let Some((_, is_on)) = stated.clone().next() {
            output.elf_flags = setting.with(output.elf_flags, is_on);
        }
        findings.extend(setting_mismatch(linker, setting, stated));
        settled |= setting.mask();
    }
    if findings.is_empty() && version_mismatch.is_none() {
        findings.extend(flags_mismatch(linker, &flags, settled));
    }
    // LTO labels all bitcode with the one processor that the linker is told, and compares none.
    let has_objects = linker.linked.iter().any(|module| module.elf().is_some());
    for finding in &mut findings {
        finding.stops_link = has_objects;
    }
    output
        .findings
        .extend(version_mismatch.into_iter().chain(findings));
}

fn version_mismatch<'a>(linker: &Linker, versions: &[(Module<'a>, u64)]) -> Option<Finding<'a>> {
    let describe = |version| match version {
        0 => text!["no HSA code object version"],
        _ => text!["code object version ", version + ABI_VERSION_OFFSET],
    };
    if let Some(clash) = linker.blame.clash(versions.iter().copied()) {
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
        linker.toolchain,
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

/// The name of the processor in `e_flags`, or its number.
pub(crate) fn processor_text(toolchain: Toolchain, flags: u32) -> Text {
    match (
        amdgpu::processor_in(toolchain, flags),
        flags & PROCESSOR_MASK,
    ) {
        (Some(name), _) => text![name],
        (None, 0) => text!["no particular processor"],
        (None, number) => format!("processor {number:#x}").into(),
    }
}

fn processor_mismatch<'a>(linker: &Linker, flags: &[(Module<'a>, u32)]) -> Option<Finding<'a>> {
    let numbers = flags
        .iter()
        .map(|&(module, flags)| (module, flags & PROCESSOR_MASK));
    let clash = linker.blame.clash(numbers)?;
    let remedy = match amdgpu::processor_in(linker.toolchain, clash.expected.value) {
        Some(name) => text!["with -mcpu=", name],
        None => text!["with the same -mcpu as the rest"],
    };
    let describe = |number| text!["for ", processor_text(linker.toolchain, number)];
    Some(clash.error(Code::TargetIdMismatch, IS, describe, remedy))
}

fn setting_mismatch<'a>(
    linker: &Linker,
    setting: Setting,
    stated: impl Iterator<Item = (Module<'a>, bool)>,
) -> Option<Finding<'a>> {
    let clash = linker.blame.clash(stated)?;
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
    linker: &Linker,
    flags: &[(Module<'a>, u32)],
    settled: u32,
) -> Option<Finding<'a>> {
    let clash = linker.blame.clash(
        flags
            .iter()
            .map(|&(module, flags)| (module, flags & !settled)),
    )?;
    let describe = |flags| format!("the e_flags {flags:#x}").into();
    let remedy = text!["with the same compiler, -mcpu and xnack and sramecc settings as the rest"];
    Some(clash.error(Code::TargetIdMismatch, HAS, describe, remedy))
}
