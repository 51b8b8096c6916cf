//! The GPU and the code object version that a module is built for.

use super::{PROCESSOR_MASK, elf_flags, processor_in};
use crate::arch::{FunctionTarget, Target, Triple};
use crate::ordered::OrderedMap;
use crate::summary::{Body, IrSummary, Module};
use crate::{Text, Toolchain, text};

/// `EI_ABIVERSION` is the code object version less this.
pub(crate) const ABI_VERSION_OFFSET: u64 = 2;
/// The values of `EI_ABIVERSION` whose `e_flags` have two bits for each setting.
pub(crate) const WITH_SETTINGS: std::ops::RangeInclusive<u64> = 2..=4;

/// The `e_flags` of each object, and those that IR will get for each processor that it names.
pub(crate) fn gpu_flags<'a>(
    toolchain: Toolchain,
    target: Target,
    modules: impl IntoIterator<Item = Module<'a>>,
) -> Vec<(Module<'a>, u32)> {
    let mut by_function = OrderedMap::default();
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
            let flags = *by_function.entry(function).or_insert_with(|| {
                let subtarget = function.resolve(toolchain, target);
                let (triple, flags) = (function.triple(), function.flags());
                let flags = elf_flags(toolchain, target, &triple, &subtarget, &flags);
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

/// The name of the processor in `e_flags`, or its number.
pub(crate) fn processor_text(toolchain: Toolchain, flags: u32) -> Text {
    match (processor_in(toolchain, flags), flags & PROCESSOR_MASK) {
        (Some(name), _) => text![name],
        (None, 0) => text!["no particular processor"],
        (None, number) => format!("processor {number:#x}").into(),
    }
}
