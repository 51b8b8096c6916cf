//! Whether all code passes floating-point arguments in the same registers.

use super::Input;
use crate::arch::arm::{self, Tags, tag};
use crate::finding::{Conflict, Finding};
use crate::linker::output::Merger;
use crate::{Code, text};

/// What is unsound follows GNU ld. ld.lld refuses only objects that write out different values.
pub(super) fn mismatch<'a>(merger: &Merger<'a>, inputs: &[Input<'a>]) -> Option<Finding<'a>> {
    let clash = |convention: &dyn Fn(&Input) -> Option<u64>| {
        let each = inputs
            .iter()
            .filter_map(|input| Some((input.0, convention(input)?)));
        merger
            .blame
            .clash(each.filter(|&(_, convention)| convention != Tags::FITS_ALL))
    };
    let implied = |(_, tags): &Input| tags.float_convention();
    let in_fact = |&(module, _): &Input| arm::float_convention(module, merger.assumptions);
    let seen = [
        (
            Conflict::ArmStatedFloatAbi,
            clash(&|(module, tags)| tags.stated(tag::VFP_ARGS).filter(|_| module.is_linked_in())),
        ),
        (Conflict::ArmImpliedFloatAbi, clash(&implied)),
    ];
    let refused = seen.into_iter().find_map(|(conflict, clash)| {
        Some((conflict, clash.filter(|_| merger.linker.refuses(conflict))?))
    });
    let (conflict, refused) = refused.unzip();
    let clash = clash(&in_fact).or(refused)?;

    let describe = |convention| match convention {
        Tags::CORE_REGISTERS => text!["floats in core registers"],
        Tags::VFP_REGISTERS => text!["floats in VFP registers"],
        other => text![
            "floats by a convention of its own (Tag_ABI_VFP_args ",
            other,
            ")"
        ],
    };
    let remedy = match clash.expected.value {
        Tags::CORE_REGISTERS => "with -mfloat-abi=softfp or -mfloat-abi=soft",
        Tags::VFP_REGISTERS => "with -mfloat-abi=hard",
        _ => "with the same compiler and -mfloat-abi as the rest",
    };
    let mut error = clash.error(
        Code::AbiMismatch,
        ["passes", "pass"],
        describe,
        remedy.into(),
    );
    if conflict.is_none() {
        let why = " links this without a word, and floating-point arguments arrive wrong";
        error.diagnostic.notes.push(text![merger.linker, why]);
    }
    error.conflict = conflict;
    Some(error)
}
