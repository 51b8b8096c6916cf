//! The parts of a link that the verdict does not cover.

use std::collections::BTreeMap;

use crate::finding::{Conflict, Finding, sides};
use crate::linker::Linker;
use crate::linker::command::{Effect, Link, OutputKind};
use crate::linker::resolution::Resolution;
use crate::linker::units::UnitKind;
use crate::summary::{Gap, LtoCompiler, Module};
use crate::wording::{HAS, subject};
use crate::{Code, Diagnostic, Severity, Text, text};

pub(super) const LAYOUT_UNCHECKED: &str = "the layout of the output";

/// One finding for each effect, since a line may have hundreds of one option.
pub(super) fn in_command<'a>(link: &Link<'a>) -> Vec<Finding<'a>> {
    let mut by_effect: BTreeMap<Effect, Vec<&str>> = BTreeMap::new();
    for each in link.unfollowed {
        by_effect
            .entry(each.effect)
            .or_default()
            .push(each.spelling);
    }
    let mut modules = link
        .inputs
        .iter()
        .flat_map(|input| input.summary.modules_at(0));
    if !link.options.fat_lto_objects && modules.all(|module| module.ir().is_none()) {
        by_effect.retain(|effect, _| !matches!(effect, Effect::LtoTarget | Effect::LtoMode));
    }
    by_effect
        .into_iter()
        .map(|(effect, spellings)| finding(link, effect, &spellings))
        .collect()
}

fn finding<'a>(link: &Link, effect: Effect, spellings: &[&str]) -> Finding<'a> {
    // What an ordinary, sound link has must not make a launcher speak.
    let is_ordinary = link.linker.is_some()
        && match effect {
            // The baseline binds the flags from which a driver makes such options.
            Effect::LtoTarget => link.baseline.is_empty() || link.compiler.is_some(),
            effect => matches!(
                effect,
                Effect::LtoMode
                    | Effect::RequiresProperty
                    | Effect::Sources
                    | Effect::Absent
                    | Effect::Unread
            ),
        };
    let unmodelled = |message: Text, help: &str, unchecked| {
        let mut found = Diagnostic::warning(Code::OptionUnmodelled, message).with_help(help);
        if is_ordinary {
            found.severity = Severity::Note;
        }
        Finding::new(found, Vec::new()).leaving_unchecked(unchecked)
    };
    let does = match effect {
        Effect::Files => "changes which files are read",
        Effect::LtoTarget => "changes the target that bitcode is compiled for",
        Effect::LtoMode => "overrides each module's LTO mode",
        Effect::RequiresProperty => "makes a missing property fail the link",
        Effect::Sources => {
            let message =
                text!["the command also compiles source files, whose code is not checked"];
            let help = "compile them with -c first, and check the link of their objects";
            return unmodelled(message, help, "the command's source files");
        }
        Effect::Absent => {
            let message = text![subject(spellings, ["was", "were"]), " not found"];
            return unmodelled(
                message,
                "correct the name, or add its folder with -L",
                "inputs that were not found",
            );
        }
        Effect::Unread => {
            let message = text![subject(spellings, ["was", "were"]), " left unread"];
            return unmodelled(
                message,
                "to have it checked, give it as an ordinary file",
                "files that were left unread",
            );
        }
        Effect::Layout => {
            let message = text![
                subject(spellings, ["shapes", "shape"]),
                " the output, which the check does not lay out"
            ];
            let note = Diagnostic::note(Code::OptionUnmodelled, message)
                .with_help("only the linker can tell whether the sections fit");
            return Finding::new(note, Vec::new()).leaving_unchecked(LAYOUT_UNCHECKED);
        }
        Effect::Unjudged => {
            return unjudged(
                text![subject(spellings, HAS), " a format without rules"],
                [],
            );
        }
        Effect::Rejected => {
            let mut error = Diagnostic::error(Code::InputRefused, spellings[0]).left_to_linker();
            error
                .notes
                .extend(spellings[1..].iter().map(|&other| other.into()));
            return Finding::new(error, Vec::new()).over(Conflict::Input);
        }
        Effect::UnmatchedPattern => {
            let message = text![
                "--dispatched ",
                subject(spellings, ["matches", "match"]),
                " no input of the link"
            ];
            return Finding::new(
                Diagnostic::note(Code::PatternUnmatched, message),
                Vec::new(),
            );
        }
    };
    let message = text![spellings[0], " ", does, ", which the check does not follow"];
    let help =
        "the verdict is for the link without this option; --allow option-unmodelled accepts that";
    let mut found = unmodelled(message, help, "options that are not followed");
    found
        .diagnostic
        .notes
        .extend(spellings[1..].iter().map(|other| text!["so does ", other]));
    found
}

pub(super) fn unjudged<'a>(message: Text, blamed: impl IntoIterator<Item = Text>) -> Finding<'a> {
    let help = "the verdict covers the rest; --run-unjudged runs such a link";
    let warning = Diagnostic::warning(Code::InputUnjudged, message).with_help(help);
    Finding::new(warning.blaming(blamed), Vec::new())
}

/// What the loaded modules have that their records do not show.
pub(super) fn in_modules<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    let mut findings = Vec::from_iter(dependent_libraries(resolution));
    findings.extend(missing_dependencies(resolution));
    let link = resolution.link;
    if link.linker.is_none() {
        return findings;
    }
    let is_position_independent =
        matches!(link.options.output, OutputKind::Pie | OutputKind::Shared);
    let gaps = resolution.loaded().flat_map(|(_, unit)| {
        let recorded = unit.record.gaps.iter().map(|gap| match gap {
            Gap::ModuleAssembly => "module assembly, whose symbols are only partly known",
            Gap::SeveralModules => {
                "several modules, of which only the first gives its triple and flags"
            }
            Gap::BuildAttributes => {
                "no section headers, and so no build attributes that can be read"
            }
            Gap::Damaged => "damaged tables, so symbols may be missing",
        });
        let is_unread = unit.kind == UnitKind::Object
            && is_position_independent
            && unit.references(link).is_none_or(|it| !it.knows_addressing);
        let relocations =
            is_unread.then_some("relocations that are not checked for position independence");
        let is_fat_bitcode = unit
            .claimed_code()
            .is_some_and(|code| matches!(code.compiler, LtoCompiler::Llvm { .. }));
        let flags =
            is_fat_bitcode.then_some("embedded bitcode, whose module flags are not compared");
        recorded
            .chain(relocations)
            .chain(flags)
            .map(|what| (unit.module, what))
    });
    findings.extend(sides(gaps).into_iter().map(|side| {
        let message = text![subject(&side.modules, HAS), " ", side.value];
        Finding::new(
            Diagnostic::note(Code::InputUnverified, message),
            side.modules,
        )
    }));
    findings
}

/// ld.lld searches for the libraries that modules ask for, and a request does not say where.
fn dependent_libraries<'a>(resolution: &Resolution<'a, '_>) -> Option<Finding<'a>> {
    let loaded = resolution.loaded().map(|(_, unit)| unit.module);
    let asking: Vec<_> = loaded
        .filter(|&module| resolution.link.follows_libraries_of(module))
        .collect();
    asking.first()?;
    let message = text![
        subject(&asking, ["asks", "ask"]),
        " the linker for further libraries, as `#pragma comment(lib, ...)` does; the verdict \
         covers only the libraries of the command"
    ];
    let help = "name them with -l too, and then allow this warning";
    let mut found = Diagnostic::warning(Code::LibrariesUnverified, message).with_help(help);
    if resolution.link.linker.is_some() && resolution.link.baseline.is_empty() {
        found.severity = Severity::Note;
    }
    Some(Finding::new(found, asking))
}

fn missing_dependencies<'a>(resolution: &Resolution<'a, '_>) -> Option<Finding<'a>> {
    let link = resolution.link;
    let libraries = resolution
        .kept_libraries
        .iter()
        .chain(&resolution.libraries_behind);
    let lacking = libraries.filter(|&&id| resolution.dependencies[id].has_missing);
    let lacking: Vec<Module> = lacking
        .map(|&id| resolution.table.units[id].module)
        .collect();
    lacking.first().filter(|_| link.linker.is_some())?;
    let was_searched = lacking
        .iter()
        .any(|&module| link.state_of(module).needed_missing > 0);
    let message = text![
        subject(&lacking, ["depends", "depend"]),
        " on libraries that were not found, which the verdict does not cover"
    ];
    let note = Diagnostic::note(Code::LibrariesUnverified, message)
        .with_help("name their folder with -rpath-link");
    let found = Finding::new(note, lacking);
    let warns = was_searched && link.linker() == Linker::Gnu && link.options.output.is_program();
    Some(if warns {
        found.over(Conflict::Warning)
    } else {
        found
    })
}
