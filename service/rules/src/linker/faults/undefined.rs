//! References that nothing satisfies, and whether the linker will fail over them.

mod report;

use foldhash::{HashMap, HashSet};

use super::LazyLiveness;
use super::liveness::Fate;
use crate::finding::Finding;
use crate::linker::Linker;
use crate::linker::command::OutputKind;
use crate::linker::exports::Scope;
use crate::linker::gnu::yields_to_common;
use crate::linker::resolution::{Binding, Home, Place, Resolution, Use};
use crate::linker::symbols::SymbolId;
use crate::linker::units::{UnitId, UnitKind};
use crate::summary::{SymbolKind, Visibility};

/// What the linker does about a reference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Outcome {
    Fails,
    Warns,
    /// It fails if the reference reaches the output and nothing that is not shown satisfies it.
    MayFail,
    Passes,
}

/// A reference that nothing satisfies.
struct Miss {
    symbol: SymbolId,
    /// `None` stands for an option or a script.
    user: Option<UnitId>,
    outcome: Outcome,
}

struct Search<'r, 'a> {
    resolution: &'r Resolution<'a, 'r>,
    liveness: &'r LazyLiveness<'r>,
    /// The symbols that only slim objects define, which this linker cannot read.
    in_slim_objects: HashSet<SymbolId>,
    misses: Vec<Miss>,
}

pub(super) fn find<'a>(
    resolution: &Resolution<'a, '_>,
    liveness: &LazyLiveness,
) -> Vec<Finding<'a>> {
    let table = &resolution.table;
    let slim = table
        .units
        .iter()
        .flat_map(|unit| unit.unread_definitions());
    let mut search = Search {
        resolution,
        liveness,
        in_slim_objects: slim.filter_map(|name| table.find(name)).collect(),
        misses: Vec::new(),
    };
    search.in_objects();
    search.in_wrapped_definitions();
    search.in_libraries();
    search.in_common_symbols();
    search.in_command();
    let ignored = resolution.link.options.ignore_unresolved.iter();
    let ignored: HashSet<_> = ignored.filter_map(|name| table.find(name)).collect();
    search.misses.retain(|miss| !ignored.contains(&miss.symbol));
    report::findings(resolution, search.misses)
}

impl Search<'_, '_> {
    fn reported(&self) -> Outcome {
        match self.resolution.link.options.warn_unresolved {
            true => Outcome::Warns,
            false => Outcome::Fails,
        }
    }

    /// What becomes of an object's reference to a missing symbol, if it reaches the output.
    fn outcome_in_objects(&self, id: SymbolId) -> Option<Outcome> {
        let (link, binding) = (self.resolution.link, &self.resolution.bindings[id]);
        let (linker, options) = (link.linker(), &link.options);
        let is_strong = binding.by_objects == Use::Strong
            || binding.by_objects == Use::Weak
                && match linker {
                    Linker::Gnu => binding.is_requested || binding.by_libraries == Use::Strong,
                    Linker::Lld => binding.is_requested,
                    Linker::Mold => self.counts_weak_references(binding),
                    Linker::Gold => false,
                };
        let is_confined = binding.visibility != Visibility::Default;
        is_strong.then(|| match linker {
            Linker::Gnu | Linker::Lld if is_confined => Outcome::Fails,
            Linker::Gold if is_confined => self.reported(),
            Linker::Mold
                if is_confined
                    && link.is_mold_before((2, 0))
                    && options.reports_in_objects.is_none() =>
            {
                self.reported()
            }
            // mold imports into a shared library what the first reference lets it do without.
            Linker::Mold
                if binding.is_first_wanted_weakly
                    && !is_confined
                    && options.output == OutputKind::Shared =>
            {
                Outcome::Passes
            }
            _ if link.reports_in_objects() => self.reported(),
            // The output cannot ask the loader for a version that no library of the link has.
            Linker::Gnu | Linker::Gold | Linker::Lld
                if options.output == OutputKind::Shared
                    && self.resolution.table.name(id).contains('@') =>
            {
                Outcome::Fails
            }
            _ => Outcome::Passes,
        })
    }

    /// Most linkers fail over any reference once one is strong. mold judges each by itself, except
    /// that mold 1 refuses even a weak one that is hidden from a library's definition.
    fn counts_weak_references(&self, binding: &Binding) -> bool {
        let link = self.resolution.link;
        link.linker() != Linker::Mold || link.is_mold_before((2, 0)) && binding.in_library.is_some()
    }

    fn in_objects(&mut self) {
        let resolution = self.resolution;
        let (link, table) = (resolution.link, &resolution.table);
        let undefined = resolution
            .bindings
            .iter()
            .enumerate()
            .filter(|(_, it)| it.definition.is_none());
        let missing = undefined.filter_map(|(id, _)| {
            let outcome = self.outcome_in_objects(id)?;
            let matters = outcome != Outcome::Passes || self.in_slim_objects.contains(&id);
            (matters && resolution.home(id) == Home::Nowhere).then_some((id, outcome))
        });
        let missing: HashMap<_, _> = missing.collect();
        if missing.is_empty() {
            return;
        }
        for (unit, loaded) in resolution.loaded().filter(|(_, unit)| unit.is_linked_in()) {
            let entries = table.entries_of(unit).iter().enumerate();
            let wanted = entries
                .filter(|(_, entry)| {
                    entry.symbol.kind != SymbolKind::WeakUndefined
                        || self.counts_weak_references(&resolution.bindings[entry.id()])
                })
                .filter_map(|(at, entry)| Some((at, entry.id(), *missing.get(&entry.id())?)));
            let wanted: Vec<_> = wanted.collect();
            if wanted.is_empty() {
                continue;
            }
            let fates = self.fates_of_references(unit);
            for (at, symbol, outcome) in wanted {
                // GNU ld checks a hidden symbol even if no relocation names it.
                let is_checked_anyway = link.linker() == Linker::Gnu
                    && !link.options.gc_sections
                    && resolution.bindings[symbol].visibility != Visibility::Default;
                let outcome = match fates.as_ref().map_or(Fate::Unknown, |fates| fates[at]) {
                    _ if is_checked_anyway && fates.is_some() => outcome,
                    Fate::Kept => outcome,
                    Fate::Dropped if !self.in_slim_objects.contains(&symbol) => continue,
                    Fate::Unknown | Fate::Dropped => outcome.max(Outcome::MayFail),
                };
                // Start files wait for `main`, which is usually in what is not shown.
                if !(resolution.is_open && link.state_of(loaded.module).runtime) {
                    self.misses.push(Miss {
                        symbol,
                        user: Some(unit),
                        outcome,
                    });
                }
            }
        }
    }

    /// ld.lld also turns the references of the object that defines a wrapped symbol.
    fn in_wrapped_definitions(&mut self) {
        let resolution = self.resolution;
        if resolution.link.linker() != Linker::Lld || !resolution.link.reports_in_objects() {
            return;
        }
        let wraps = resolution.table.wraps.iter();
        for wrap in wraps.filter(|it| resolution.home(it.wrapper) == Home::Nowhere) {
            let is_strong =
                |&it: &Place| resolution.entry_at(it).symbol.kind != SymbolKind::WeakDefined;
            let Some(place) = resolution.bindings[wrap.symbol]
                .definition
                .filter(is_strong)
            else {
                continue;
            };
            let fates = self.fates_of_references(place.unit());
            let outcome = match fates.map_or(Fate::Unknown, |it| it[place.position as usize]) {
                Fate::Kept => self.reported(),
                Fate::Unknown => Outcome::MayFail,
                Fate::Dropped => continue,
            };
            self.misses.push(Miss {
                symbol: wrap.wrapper,
                user: Some(place.unit()),
                outcome,
            });
        }
    }

    fn fates_of_references(&self, unit: UnitId) -> Option<Vec<Fate>> {
        let count = self.resolution.table.entries_of(unit).len();
        self.liveness.of_references(unit, count)
    }

    /// The libraries behind libraries, where GNU ld has a reason to read them.
    fn opened_dependencies(&self) -> impl Iterator<Item = UnitId> {
        let link = self.resolution.link;
        let opens = link.linker() == Linker::Gnu
            && (link.reports_in_libraries() || link.options.copy_dt_needed_entries);
        (self.resolution.libraries_behind.iter().copied()).filter(move |_| opens)
    }

    /// GNU ld lets a dependency's variable displace a common symbol, and then refuses to use it.
    fn in_common_symbols(&mut self) {
        let resolution = self.resolution;
        if resolution.link.options.copy_dt_needed_entries {
            return;
        }
        let definitions =
            (self.opened_dependencies()).flat_map(|id| resolution.table.definitions_of(id));
        let displaced = definitions
            .filter(|it| !yields_to_common(it))
            .filter_map(|entry| {
                let binding = &resolution.bindings[entry.id()];
                let is_open =
                    binding.in_library.is_none() && binding.visibility == Visibility::Default;
                let place = binding.definition.filter(|_| is_open)?;
                (resolution.entry_at(place).symbol.kind == SymbolKind::Common).then(|| Miss {
                    symbol: entry.id(),
                    user: Some(place.unit()),
                    outcome: Outcome::Fails,
                })
            });
        let displaced = Vec::from_iter(displaced);
        self.misses.extend(displaced);
    }

    /// The libraries whose references the linker checks.
    fn checked_libraries(&self) -> Vec<UnitId> {
        let resolution = self.resolution;
        let (link, units) = (resolution.link, &resolution.table.units);
        let loaded = resolution
            .loaded()
            .filter(|(_, unit)| !unit.is_linked_in())
            .map(|(id, _)| id);
        // Only GNU ld opens dependencies. The others give up if one is not on the line.
        let is_complete = |&id: &UnitId| {
            let needed = &resolution.dependencies[id];
            !needed.has_missing
                && needed
                    .found
                    .iter()
                    .all(|&id| units[id].kind != UnitKind::Indirect)
        };
        match link.linker() {
            Linker::Gnu => loaded.chain(self.opened_dependencies()).collect(),
            Linker::Gold | Linker::Lld => loaded.filter(is_complete).collect(),
            Linker::Mold if loaded.clone().all(|id| is_complete(&id)) => loaded.collect(),
            Linker::Mold => Vec::new(),
        }
    }

    fn in_libraries(&mut self) {
        let resolution = self.resolution;
        let (link, table) = (resolution.link, &resolution.table);
        let (linker, options) = (link.linker(), &link.options);
        // GNU ld may well find a dependency for which nobody has searched.
        let mut dependencies = resolution.dependencies.iter();
        let is_partial = dependencies.any(|it| it.has_missing && !it.were_searched);
        let reported = match linker {
            _ if !link.reports_in_libraries() => Outcome::Passes,
            Linker::Gnu if is_partial => Outcome::Passes,
            Linker::Mold => Outcome::Fails,
            Linker::Gnu | Linker::Gold | Linker::Lld => self.reported(),
        };
        // A reference without a version may be satisfied by one that is no longer the default.
        let is_supplied = |id: SymbolId| {
            resolution.bindings[id].in_library.is_some()
                || linker == Linker::Gnu && resolution.bindings[id].is_behind
        };
        let with_old_version = std::cell::LazyCell::new(|| {
            HashSet::from_iter(
                table
                    .versions()
                    .filter(|&(_, id)| is_supplied(id))
                    .map(|(bare, _)| bare),
            )
        });
        for unit in self.checked_libraries() {
            for entry in table
                .entries_of(unit)
                .iter()
                .filter(|it| it.symbol.kind == SymbolKind::Undefined)
            {
                let (symbol, binding) = (entry.id(), &resolution.bindings[entry.id()]);
                let scope = match binding.visibility {
                    Visibility::Hidden => Some(Scope::Local),
                    _ => binding.definition.map(|place| resolution.scope(place)),
                };
                let is_hidden = matches!(scope, Some(Scope::Local | Scope::Unknown));
                let outcome = match (binding.definition, linker) {
                    _ if binding.is_assigned || is_supplied(symbol) && !binding.is_lost => continue,
                    (Some(place), Linker::Gnu) if is_hidden && options.output.is_program() => {
                        match options
                            .gc_sections
                            .then(|| self.liveness.of_definition(place))
                        {
                            None | Some(Fate::Kept) => Outcome::Fails,
                            Some(Fate::Unknown) => Outcome::MayFail,
                            Some(Fate::Dropped) => continue,
                        }
                    }
                    (Some(_), Linker::Lld) if is_hidden && link.version() >= (19, 0) => reported,
                    // Whether ld.lld 18 notices depends on the order in which it meets the two.
                    (Some(_), Linker::Lld) if is_hidden && link.version() >= (18, 0) => {
                        reported.max(Outcome::MayFail)
                    }
                    (Some(_), _) => continue,
                    _ if reported == Outcome::Passes
                        || resolution.home(symbol) != Home::Nowhere =>
                    {
                        continue;
                    }
                    // An object's reference, or an option's, takes the place of the library's.
                    (None, Linker::Gnu)
                        if (binding.by_objects != Use::None || binding.is_requested)
                            && !options.gc_sections =>
                    {
                        continue;
                    }
                    (None, Linker::Gold) if binding.by_objects != Use::None => continue,
                    (None, Linker::Lld) if binding.by_objects == Use::Weak => continue,
                    (None, Linker::Gnu) if with_old_version.contains(&symbol) => continue,
                    (None, _) => reported,
                };
                let outcome = match scope {
                    Some(Scope::Unknown) => outcome.max(Outcome::MayFail),
                    _ => outcome,
                };
                if outcome != Outcome::Passes {
                    self.misses.push(Miss {
                        symbol,
                        user: Some(unit),
                        outcome,
                    });
                }
            }
        }
    }

    fn in_command(&mut self) {
        let resolution = self.resolution;
        let (link, table) = (resolution.link, &resolution.table);
        let options = &link.options;
        let is_used = |name: &str| {
            let binding = table.find(name).map(|id| &resolution.bindings[id]);
            binding.is_some_and(|it| it.definition.is_none() && it.by_objects != Use::None)
        };
        let evaluated = options
            .assignments
            .iter()
            .filter(|it| !it.provide || is_used(it.symbol));
        // An expression needs an address, which a shared library's symbol has only at run time.
        let is_imported = |name: &str| {
            let home = table.find(name).map(|id| resolution.home(id));
            matches!(home, Some(Home::Library(_))) && link.linker() != Linker::Mold
        };
        let evaluated = evaluated.flat_map(|it| it.references).map(|name| {
            // A program's own use of an import may give it the address of a stub or a copy.
            let may_pass = is_imported(name) && is_used(name) && options.output.is_program();
            let outcome = if may_pass {
                Outcome::MayFail
            } else {
                Outcome::Fails
            };
            (name.as_str(), outcome, is_imported(name))
        });
        let required = options
            .require_defined
            .iter()
            .map(|name| (name.as_str(), Outcome::Fails, false));
        let warns_of_entry = match link.linker() {
            _ if link.is_mold_before((2, 33)) => false,
            _ if !options.entry.is_empty() => true,
            Linker::Gnu | Linker::Lld | Linker::Mold => options.output.is_program(),
            Linker::Gold => false,
        };
        let entry = link
            .entry()
            .filter(|_| warns_of_entry)
            .map(|name| (name, Outcome::Warns, false));
        for (name, outcome, is_imported) in evaluated.chain(required).chain(entry) {
            if let Some(symbol) = table
                .find(name)
                .filter(|&id| is_imported || resolution.home(id) == Home::Nowhere)
            {
                self.misses.push(Miss {
                    symbol,
                    user: None,
                    outcome,
                });
            }
        }
    }
}
