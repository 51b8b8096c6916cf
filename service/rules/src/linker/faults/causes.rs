//! Why a symbol is undefined although something defines it, or nearly does.

use foldhash::{HashMap, HashSet};

use super::twins::{self, Difference};
use crate::linker::resolution::Resolution;
use crate::linker::symbols::SymbolId;
use crate::linker::units::{UnitId, UnitKind};
use crate::summary::{Listing, SymbolKind, Visibility};
use crate::symbol_names::quoted_symbol;
use crate::{Text, text};

/// Looking for a twin goes through all definitions, so only the first symbols get one.
const MOST_TWIN_SEARCHES: usize = 8;

/// Each names the unit that has the definition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Unknown,
    /// An archive member that the search did not pull.
    NotPulled(UnitId),
    /// An archive member that the index does not list.
    Unlisted(UnitId),
    /// A slim GCC object, for a linker without the plugin.
    Slim(UnitId),
    /// A library that `--as-needed` dropped, or whose soname came before.
    Dropped(UnitId),
    /// A library that only another library names.
    Behind(UnitId),
    /// The reference is hidden, and a shared library has the definition.
    HiddenReference(UnitId),
    /// An expression has the reference, and a shared library the definition.
    Imported(UnitId),
    /// A shared library without section headers, whose symbols linkers do not see.
    Sectionless(UnitId),
    /// The definition is hidden, and a shared library has the reference.
    HiddenDefinition(UnitId),
    /// The definition is in a COMDAT group that lost to one without it.
    Discarded(UnitId),
    /// The unit defines this other symbol, which stands for the same declaration.
    Twin(UnitId, SymbolId, Difference),
}

pub(super) struct Causes<'r, 'a> {
    resolution: &'r Resolution<'a, 'r>,
    known: HashMap<SymbolId, Cause>,
    twin_searches: usize,
}

impl<'r, 'a> Causes<'r, 'a> {
    pub(super) fn of(
        resolution: &'r Resolution<'a, 'r>,
        symbols: impl Iterator<Item = SymbolId>,
    ) -> Self {
        let (table, symbols) = (&resolution.table, HashSet::from_iter(symbols));
        let mut known = HashMap::default();
        for (id, unit) in table.units.iter().enumerate() {
            let is_loaded = resolution.loading.is_loaded[id];
            for entry in table
                .definitions_of(id)
                .filter(|entry| symbols.contains(&entry.id()))
            {
                let is_discarded = is_loaded && resolution.discards(id, entry.symbol.comdat);
                let cause = match (unit.kind, is_loaded) {
                    _ if is_discarded => Cause::Discarded(id),
                    _ if resolution.bindings[entry.id()].is_lost => continue,
                    // The dependency that displaces it is the cause.
                    _ if entry.symbol.kind == SymbolKind::Common
                        && resolution.bindings[entry.id()].is_behind =>
                    {
                        continue;
                    }
                    (UnitKind::Indirect, _) => Cause::Behind(id),
                    (UnitKind::Shared, false) => Cause::Dropped(id),
                    (UnitKind::Shared, true)
                        if resolution.bindings[entry.id()].visibility == Visibility::Default =>
                    {
                        Cause::Imported(id)
                    }
                    (UnitKind::Shared, true) => Cause::HiddenReference(id),
                    (_, false) if unit.record.listing == Listing::Unlisted => Cause::Unlisted(id),
                    (_, false) => Cause::NotPulled(id),
                    (_, true) => Cause::HiddenDefinition(id),
                };
                known.entry(entry.id()).or_insert(cause);
            }
            for symbol in unit
                .unread_definitions()
                .filter_map(|name| table.find(name))
            {
                known.entry(symbol).or_insert(Cause::Slim(id));
            }
            if unit.is_sectionless() {
                for symbol in unit
                    .record
                    .table
                    .iter()
                    .filter_map(|(name, _)| table.find(name))
                {
                    known.entry(symbol).or_insert(Cause::Sectionless(id));
                }
            }
        }
        Self {
            resolution,
            known,
            twin_searches: 0,
        }
    }

    pub(super) fn cause(&mut self, symbol: SymbolId) -> Cause {
        *self.known.entry(symbol).or_insert_with(|| {
            self.twin_searches += 1;
            let may_search = self.twin_searches <= MOST_TWIN_SEARCHES && !self.resolution.is_open;
            let twin = may_search
                .then(|| twins::find(&self.resolution.table, symbol))
                .flatten();
            twin.map_or(Cause::Unknown, |(unit, twin, difference)| {
                Cause::Twin(unit, twin, difference)
            })
        })
    }
}

impl Cause {
    pub(super) fn unit(self) -> Option<UnitId> {
        match self {
            Self::Unknown => None,
            Self::NotPulled(unit)
            | Self::Unlisted(unit)
            | Self::Slim(unit)
            | Self::Dropped(unit)
            | Self::Behind(unit)
            | Self::HiddenReference(unit)
            | Self::Imported(unit)
            | Self::Sectionless(unit)
            | Self::HiddenDefinition(unit)
            | Self::Discarded(unit)
            | Self::Twin(unit, ..) => Some(unit),
        }
    }

    /// The clause that follows the symbols in a message, and the help.
    pub(super) fn explain(self, resolution: &Resolution) -> (Text, Text) {
        let Some(owner) = self.unit().map(|id| resolution.table.units[id].module) else {
            return (
                text!["which no input defines"],
                text!["add the object or the library that has the definition"],
            );
        };
        let (linker, file) = (resolution.link.linker(), Text::input(owner.input));
        let defines = |but: Text| text!["which ", owner, " defines, but ", but];
        match self {
            Self::Unknown | Self::NotPulled(_) if linker.searches_in_order() => (
                defines(text![
                    "the archive stands before its user, and ",
                    linker,
                    " does not go back"
                ]),
                text![
                    "move ",
                    file,
                    " after the files that use it, or put them between --start-group and --end-group"
                ],
            ),
            Self::Unknown | Self::NotPulled(_) => (
                defines(text![
                    linker,
                    " prefers a shared library's definition, which a hidden reference cannot use"
                ]),
                text![
                    "move ",
                    file,
                    " before that library and after the files that use it"
                ],
            ),
            Self::Unlisted(_) => (
                defines(text!["the archive's index does not list it"]),
                text![
                    "index ",
                    file,
                    " again with ranlib; for LTO objects, with gcc-ranlib or llvm-ranlib"
                ],
            ),
            Self::Slim(_) => (
                defines(text![
                    "only as GCC's LTO code, and ",
                    linker,
                    " runs without GCC's plugin"
                ]),
                text![
                    "rebuild ",
                    file,
                    " with -ffat-lto-objects or without -flto, or link with gcc and GNU ld"
                ],
            ),
            Self::Dropped(_) if resolution.link.state_of(owner).as_needed => (
                defines(text![
                    "--as-needed drops that library, which nothing before it uses"
                ]),
                text!["move ", file, " after the files that use it"],
            ),
            Self::Dropped(_) => (
                defines(text![
                    "an earlier library has the same soname, so the linker passes over it"
                ]),
                text!["name only one of the two libraries, or give each its own soname"],
            ),
            Self::Behind(_) => (
                defines(text!["only another library names that one"]),
                text!["add ", file, " to the command"],
            ),
            Self::HiddenReference(_) => (
                defines(text![
                    "the reference is hidden or protected, and so cannot reach a shared library"
                ]),
                text!["declare it with default visibility, or link the library's archive"],
            ),
            Self::Imported(_) => (
                defines(text![
                    "an expression cannot take its address from a shared library"
                ]),
                text!["link the library's archive, or define the symbol in an object"],
            ),
            Self::Sectionless(_) => (
                defines(text![
                    "the library has no section headers, without which ",
                    linker,
                    " sees no symbols"
                ]),
                text![
                    "link with a copy of ",
                    file,
                    " from before it was stripped of them"
                ],
            ),
            Self::HiddenDefinition(_) => (
                defines(text![
                    "as hidden or local, so no shared library can reach it"
                ]),
                text![
                    "give it default visibility, and let no version script or --exclude-libs hide it"
                ],
            ),
            Self::Discarded(_) => (
                defines(text![
                    "in a COMDAT group that gives way to an earlier one without it"
                ]),
                text![
                    "rebuild ",
                    file,
                    " with the same compiler and headers as the rest"
                ],
            ),
            Self::Twin(_, twin, difference) => {
                let twin = quoted_symbol(resolution.table.name(twin));
                let (how, help) = difference.explain();
                (
                    text![
                        "which no input defines, but ",
                        owner,
                        " defines ",
                        twin,
                        how
                    ],
                    text![help],
                )
            }
        }
    }
}
