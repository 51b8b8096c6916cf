//! A module's symbols and relocations, from a few words.
//!
//! `f` is defined, `~f` weakly defined and `=f` common; `>f` is a reference and `?f` a weak one.
//! `|` begins the next section. Marks follow colons: `hidden`, `protected`, `function`, `data`, `local`
//! (thread-local), `bss`, `comdat` (a group named after the symbol holds its section), `default=V` (the
//! version), `unused` (no relocation), and the ways of addressing `absolute`, `relative`, `pointer`
//! and `tls`.

use subtarget_rules::summary::{
    Addressing, Reference, References, Referent, Section, SectionGraph, Symbol, SymbolKind,
    SymbolType, Symbols, Visibility,
};

pub(crate) fn parse(notation: &str) -> (Symbols, References) {
    let (mut symbols, mut graph) = (Symbols::default(), SectionGraph::default());
    let mut names = Vec::new();
    for (home, words) in (0..).zip(notation.split('|')) {
        let (mut section, mut references) = (Section::default(), Vec::new());
        for word in words.split_whitespace() {
            let mut marks = word.split(':');
            let word = marks.next().unwrap();
            let (name, kind) = match word.split_at(1) {
                ("~", name) => (name, SymbolKind::WeakDefined),
                ("=", name) => (name, SymbolKind::Common),
                (">", name) => (name, SymbolKind::Undefined),
                ("?", name) => (name, SymbolKind::WeakUndefined),
                _ => (word, SymbolKind::Defined),
            };
            let is_reference = word.starts_with(['>', '?']);
            let position = symbols.table.len() as u32;
            let (mut symbol, mut default_version) = (Symbol::from(kind), None);
            let mut addressing = is_reference.then_some(Addressing::Independent);
            for mark in marks {
                match mark {
                    "hidden" => symbol.visibility = Visibility::Hidden,
                    "protected" => symbol.visibility = Visibility::Protected,
                    "function" => symbol.symbol_type = SymbolType::Function,
                    "data" => symbol.symbol_type = SymbolType::Data,
                    "bss" => symbol.symbol_type = SymbolType::ZeroFilled,
                    "local" => symbol.symbol_type = SymbolType::ThreadLocal,
                    "comdat" => section.comdat = Some(symbols.comdats.push_symbol(position)),
                    "unused" => addressing = None,
                    "absolute" => addressing = Some(Addressing::Absolute),
                    "relative" => addressing = Some(Addressing::PcRelative),
                    "pointer" => addressing = Some(Addressing::ReadOnlyPointer),
                    "tls" => addressing = Some(Addressing::LocalExec),
                    version => {
                        default_version = Some(symbols.versions.len() as u16);
                        symbols
                            .versions
                            .push(version.strip_prefix("default=").unwrap().into());
                    }
                }
            }
            symbol.comdat = section.comdat.filter(|_| !is_reference);
            symbols.table.push(name, symbol);
            if let Some(version) = default_version {
                symbols.set_default_version(version);
            }
            graph.homes.push((!is_reference).then_some(home));
            references.extend(addressing.map(|addressing| Reference {
                target: Referent::Symbol(position),
                addressing,
            }));
            let dependent = addressing.filter(|&it| it != Addressing::Independent);
            names.extend(dependent.map(|it| (it, format!("{it:?}").into())));
        }
        graph.push(section, references);
    }
    (symbols, References::new(&graph, true, names))
}
