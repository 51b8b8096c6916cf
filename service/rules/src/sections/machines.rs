//! Whether modules are for one machine.

use crate::finding::{Blame, Finding};
use crate::memo::Memo;
use crate::summary::{Body, Module};
use crate::target::{Machine, Triple};
use crate::wording::{IS, listed, subject};
use crate::{Code, Diagnostic, Refusal, text};

pub(crate) enum Machines<'a> {
    One(Machine<'a>),
    /// The `target-mismatch`.
    Several(Finding<'a>),
}

/// As [`machines`], but as ld.lld sees them: it takes bitcode's width from the architecture alone.
///
/// So it refuses x32 or ILP32 bitcode beside objects. Given that bitcode alone, it reads its own
/// 32-bit object as a 64-bit one, and fails or writes a broken file.
pub(crate) fn linker_machines<'a>(
    modules: impl Iterator<Item = Module<'a>> + Clone,
    blame: Blame,
) -> Result<Machines<'a>, Refusal> {
    let machine = match machines(modules.clone(), blame)? {
        Machines::One(machine) if machine.is_narrow_variant() => machine,
        other => return Ok(other),
    };
    let bitcode: Vec<_> = modules.filter(|module| module.ir().is_some()).collect();
    if bitcode.is_empty() {
        return Ok(Machines::One(machine));
    }
    let message = text![
        subject(&bitcode, IS),
        " bitcode for ",
        machine,
        ", which ld.lld mistakes for a 64-bit machine"
    ];
    let help = text!["rebuild ", listed(&bitcode), " without LTO"];
    let error = Diagnostic::error(Code::TargetMismatch, message).with_help(help);
    Ok(Machines::Several(
        Finding::new(error, bitcode).stopping_link(),
    ))
}

/// Compares the machines of all modules, whether or not those have rules.
pub(crate) fn machines<'a>(
    modules: impl IntoIterator<Item = Module<'a>>,
    blame: Blame,
) -> Result<Machines<'a>, Refusal> {
    let mut by_triple = Memo::default();
    let each = modules
        .into_iter()
        .map(|module| match &module.summary.body {
            Body::Elf(elf) => Ok((module, Machine::of_elf(elf))),
            Body::Ir(ir) if ir.triple.is_empty() => {
                Err(Refusal(text![module, " has no target triple"]))
            }
            Body::Ir(ir) => {
                let parse = || Machine::of_triple(&Triple::parse(&ir.triple));
                Ok((module, *by_triple.get(&ir.triple, parse)))
            }
        });
    let each = each.collect::<Result<Vec<_>, _>>()?;
    let Some(&(_, first)) = each.first() else {
        return Err(Refusal(text![
            "there is no module to judge: give objects, bitcode or IR text, or an archive that holds some"
        ]));
    };
    Ok(blame.clash(each).map_or(Machines::One(first), |clash| {
        let remedy = text![
            "for ",
            clash.expected.value,
            ", with the same --target as the rest"
        ];
        let error = clash.error(
            Code::TargetMismatch,
            IS,
            |machine| text!["for ", machine],
            remedy,
        );
        Machines::Several(error.stopping_link())
    }))
}
