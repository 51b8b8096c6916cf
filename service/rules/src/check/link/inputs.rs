//! Inputs that the linker turns away for what they are, whatever their symbols.

use super::BLAME;
use super::unfollowed::LAYOUT_UNCHECKED;
use crate::arch::{Machine, Target};
use crate::check::analysis::machine_mismatch;
use crate::finding::{Conflict, Finding};
use crate::linker::Linker;
use crate::linker::command::Link;
use crate::linker::resolution::Resolution;
use crate::linker::units::{Unit, UnitKind};
use crate::summary::{Listing, Module};
use crate::wording::{HAS, IS, listed, subject};
use crate::{Code, Diagnostic, Text, text};

/// The machine that an option fixes, with that option.
pub(super) fn demanded_machine(link: &Link) -> Option<(Machine<'static>, Text)> {
    let (format, emulation) = (link.options.output_format, link.emulation);
    let by_emulation = Machine::of_emulation(emulation);
    let by_format = Machine::of_output_format(format);
    let chosen_by_format = |machine| Some((machine, text!["OUTPUT_FORMAT(", format, ")"]));
    match (link.linker(), by_format) {
        (Linker::Lld, Some(machine)) => chosen_by_format(machine),
        (Linker::Gnu, Some(machine))
            if !matches!(machine.target(), Ok(Target::I386 | Target::X86_64)) =>
        {
            chosen_by_format(machine)
        }
        // Boot code is linked into another format than its own, and OUTPUT_ARCH then overrides -m.
        (Linker::Gnu | Linker::Gold, _) if !format.is_empty() && by_format != by_emulation => None,
        _ => Some((by_emulation?, text!["-m ", emulation])),
    }
}

/// Says so where the linker is left to convert its inputs into the format of a script.
pub(super) fn converted<'a>(link: &Link, machine: Machine) -> Option<Finding<'a>> {
    let format = link.options.output_format;
    let demanded = demanded_machine(link).map(|it| it.0);
    let is_settled = match Machine::of_output_format(format) {
        Some(wanted) if link.linker() == Linker::Mold => wanted == machine,
        Some(wanted) => demanded == Some(wanted) || link.emulation.is_empty() && wanted == machine,
        None => format.is_empty(),
    };
    let message = text![
        "whether ",
        link.linker(),
        " can write this link in OUTPUT_FORMAT(",
        format,
        ") is not checked"
    ];
    let note = Diagnostic::note(Code::OptionUnmodelled, message);
    (!is_settled).then(|| Finding::new(note, Vec::new()).leaving_unchecked(LAYOUT_UNCHECKED))
}

/// The `target-mismatch` among the modules that the linker looks at, or between them and an option.
pub(super) fn other_machines<'a>(
    link: &Link,
    seen: &[(Module<'a>, Machine<'a>)],
) -> Option<Finding<'a>> {
    let demanded = demanded_machine(link)
        .filter(|(wanted, _)| seen.first().is_some_and(|first| first.1 != *wanted));
    let Some((wanted, option)) = demanded else {
        let mut found = machine_mismatch(seen.iter().copied(), BLAME)?;
        // The first is the measure of the others.
        found.diagnostic.linker_decides = refuses_as_libraries(link, &found.blamed[1..]);
        return Some(found);
    };
    let (_, found) = seen[0];
    let odd: Vec<_> = seen
        .iter()
        .filter(|it| it.1 == found)
        .map(|it| it.0)
        .collect();
    let message = text![
        subject(&odd, IS),
        " for ",
        found,
        ", but ",
        option,
        " links for ",
        wanted
    ];
    let mut error = Diagnostic::error(Code::TargetMismatch, message)
        .with_help("compile and link with the same --target");
    error.linker_decides = refuses_as_libraries(link, &odd);
    Some(Finding::new(error, odd).over(Conflict::Machine))
}

/// A library for another machine is a matter of the search path, and not of how code was built.
fn refuses_as_libraries(link: &Link, modules: &[Module]) -> bool {
    let is_library = |module: &Module| module.summary.member.is_some() || !module.is_linked_in();
    link.linker.is_some() && link.refuses(Conflict::Machine) && modules.iter().all(is_library)
}

fn refusal<'a>(
    modules: Vec<Module<'a>>,
    verb: [&str; 2],
    what: Text,
    help: &str,
) -> Option<Finding<'a>> {
    modules.first()?;
    let error = Diagnostic::error(Code::InputRefused, text![subject(&modules, verb), what]);
    Some(Finding::new(error.with_help(help).left_to_linker(), modules).over(Conflict::Input))
}

/// `misfits` are the ELF inputs that are neither objects nor shared libraries.
pub(super) fn refused<'a>(
    resolution: &Resolution<'a, '_>,
    mut misfits: Vec<Module<'a>>,
) -> Vec<Finding<'a>> {
    let (link, linker) = (resolution.link, resolution.link.linker());
    let libraries = |picks: &dyn Fn(&Unit) -> bool| {
        let shared = resolution
            .table
            .units
            .iter()
            .filter(|unit| unit.kind == UnitKind::Shared && picks(unit));
        shared.map(|unit| unit.module).collect::<Vec<_>>()
    };
    if linker == Linker::Gnu {
        misfits.extend(libraries(&|unit| {
            unit.record
                .dynamic
                .as_ref()
                .is_some_and(|it| it.is_executable)
        }));
    }
    let refuses_sectionless =
        linker == Linker::Gold || linker == Linker::Gnu && link.version() > (2, 40);
    let findings = [
        refusal(
            misfits,
            IS,
            text![" ELF, but neither an object nor a shared library"],
            "link the objects that it was made from",
        ),
        refusal(
            libraries(&|unit| link.state_of(unit.module).static_only),
            IS,
            text![" shared, and cannot be linked after -static, -Bstatic, -n or -N, or with -r"],
            "name its archive instead; or, except with -r, put -Bdynamic before it",
        ),
        refusal(
            libraries(&|unit| refuses_sectionless && unit.is_sectionless()),
            HAS,
            text![" no section headers, which ", linker, " needs"],
            "link with a copy from before it was stripped of them",
        ),
        unindexed_archives(resolution),
    ];
    findings.into_iter().flatten().collect()
}

fn unindexed_archives<'a>(resolution: &Resolution<'a, '_>) -> Option<Finding<'a>> {
    let (link, linker) = (resolution.link, resolution.link.linker());
    let lacking = resolution.table.units.iter().filter(|unit| {
        unit.record.listing == Listing::NoIndex || link.state_of(unit.module).unindexed
    });
    let mut archives: Vec<usize> = lacking.filter_map(|unit| unit.archive).collect();
    archives.dedup();
    archives.first().filter(|_| linker.searches_in_order())?;
    let name = |&input: &usize| match link.inputs[input].state.unindexed {
        true => text!["the archive of ", Text::input(input)],
        false => Text::input(input),
    };
    let names: Vec<_> = archives.iter().map(name).collect();
    let message = text![
        subject(&names, HAS),
        " no symbol index, without which ",
        linker,
        " takes no archive"
    ];
    let error = Diagnostic::error(Code::ArchiveUnindexed, message)
        .with_help(text!["run ranlib on ", listed(&names)]);
    let error = error
        .blaming(archives.into_iter().map(Text::input))
        .left_to_linker();
    Some(Finding::new(error, Vec::new()).over(Conflict::Input))
}

/// The files that a search passed over for their machine, where it found no other.
pub(super) fn skipped<'a>(link: &Link<'a>, machine: Option<Machine>) -> Vec<Finding<'a>> {
    let inputs = link
        .inputs
        .iter()
        .enumerate()
        .filter(|(_, input)| input.state.skipped);
    let each = inputs.map(|(position, input)| {
        let first = input.summary.modules_at(position).next();
        let own = first.map_or(text!["another machine"], |it| text![Machine::of(it)]);
        let wanted = machine.map_or(text!["this link"], |machine| text![machine]);
        let message = text![
            Text::input(position),
            " is for ",
            own,
            ", so ",
            link.linker(),
            " passes over it, and finds no such library for ",
            wanted
        ];
        let help = text![
            "install or build the library for ",
            wanted,
            ", and name its folder with -L"
        ];
        let error = Diagnostic::error(Code::TargetMismatch, message)
            .with_help(help)
            .blaming([Text::input(position)]);
        Finding::new(error.left_to_linker(), Vec::new()).over(Conflict::Input)
    });
    each.collect()
}
