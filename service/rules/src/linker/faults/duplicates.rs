//! Symbols that two loaded units define.

use super::liveness::Fate;
use super::{LazyLiveness, MOST_FINDINGS};
use crate::finding::{Conflict, Finding};
use crate::linker::Linker;
use crate::linker::command::OutputKind;
use crate::linker::resolution::Resolution;
use crate::linker::units::UnitKind;
use crate::ordered::OrderedMap;
use crate::symbol_names::quoted_symbol;
use crate::wording::listed;
use crate::{Code, Diagnostic, text};

pub(super) fn find<'a>(
    resolution: &Resolution<'a, '_>,
    liveness: &LazyLiveness,
) -> Vec<Finding<'a>> {
    let (link, table) = (resolution.link, &resolution.table);
    let (options, is_mold) = (&link.options, link.linker() == Linker::Mold);
    if options.allow_multiple_definition || is_mold && options.output == OutputKind::Relocatable {
        return Vec::new();
    }
    let mut by_pair: OrderedMap<_, Vec<&str>> = OrderedMap::default();
    for &second in &resolution.duplicates {
        let id = resolution.entry_at(second).id();
        let binding = &resolution.bindings[id];
        let Some(first) = binding.definition else {
            continue;
        };
        let value = resolution.absolute_value(first);
        let units = [first, second].map(|it| &table.units[it.unit()]);
        let is_pulled = units.iter().any(|unit| unit.archive.is_some());
        let fate = match () {
            () if is_mold && binding.is_assigned => Fate::Dropped,
            () if !is_mold && value.is_some() && value == resolution.absolute_value(second) => {
                Fate::Dropped
            }
            () if options.gc_sections && link.is_mold_before((2, 37)) => {
                liveness.of_definition(second)
            }
            // mold looks for duplicates only in what LTO has left.
            () if is_mold && units.iter().any(|unit| unit.kind == UnitKind::Lto) => Fate::Unknown,
            // What is not shown may supply the symbol that pulled a member.
            () if resolution.is_open && is_pulled
                || options.script_discards && link.linker() == Linker::Gnu =>
            {
                Fate::Unknown
            }
            () => Fate::Kept,
        };
        if fate != Fate::Dropped {
            by_pair
                .entry((fate, first.unit(), second.unit()))
                .or_default()
                .push(table.name(id));
        }
    }
    by_pair.sort_by_key(|&(fate, ..), _| std::cmp::Reverse(fate));
    let each = by_pair.into_iter().take(MOST_FINDINGS).map(|((fate, first, second), mut names)| {
        names.dedup();
        let [first, second] = [first, second].map(|id| table.units[id].module);
        let message = text![first, " and ", second, " both define ", listed(names.iter().map(|name| quoted_symbol(name)))];
        let help = "keep one definition: declare the other `extern`, make it `static` or `inline`, or leave its file out";
        let blamed = vec![first, second];
        match fate {
            Fate::Kept => {
                let error = Diagnostic::error(Code::DuplicateSymbol, message).with_help(help);
                Finding::new(error.left_to_linker(), blamed).over(Conflict::Symbols)
            }
            Fate::Unknown | Fate::Dropped => {
                let message = text![message, ", which fails the link if it keeps both"];
                let note = Diagnostic::note(Code::DuplicateSymbol, message).with_help(help);
                Finding::new(note.left_to_linker(), blamed).leaving_unchecked("symbols that may be defined twice")
            }
        }
    });
    each.collect()
}
