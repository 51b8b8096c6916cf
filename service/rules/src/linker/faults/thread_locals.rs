//! Symbols that are thread-local on one side only, as after `extern int errno;`.

use super::MOST_FINDINGS;
use crate::finding::{Conflict, Finding};
use crate::linker::Linker;
use crate::linker::resolution::{Home, Resolution};
use crate::linker::symbols::Entry;
use crate::linker::units::UnitKind;
use crate::summary::SymbolType;
use crate::symbol_names::quoted_symbol;
use crate::{Code, Diagnostic, text};

pub(super) fn find<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    let table = &resolution.table;
    let is_thread_local = |entry: &Entry| entry.symbol.symbol_type == SymbolType::ThreadLocal;
    let mut is_suspect = vec![false; table.symbol_count()];
    for (id, _) in resolution.loaded() {
        let entries = table
            .entries_of(id)
            .iter()
            .filter(|entry| is_thread_local(entry));
        entries.for_each(|entry| is_suspect[entry.id()] = true);
    }
    let objects = resolution
        .loaded()
        .filter(|(_, unit)| unit.kind == UnitKind::Object);
    let mentions = objects.flat_map(|(id, unit)| {
        table
            .entries_of(id)
            .iter()
            .map(|entry| (unit.module, entry))
    });
    let each = mentions
        .filter(|(_, entry)| is_suspect[entry.id()])
        .filter_map(|(user, mention)| {
            let (Home::Object(place) | Home::Library(place)) = resolution.home(mention.id()) else {
                return None;
            };
            let (owner, definition) = (&table.units[place.unit()], resolution.entry_at(place));
            // The symbol tables of intermediate code do not always give types.
            if owner.kind == UnitKind::Lto
                || is_thread_local(mention) == is_thread_local(definition)
            {
                return None;
            }
            let is_refused = match resolution.link.linker() {
                Linker::Gnu | Linker::Gold => true,
                Linker::Lld => {
                    is_thread_local(definition)
                        && (mention.symbol.symbol_type != SymbolType::Unknown
                            || !owner.is_linked_in())
                }
                Linker::Mold => false,
            };
            let blamed = vec![user, owner.module];
            let [plain, local] = if is_thread_local(definition) {
                [user, owner.module]
            } else {
                [owner.module, user]
            };
            let message = text![
                quoted_symbol(table.name(mention.id())),
                " is thread-local in ",
                local,
                ", but not in ",
                plain
            ];
            let help = "declare it alike on both sides, by including the header that declares it";
            let found = |make: fn(Code, _) -> Diagnostic| {
                make(Code::ThreadLocalMismatch, message).with_help(help)
            };
            Some(match is_refused {
                true => Finding::new(found(Diagnostic::error).left_to_linker(), blamed)
                    .over(Conflict::Relocation),
                false => Finding::new(found(Diagnostic::warning), blamed),
            })
        });
    each.take(MOST_FINDINGS).collect()
}
