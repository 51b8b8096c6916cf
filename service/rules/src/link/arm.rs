//! 32-bit Arm: whether all code passes floating-point arguments in the same registers.

use super::BLAME;
use crate::finding::Finding;
use crate::sections::is_linked_in;
use crate::summary::{Body, Module};
use crate::wording::{listed, quoted};
use crate::{Code, Diagnostic, text};

const TAG_ABI_FP_NUMBER_MODEL: u64 = 23;
const TAG_ABI_VFP_ARGS: u64 = 28;

// Values of `Tag_ABI_VFP_args`.
const CORE_REGISTERS: u64 = 0;
const VFP_REGISTERS: u64 = 1;
const FITS_ALL: u64 = 3;

struct Usage {
    has_floats: bool,
    /// `Tag_ABI_VFP_args`, where it is written out.
    stated: Option<u64>,
}

impl Usage {
    fn of(module: Module) -> Self {
        match &module.summary.body {
            Body::Elf(elf) => {
                let number = |tag| {
                    elf.attributes("aeabi")
                        .find(|found| found.tag == tag)?
                        .value
                        .as_number()
                };
                Self {
                    has_floats: number(TAG_ABI_FP_NUMBER_MODEL).is_some_and(|model| model != 0),
                    stated: number(TAG_ABI_VFP_ARGS),
                }
            }
            // Code generation takes the convention from the triple, and omits the default.
            Body::Ir(ir) => Self {
                has_floats: true,
                stated: ir.triple.contains("eabihf").then_some(VFP_REGISTERS),
            },
        }
    }
}

/// What is unsound follows GNU ld. ld.lld refuses only objects that write out different values.
pub(super) fn convention_mismatch<'a>(loaded: &[Module<'a>]) -> Option<Finding<'a>> {
    let usages: Vec<_> = loaded
        .iter()
        .map(|&module| (module, Usage::of(module)))
        .collect();
    let clash = |convention: fn(Module, &Usage) -> Option<u64>| {
        let each = usages
            .iter()
            .filter_map(|(module, usage)| Some((*module, convention(*module, usage)?)));
        BLAME.clash(each.filter(|&(_, convention)| convention != FITS_ALL))
    };
    let refused = clash(|module, usage| usage.stated.filter(|_| is_linked_in(module)));
    let stops_link = refused.is_some();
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
    error.stops_link = stops_link;
    if !stops_link {
        let why = "ld.lld links this without a word, and floating-point arguments arrive wrong";
        error.diagnostic.notes.push(why.into());
    }
    Some(error)
}

/// There are no tables of 32-bit Arm processors, so a baseline can never pass.
pub(super) fn unverified_baseline<'a>(
    baseline: &str,
    bound: impl Iterator<Item = Module<'a>>,
) -> Option<Finding<'a>> {
    let has_code = |module: &Module| module.elf().is_none_or(|elf| elf.has_code);
    let modules: Vec<_> = bound.filter(has_code).collect();
    if baseline.trim_ascii().is_empty() || modules.is_empty() {
        return None;
    }
    let message = text![
        "baselines are not checked for 32-bit Arm, so nothing shows that ",
        quoted(baseline),
        " can run ",
        listed(&modules)
    ];
    let help = "leave the baseline out, and compare Tag_CPU_arch and Tag_FP_arch in `readelf -A`";
    let warning = Diagnostic::warning(Code::BaselineUnverified, message).with_help(help);
    Some(Finding::new(warning, modules))
}
