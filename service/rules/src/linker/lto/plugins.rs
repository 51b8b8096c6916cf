//! Whether the linker, or its plugin, can read the intermediate code that it is given.

use crate::finding::{Conflict, Finding, sides};
use crate::linker::Linker;
use crate::linker::resolution::{Home, Resolution, Use};
use crate::linker::units::Unit;
use crate::summary::{IrForm, Lto, LtoCompiler, Module};
use crate::wording::{HAS, IS, listed, subject};
use crate::{Code, Diagnostic, Text, text};

/// From this release on, the major version of GCC's stream is GCC's own.
const FIRST_GCC_WITH_OWN_VERSION: u32 = 11;

pub(crate) fn faults<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    let mut findings = match llvm_reader(resolution) {
        Some(reader) => too_new(resolution, reader),
        None => Vec::from_iter(unread_bitcode(resolution)),
    };
    findings.extend(unread_slim_objects(resolution));
    findings.extend(other_gcc_streams(resolution));
    findings.extend(without_bodies(resolution));
    findings
}

/// The major version of the LLVM that reads bitcode for this link.
fn llvm_reader(resolution: &Resolution) -> Option<u32> {
    let link = resolution.link;
    match link.linker() {
        Linker::Lld => Some(link.version().0),
        Linker::Gnu | Linker::Gold | Linker::Mold => Some(
            link.options
                .llvm_plugin?
                .release
                .unwrap_or(link.toolchain.major()),
        ),
    }
}

/// The modules that the linker opens, among those that `picks` picks. mold opens every member.
fn opened<'a>(resolution: &Resolution<'a, '_>, picks: impl Fn(&Unit) -> bool) -> Vec<Module<'a>> {
    let opens_all = resolution.link.linker() == Linker::Mold;
    let units = resolution
        .loaded()
        .chain(resolution.unloaded().filter(|_| opens_all));
    units
        .filter(|(_, unit)| picks(unit))
        .map(|(_, unit)| unit.module)
        .collect()
}

fn refusal<'a>(code: Code, message: Text, help: Text, modules: Vec<Module<'a>>) -> Finding<'a> {
    let error = Diagnostic::error(code, message).with_help(help);
    Finding::new(error.left_to_linker(), modules).over(Conflict::Lto)
}

fn unread_bitcode<'a>(resolution: &Resolution<'a, '_>) -> Option<Finding<'a>> {
    let bitcode = opened(resolution, |unit| unit.module.ir().is_some());
    bitcode.first()?;
    let message = text![
        subject(&bitcode, IS),
        " LLVM bitcode, which ",
        resolution.link.linker(),
        " cannot read without LLVM's plugin"
    ];
    let help = text![
        "link with clang and -flto, or with ld.lld; or rebuild ",
        listed(&bitcode),
        " without -flto"
    ];
    Some(refusal(Code::LtoPluginMissing, message, help, bitcode))
}

/// Linkers other than mold take such an object for an empty one. Where that leaves a symbol
/// undefined, the finding about the symbol is the error.
fn unread_slim_objects<'a>(resolution: &Resolution<'a, '_>) -> Option<Finding<'a>> {
    let linker = resolution.link.linker();
    let slim = opened(resolution, |unit| {
        unit.is_unread_slim()
            && (linker == Linker::Mold || !defines_what_is_missing(resolution, unit))
    });
    slim.first()?;
    let message = text![
        subject(&slim, ["holds", "hold"]),
        " only GCC's LTO code, which ",
        linker,
        " cannot read without GCC's plugin"
    ];
    let help = text![
        "rebuild ",
        listed(&slim),
        " with -ffat-lto-objects or without -flto, or link with gcc and GNU ld"
    ];
    let warning =
        Diagnostic::warning(Code::LtoPluginMissing, message.clone()).with_help(help.clone());
    Some(match linker {
        Linker::Mold => refusal(Code::LtoPluginMissing, message, help, slim),
        Linker::Gnu | Linker::Gold | Linker::Lld => Finding::new(warning, slim),
    })
}

fn defines_what_is_missing(resolution: &Resolution, slim: &Unit) -> bool {
    let mut defined = slim
        .unread_definitions()
        .filter_map(|name| resolution.table.find(name));
    !resolution.is_open
        && defined.any(|id| {
            resolution.bindings[id].by_objects == Use::Strong
                && resolution.home(id) == Home::Nowhere
        })
}

fn other_gcc_streams<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    let streams =
        sides(
            resolution
                .loaded()
                .filter_map(|(_, unit)| match unit.claimed_code()?.compiler {
                    LtoCompiler::Gcc { version, .. } => Some((unit.module, version)),
                    LtoCompiler::Llvm { .. } => None,
                }),
        );
    let plugin = resolution
        .link
        .options
        .gcc_plugin
        .and_then(|plugin| plugin.release);
    let own = plugin.filter(|&release| release >= FIRST_GCC_WITH_OWN_VERSION);
    let fits = |version: Option<(u16, u16)>| {
        own.is_none_or(|own| version.is_some_and(|(major, _)| u32::from(major) == own))
    };
    let expected = streams
        .iter()
        .find(|side| fits(side.value))
        .map(|side| (side.value, side.modules[0]));
    let spelled = |version| match version {
        Some((major, minor)) => text!["version ", major, ".", minor],
        None => text!["a version from before GCC 10"],
    };
    let odd = streams
        .into_iter()
        .filter(|side| expected.is_none_or(|(version, _)| side.value != version));
    let each = odd.map(|side| {
        let instead = match (expected, own) {
            (Some((version, module)), _) if fits(side.value) => {
                text![module, " has ", spelled(version)]
            }
            (_, own) => text!["the link runs GCC ", own.unwrap_or_default()],
        };
        let message = text![
            subject(&side.modules, HAS),
            " GCC's LTO code in ",
            spelled(side.value),
            ", but ",
            instead
        ];
        let help = text![
            "rebuild ",
            listed(&side.modules),
            " with the GCC that links, or without -flto; a fat object also links with -fno-lto"
        ];
        refusal(Code::LtoVersionMismatch, message, help, side.modules)
    });
    each.collect()
}

/// The files of `-fthin-link-bitcode` serve only the step that writes indices.
fn without_bodies<'a>(resolution: &Resolution<'a, '_>) -> Option<Finding<'a>> {
    let loaded = resolution.loaded().map(|(_, unit)| unit.module);
    let summaries: Vec<_> = loaded
        .filter(|module| module.ir().is_some_and(|ir| ir.lto == Lto::SummaryOnly))
        .collect();
    summaries.first()?;
    let message = text![
        subject(&summaries, HAS),
        " only the summary that -fthin-link-bitcode writes, without code, features or module flags"
    ];
    Some(
        if resolution.link.options.thinlto_index_only || resolution.link.linker.is_none() {
            let make = if resolution.link.baseline.is_empty() {
                Diagnostic::note
            } else {
                Diagnostic::warning
            };
            let help = "check the final link, or give this step the full bitcode";
            Finding::new(
                make(Code::InputUnverified, message).with_help(help),
                summaries,
            )
        } else {
            refusal(
                Code::InputRefused,
                message,
                text!["link the full bitcode, or add --thinlto-index-only"],
                summaries,
            )
        },
    )
}

/// A finding for each LLVM release that is newer than the `reader`.
fn too_new<'a>(resolution: &Resolution<'a, '_>, reader: u32) -> Vec<Finding<'a>> {
    let newer = |(_, unit): (_, &Unit<'a>)| {
        let major = match unit.claimed_code().map(|code| &code.compiler) {
            Some(LtoCompiler::Llvm { producer }) => release_of(producer),
            Some(LtoCompiler::Gcc { .. }) | None => producer_release(unit.module),
        };
        Some((unit.module, major.filter(|&major| major > reader)?))
    };
    let linker = resolution.link.linker();
    let mut findings = newer_than(reader, linker, resolution.loaded().filter_map(newer));
    // ld.lld and mold parse newer bitcode for its symbols, even where they then have no use for it.
    let unused: Vec<_> = resolution
        .unloaded()
        .filter_map(newer)
        .map(|(module, _)| module)
        .collect();
    if !unused.is_empty() && !linker.searches_in_order() {
        let message = text![
            subject(&unused, IS),
            " not pulled, but ",
            if linker == Linker::Lld {
                "ld.lld "
            } else {
                "the plugin of LLVM "
            },
            reader,
            " still reads bitcode from a newer LLVM, and fails if it meets anything new"
        ];
        let help = "link with a toolchain as new as the compiler, or leave the library out";
        findings.push(Finding::new(
            Diagnostic::warning(Code::MemberTooNew, message).with_help(help),
            unused,
        ));
    }
    findings
}

/// Refuses those of the modules, each given with its LLVM release, that are newer than `reader`.
pub(crate) fn newer_than<'a>(
    reader: u32,
    linker: Linker,
    releases: impl Iterator<Item = (Module<'a>, u32)>,
) -> Vec<Finding<'a>> {
    let (which, newer) = match linker {
        Linker::Lld => ("linker", "link with ld.lld "),
        Linker::Gnu | Linker::Gold | Linker::Mold => ("linker's plugin", "link with clang "),
    };
    let each = sides(releases.filter(|&(_, major)| major > reader))
        .into_iter()
        .map(|side| {
            let message = text![
                subject(&side.modules, IS),
                " bitcode from LLVM ",
                side.value,
                ", but the ",
                which,
                " is from LLVM ",
                reader
            ];
            let help = text![
                newer,
                side.value,
                " or later, or rebuild ",
                listed(&side.modules),
                " with an older compiler or without LTO"
            ];
            refusal(Code::BitcodeTooNew, message, help, side.modules)
        });
    each.collect()
}

pub(crate) fn producer_release(module: Module) -> Option<u32> {
    match &module.ir()?.form {
        IrForm::Bitcode { producer } => release_of(producer),
        IrForm::Text => None,
    }
}

fn release_of(producer: &str) -> Option<u32> {
    let mut numbers = producer
        .strip_prefix("LLVM")?
        .split(|c: char| !c.is_ascii_digit());
    numbers.next()?.parse().ok()
}
