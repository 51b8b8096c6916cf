//! Groups the references that nothing satisfies by their cause, and puts each group into words.

use foldhash::HashSet;

use super::{Miss, Outcome};
use crate::finding::{Conflict, Finding};
use crate::linker::faults::MOST_FINDINGS;
use crate::linker::faults::causes::{Cause, Causes};
use crate::linker::resolution::{Resolution, bounded_section};
use crate::linker::symbols::SymbolId;
use crate::linker::units::UnitId;
use crate::ordered::OrderedMap;
use crate::symbol_names::{Lazily, quoted_symbol};
use crate::wording::{listed, subject};
use crate::{Code, Diagnostic, text};

/// Whether something that the rules cannot see may define the symbol.
fn is_doubtful(resolution: &Resolution, has_lto: bool, symbol: SymbolId, cause: Cause) -> bool {
    let name = resolution.table.name(symbol);
    let bare = name
        .split_once('@')
        .and_then(|(bare, _)| resolution.table.find(bare));
    resolution.is_open
        // Scripts and intermediate code make sections too.
        || bounded_section(name).is_some() && (has_lto || resolution.link.options.replaces_default_script || !resolution.link.options.assignments.is_empty())
        // Linkers for other targets have further symbols of their own.
        || resolution.target.is_none() && name.starts_with(['_', '.'])
        // A version script may give the object's definition that version.
        || bare.is_some_and(|bare| resolution.bindings[bare].definition.is_some())
        // Intermediate code has groups of its own.
        || has_lto && matches!(cause, Cause::Discarded(_))
}

pub(super) fn findings<'a>(resolution: &Resolution<'a, '_>, misses: Vec<Miss>) -> Vec<Finding<'a>> {
    if misses.is_empty() {
        return Vec::new();
    }
    let table = &resolution.table;
    let mut causes = Causes::of(resolution, misses.iter().map(|miss| miss.symbol));
    let has_lto = resolution.has_lto();
    let mut grouped: OrderedMap<_, (Vec<SymbolId>, Vec<Option<UnitId>>)> = OrderedMap::default();
    let mut listed_already = HashSet::default();
    for Miss {
        symbol,
        user,
        mut outcome,
    } in misses
    {
        let cause = causes.cause(symbol);
        if is_doubtful(resolution, has_lto, symbol, cause) {
            outcome = outcome.max(Outcome::MayFail);
        }
        let (symbols, users) = grouped.entry((outcome, cause)).or_default();
        symbols.extend(listed_already.insert((outcome, symbol)).then_some(symbol));
        users.push(user);
    }
    grouped.sort_by_key(|&(outcome, _), _| outcome);
    let each =
        grouped
            .into_iter()
            .take(MOST_FINDINGS)
            .map(|((outcome, cause), (symbols, mut users))| {
                users.sort_unstable();
                users.dedup();
                let module = |id: UnitId| table.units[id].module;
                let command = match symbols[..] {
                    [only] if resolution.link.entry() == Some(table.name(only)) => {
                        "the entry point"
                    }
                    _ => "the command",
                };
                let names = users
                    .iter()
                    .map(|user| user.map_or_else(|| text![command], |id| text![module(id)]));
                let symbols = symbols
                    .iter()
                    .map(|&id| Lazily(move || quoted_symbol(&table.spelled(id))));
                let (why, help) = cause.explain(resolution);
                let message = text![
                    subject(&Vec::from_iter(names), ["refers", "refer"]),
                    " to ",
                    listed(symbols),
                    ", ",
                    why
                ];
                let blamed = cause.unit().into_iter().chain(users.into_iter().flatten());
                let blamed: Vec<_> = blamed.map(module).collect();
                let is_slim = matches!(cause, Cause::Slim(_)) && !resolution.is_open;
                let code = if is_slim {
                    Code::LtoPluginMissing
                } else {
                    Code::UndefinedSymbol
                };
                let error = Diagnostic::error(code, message.clone()).with_help(help.clone());
                let note = |message| Diagnostic::note(code, message).with_help(help.clone());
                match outcome {
                    Outcome::Fails => {
                        Finding::new(error.left_to_linker(), blamed).over(Conflict::Symbols)
                    }
                    Outcome::MayFail if is_slim => Finding::new(error.left_to_linker(), blamed),
                    Outcome::Warns | Outcome::Passes if is_slim => Finding::new(error, blamed),
                    Outcome::Warns => Finding::new(note(message), blamed).over(Conflict::Warning),
                    Outcome::MayFail | Outcome::Passes => {
                        let unless = match resolution.is_open {
                            true => "; what the check cannot see may supply that",
                            false => "; the link fails if such a reference reaches the output",
                        };
                        Finding::new(note(text![message, unless]).left_to_linker(), blamed)
                            .leaving_unchecked("symbols that may be undefined")
                    }
                }
            });
    each.collect()
}
