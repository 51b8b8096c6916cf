//! Which symbols a version script or `--exclude-libs` keeps inside the output.

use foldhash::HashMap;
use glob::Pattern;

use super::command::VersionNode;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Global,
    Local,
    /// Patterns contradict each other, or are of a kind that is not matched here.
    Unknown,
}

/// A link's version scripts. A name beats a pattern, and any other pattern beats `*`.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    names: HashMap<&'a str, Scope>,
    patterns: Vec<(Pattern, Scope)>,
    has_opaque_patterns: bool,
    of_the_rest: Option<Scope>,
}

pub(super) fn is_pattern(entry: &str) -> bool {
    entry.contains(['*', '?', '['])
}

impl Scope {
    fn and(self, other: Self) -> Self {
        if self == other { self } else { Self::Unknown }
    }
}

impl<'a> Scopes<'a> {
    pub(super) fn new(nodes: &[VersionNode<'a>]) -> Self {
        let mut scopes = Self::default();
        for node in nodes {
            scopes.has_opaque_patterns |= node.has_demangled;
            for (entries, scope) in [(node.globals, Scope::Global), (node.locals, Scope::Local)] {
                entries.iter().for_each(|entry| scopes.add(entry, scope));
            }
        }
        scopes
    }

    fn add(&mut self, entry: &'a str, scope: Scope) {
        if entry == "*" {
            self.of_the_rest = Some(self.of_the_rest.unwrap_or(scope).and(scope));
        } else if !is_pattern(entry) {
            let held = self.names.entry(entry).or_insert(scope);
            *held = held.and(scope);
        } else if let Ok(pattern) = Pattern::new(&entry.replace("[^", "[!")) {
            self.patterns.push((pattern, scope));
        } else {
            self.has_opaque_patterns = true;
        }
    }

    pub(super) fn of(&self, symbol: &str) -> Scope {
        if let Some(&scope) = self.names.get(symbol) {
            return scope;
        }
        if self.has_opaque_patterns {
            return Scope::Unknown;
        }
        let matching = self.patterns.iter().filter(|it| it.0.matches(symbol));
        let by_pattern = matching.map(|it| it.1).reduce(Scope::and);
        by_pattern.or(self.of_the_rest).unwrap_or(Scope::Global)
    }
}
