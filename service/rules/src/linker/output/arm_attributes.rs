//! 32-bit Arm: whether all code passes floating-point arguments in the same registers.

use super::Merger;
use crate::arch::arm::{CORE_REGISTERS, FITS_ALL, FloatUsage, VFP_REGISTERS};
use crate::finding::{Conflict, Finding};
use crate::summary::Module;
use crate::{Code, text};

/// What is unsound follows GNU ld. ld.lld refuses only objects that write out different values.
pub(super) fn convention_mismatch<'a>(merger: &Merger<'a>) -> Option<Finding<'a>> {
    let usages: Vec<_> = merger
        .linked
        .iter()
        .chain(&merger.shared)
        .map(|&module| (module, FloatUsage::of(module)))
        .collect();
    let clash = |convention: fn(Module, &FloatUsage) -> Option<u64>| {
        let each = usages
            .iter()
            .filter_map(|(module, usage)| Some((*module, convention(*module, usage)?)));
        merger
            .blame
            .clash(each.filter(|&(_, convention)| convention != FITS_ALL))
    };
    let refused = clash(|module, usage| usage.stated.filter(|_| module.is_linked_in()));
    let conflict = match refused {
        Some(_) => Conflict::ArmStatedFloatAbi,
        None => Conflict::ArmImpliedFloatAbi,
    };
    let unsound = clash(|_, usage| {
        usage
            .has_floats
            .then(|| usage.stated.unwrap_or(CORE_REGISTERS))
    });
    let clash = unsound.or(refused)?;

    let describe = |convention| match convention {
        CORE_REGISTERS => text!["floats in core registers"],
        VFP_REGISTERS => text!["floats in VFP registers"],
        other => text![
            "floats by a convention of its own (Tag_ABI_VFP_args ",
            other,
            ")"
        ],
    };
    let remedy = match clash.expected.value {
        CORE_REGISTERS => "with -mfloat-abi=softfp or -mfloat-abi=soft",
        VFP_REGISTERS => "with -mfloat-abi=hard",
        _ => "with the same compiler and -mfloat-abi as the rest",
    };
    let mut error = clash.error(
        Code::AbiMismatch,
        ["passes", "pass"],
        describe,
        remedy.into(),
    );
    if !merger.linker.refuses(conflict) {
        let why = "ld.lld links this without a word, and floating-point arguments arrive wrong";
        error.diagnostic.notes.push(why.into());
    }
    Some(error.over(conflict))
}
