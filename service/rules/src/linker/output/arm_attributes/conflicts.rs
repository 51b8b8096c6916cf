//! The findings about Arm's build attributes, other than the float ABI.

use super::{Input, gnu};
use crate::arch::arm::{self, Tags, tag};
use crate::finding::{Conflict, Finding, sides};
use crate::linker::output::Merger;
use crate::summary::Module;
use crate::wording::{HAS, IS, USES, listed, subject};
use crate::{Code, Diagnostic, Severity, Text, text};

/// Real links have a few values of a tag, and each pair costs a merge.
const MOST_VALUES: usize = 32;

fn has_code(module: Module) -> bool {
    module.elf().is_none_or(|elf| elf.has_code)
}

/// Blames the two values of a tag that GNU ld cannot merge.
pub(super) fn refused_by_gnu_ld<'a>(
    merger: &Merger<'a>,
    inputs: &[Input<'a>],
    tag: u64,
) -> Option<Finding<'a>> {
    let is_refused = merger.linker.refuses(Conflict::ArmAttributes);
    let inputs = inputs
        .iter()
        .filter(|(module, tags)| is_refused || (has_code(*module) && tags.stated(tag).is_some()));
    let mut examples: Vec<&Tags> = Vec::new();
    for (_, tags) in inputs.clone() {
        if examples.len() < MOST_VALUES
            && examples
                .iter()
                .all(|seen| seen.number(tag) != tags.number(tag))
        {
            examples.push(tags);
        }
    }
    let mut pairs = examples
        .iter()
        .flat_map(|&a| examples.iter().map(move |&b| [a, b]));
    let pair = pairs.find(|&[a, b]| {
        a.number(tag) != b.number(tag) && gnu::merge([a, b]).conflicts.contains(&tag)
    });
    let values = inputs.map(|(module, tags)| (*module, tags.number(tag)));
    let guilty = values.clone().filter(|(_, value)| {
        pair.is_none_or(|pair| pair.iter().any(|it| it.number(tag) == *value))
    });
    let name = tag::name(tag).map_or_else(|| text!["the unknown attribute ", tag], Text::from);

    let same_processor = text!["for the same processor as the rest, with -mcpu"];
    let mut finding = match (tag, merger.blame.clash(guilty)) {
        (tag::PROFILE, Some(clash)) => {
            let describe = |letter| text!["for the ", char::from(letter as u8), " profile"];
            clash.error(Code::ProfileMismatch, IS, describe, same_processor)
        }
        (tag::CPU_ARCH, Some(clash)) => {
            let name = |value| {
                Tags::architecture_name(value)
                    .map_or_else(|| text!["architecture ", value], Text::from)
            };
            clash.error(
                Code::AttributeConflict,
                IS,
                |value| text!["for ", name(value)],
                same_processor,
            )
        }
        (_, Some(clash)) => {
            let remedy = text!["with the same options of the ABI as the rest"];
            clash.error(
                Code::AttributeConflict,
                HAS,
                |value| text![name, " ", value],
                remedy,
            )
        }
        (_, None) if is_refused => {
            let modules = Vec::from_iter(values.map(|(module, _)| module));
            let message = text![
                merger.linker,
                " cannot merge ",
                name,
                " of ",
                listed(&modules)
            ];
            let help = "link with a linker as new as the compiler";
            Finding::new(
                Diagnostic::error(Code::AttributeConflict, message).with_help(help),
                modules,
            )
        }
        (_, None) => return None,
    };
    // The other conflicts depend on what the code does with a register or a type.
    let is_certain =
        tag == tag::PROFILE && pair.is_some_and(|pair| pair.iter().any(|it| it.profile() == b'M'));
    if !is_refused && !is_certain {
        finding.diagnostic.severity = Severity::Warning;
    }
    Some(finding.over(Conflict::ArmAttributes))
}

/// GNU ld compares the versions of files that have code.
pub(super) fn eabi_versions<'a>(merger: &Merger<'a>) -> Option<Finding<'a>> {
    let modules = merger
        .linked
        .iter()
        .chain(&merger.shared)
        .filter(|module| has_code(**module));
    // Versions 4 and 5 are the same to it.
    let versions = modules.map(|&module| {
        (
            module,
            module.elf().map_or(arm::EF_EABI_5, |elf| elf.flags) >> 24,
        )
    });
    let clash = merger.blame.clash(
        versions.map(|(module, version)| (module, if version == 4 { 5 } else { version })),
    )?;
    let describe = |version| match version {
        0 => text!["the ABI from before the EABI"],
        _ => text!["version ", version, " of the EABI"],
    };
    let error = clash.error(
        Code::AbiMismatch,
        USES,
        describe,
        text!["with the same -mabi and compiler as the rest"],
    );
    Some(error.over(Conflict::ArmAttributes))
}

/// Differing sizes of `wchar_t` and of enums, which matter only if such a value crosses a call.
pub(super) fn type_sizes<'a>(merger: &Merger<'a>, inputs: &[Input<'a>]) -> Vec<Finding<'a>> {
    let mismatch = |tag, describe: fn(u64) -> Text, option: fn(u64) -> &'static str| {
        // An enum size of 3 fits both others.
        let sizes = inputs
            .iter()
            .map(|(module, tags)| (*module, tags.number(tag)));
        let sizes = sizes.filter(|&(_, size)| size != 0 && (tag, size) != (tag::ENUM_SIZE, 3));
        let clash = merger.blame.clash(sizes.clone())?;
        let mut finding = clash.error(
            Code::TypeSizeMismatch,
            USES,
            describe,
            text!["with ", option(clash.expected.value)],
        );
        // Programs choose their own sizes, and avoid the few functions of the runtime that mind.
        let own = sizes.filter(|(module, _)| merger.runtime.get(module.input) != Some(&true));
        finding.diagnostic.severity = if sides(own).len() > 1 {
            Severity::Warning
        } else {
            Severity::Note
        };
        finding.conflict = merger
            .linker
            .searches_in_order()
            .then_some(Conflict::Warning);
        Some(finding)
    };
    let wide_characters = mismatch(
        tag::WCHAR,
        |bytes| text!["a wchar_t of ", bytes, " bytes"],
        |bytes| {
            if bytes == 2 {
                "-fshort-wchar"
            } else {
                "-fno-short-wchar"
            }
        },
    );
    let enums = mismatch(
        tag::ENUM_SIZE,
        |size| {
            text![if size == 1 {
                "enums as small as their values"
            } else {
                "enums of 32 bits"
            }]
        },
        |size| {
            if size == 1 {
                "-fshort-enums"
            } else {
                "-fno-short-enums"
            }
        },
    );
    wide_characters.into_iter().chain(enums).collect()
}

/// Code for Arm state in an image for the M profile, which has only Thumb state.
pub(super) fn arm_state_for_thumb_only<'a>(
    merger: &Merger<'a>,
    inputs: &[Input<'a>],
) -> Option<Finding<'a>> {
    let (thumb_only, _) = inputs
        .iter()
        .find(|(module, tags)| tags.profile() == b'M' && has_code(*module))?;
    // Another profile is a finding of its own.
    let without_profile = inputs
        .iter()
        .filter(|(_, tags)| tags.profile() == 0)
        .map(|input| input.0);
    let modules =
        Vec::from_iter(without_profile.filter(|&module| {
            arm::has_arm_state_code(merger.toolchain, module, merger.assumptions)
        }));
    modules.first()?;
    let message = text![
        subject(&modules, HAS),
        " code for Arm state, but ",
        thumb_only,
        " is for the M profile, which has only Thumb state"
    ];
    let help = text![
        "rebuild ",
        listed(&modules),
        " with -mthumb and the same -mcpu as the rest"
    ];
    Some(Finding::new(
        Diagnostic::error(Code::ProfileMismatch, message).with_help(help),
        modules,
    ))
}
