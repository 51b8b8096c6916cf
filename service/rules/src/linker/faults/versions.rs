//! Versions that objects use and no script defines, and symbols that only a script names.

use foldhash::HashSet;

use super::MOST_FINDINGS;
use crate::finding::{Conflict, Finding};
use crate::linker::Linker;
use crate::linker::command::OutputKind;
use crate::linker::exports::is_pattern;
use crate::linker::resolution::Resolution;
use crate::linker::units::{Unit, UnitKind};
use crate::summary::{SymbolKind, Visibility};
use crate::symbol_names::quoted_symbol;
use crate::wording::{listed, quoted};
use crate::{Code, Diagnostic, text};

pub(super) fn find<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    // What is not shown may hold either, and the verdict already says that it is unchecked.
    if resolution.is_open {
        return Vec::new();
    }
    let mut findings = without_node(resolution);
    findings.extend(without_definition(resolution));
    findings
}

/// The symbols that a unit defines with `.symver`, each with its version and its visibility.
fn versioned<'a>(unit: &Unit<'a>) -> impl Iterator<Item = (&'a str, &'a str, Visibility)> {
    let symbols = unit.symbols;
    let numbered = (0..).zip(symbols.table.iter());
    numbered.filter_map(|(position, (name, symbol))| {
        let (bare, version) = match (symbol.kind, symbols.default_version(position)) {
            (SymbolKind::Undefined | SymbolKind::WeakUndefined, _) => return None,
            (_, Some(version)) => (name, version),
            (_, None) => name.split_once('@')?,
        };
        Some((bare, version, symbol.visibility))
    })
}

/// Only a program may make up versions as it goes.
fn without_node<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    let link = resolution.link;
    if link.options.output != OutputKind::Shared {
        return Vec::new();
    }
    let nodes = HashSet::from_iter(link.options.versions.iter().map(|node| node.name));
    let objects = resolution.loaded().map(|(_, unit)| unit);
    let objects = objects.filter(|unit| unit.kind == UnitKind::Object);
    let each = objects.filter_map(|unit| {
        let (symbol, version, _) = versioned(unit).find(|&(_, version, visibility)| {
            let is_passed_over = link.linker() == Linker::Gold && visibility == Visibility::Hidden;
            !version.is_empty() && !nodes.contains(version) && !is_passed_over
        })?;
        let message = text![
            unit.module,
            " defines ",
            quoted_symbol(symbol),
            " in the version ",
            quoted(version),
            ", which no version script has"
        ];
        let error = Diagnostic::error(Code::UndefinedVersion, message)
            .with_help("link with --version-script, and give the script a node of that name");
        Some(Finding::new(error.left_to_linker(), vec![unit.module]).over(Conflict::Symbols))
    });
    each.take(MOST_FINDINGS).collect()
}

fn without_definition<'a>(resolution: &Resolution<'a, '_>) -> Option<Finding<'a>> {
    let (link, table) = (resolution.link, &resolution.table);
    let (linker, options) = (link.linker(), &link.options);
    let is_dynamic = options.output == OutputKind::Shared || !resolution.kept_libraries.is_empty();
    let is_reported = match linker {
        Linker::Lld => (options.reports_in_versions).unwrap_or(link.version() >= (16, 0)),
        Linker::Gnu => is_dynamic && options.reports_in_versions == Some(true),
        Linker::Gold => options.reports_in_versions == Some(true),
        Linker::Mold => false,
    };
    if !is_reported || options.versions.is_empty() {
        return None;
    }

    // To ld.lld, a member that is not pulled still defines its symbols.
    let offered = resolution.unloaded().filter(|_| linker == Linker::Lld);
    let mut defined = HashSet::default();
    for (id, unit) in (resolution.loaded().chain(offered)).filter(|(_, it)| it.is_linked_in()) {
        let names = table.definitions_of(id).map(|it| table.name(it.id()));
        defined.extend(names.chain(versioned(unit).map(|(bare, ..)| bare)));
    }
    let is_defined = |name: &str| {
        let is_mentioned = table.find(name).is_some();
        defined.contains(name)
            || options.assignments.iter().any(|it| it.symbol == name)
            || resolution.is_linkers_own(name) && (is_mentioned || linker != Linker::Lld)
    };
    let named = options.versions.iter().flat_map(|node| {
        let locals = node.locals.iter().filter(|_| linker == Linker::Lld);
        node.globals.iter().chain(locals)
    });
    let missing = Vec::from_iter(named.filter(|name| !is_pattern(name) && !is_defined(name)));
    if missing.is_empty() {
        let message = r#"the names in a version script's `extern "C++"` are not looked up"#;
        let note = Finding::new(Diagnostic::note(Code::InputUnverified, message), Vec::new());
        return (options.versions.iter().any(|node| node.has_demangled)).then_some(note);
    }
    let message = text![
        "a version script names ",
        listed(missing.iter().map(|name| quoted_symbol(name))),
        ", which no object defines"
    ];
    let error = Diagnostic::error(Code::UndefinedVersion, message)
        .with_help("take the name out of the script, or link with --undefined-version");
    Some(Finding::new(error.left_to_linker(), Vec::new()).over(Conflict::Symbols))
}
