//! The features and processors of one back end.

use std::sync::OnceLock;

use super::{FeatureSet, Rows, Vocabulary};

pub(crate) struct BackEnd {
    /// For the kinds of row that only one architecture has.
    pub(crate) rows: Rows,
    pub(crate) features: Vocabulary,
    /// Sorted, aliases included.
    processor_names: Vec<&'static str>,
    processors: Vec<OnceLock<Processor>>,
    /// The features that clang lets users ask for by name.
    selectable: FeatureSet,
    /// A callee may have these though its caller does not.
    pub(crate) inlining_ignores: FeatureSet,
    /// Likewise, but a caller that has one of these refuses a callee that does not.
    pub(crate) inlining_inverts: FeatureSet,
    /// A caller and its callee must agree on these.
    pub(crate) inlining_matches: FeatureSet,
}

/// Every set includes what its members imply.
pub(crate) struct Processor {
    /// The processor that this name stands for.
    canonical: &'static str,
    features: FeatureSet,
    pub(crate) tuning: FeatureSet,
    /// What clang turns on for the processor, which may be more than the back end does.
    pub(crate) granted: FeatureSet,
}

impl BackEnd {
    pub(super) fn new(rows: Rows) -> Self {
        let features = Vocabulary::new(rows, "feature");
        let mut processor_names = Vec::from_iter(rows.names("processor"));
        let aliases = rows.entries("alias").filter_map(|(alias, mut canonical)| {
            processor_names.binary_search(&canonical.next()?).ok()?;
            Some(alias)
        });
        processor_names.extend(Vec::from_iter(aliases));
        processor_names.sort();
        processor_names.dedup();
        let set = |kind, name| features.set_of(rows.values(kind, name));
        Self {
            processors: processor_names.iter().map(|_| OnceLock::new()).collect(),
            processor_names,
            selectable: set("selectable", "all"),
            inlining_ignores: set("inlining", "ignores"),
            inlining_inverts: set("inlining", "inverts"),
            inlining_matches: set("inlining", "matches"),
            features,
            rows,
        }
    }

    /// The features that a row lists, with all that they imply.
    pub(crate) fn listed(&self, kind: &str, name: &str) -> Option<FeatureSet> {
        let named = self.features.set_of(self.rows.values(kind, name));
        self.rows
            .has(kind, name)
            .then(|| self.features.with_implied(named))
    }

    pub(crate) fn processor_names(&self) -> &[&'static str] {
        &self.processor_names
    }

    pub(crate) fn processor(&self, name: &str) -> Option<&Processor> {
        let at = self.processor_names.binary_search(&name).ok()?;
        Some(self.processors[at].get_or_init(|| {
            let canonical = self
                .rows
                .value("alias", name)
                .unwrap_or(self.processor_names[at]);
            let set = |kind| {
                self.listed(kind, name)
                    .or_else(|| self.listed(kind, canonical))
            };
            Processor {
                canonical,
                features: set("processor").unwrap_or_default(),
                tuning: set("tuning").unwrap_or_default(),
                granted: set("granted").unwrap_or_default(),
            }
        }))
    }

    /// The name that an alias stands for. Other names stand for themselves.
    pub(crate) fn canonical_name<'a>(&self, name: &'a str) -> &'a str {
        self.processor(name).map_or(name, |known| known.canonical)
    }

    /// The features of `cpu` with the tuning of `tune`. An unknown name contributes nothing.
    pub(crate) fn processor_features(&self, cpu: &str, tune: &str) -> FeatureSet {
        let features = self.processor(cpu).map(|known| known.features);
        let tuning = self.processor(tune).map(|known| known.tuning);
        features.unwrap_or_default() | tuning.unwrap_or_default()
    }

    /// All that code built for a known processor may use, in the view of clang or the back end.
    pub(crate) fn offered_by(&self, cpu: &str) -> Option<FeatureSet> {
        let known = self.processor(cpu)?;
        Some(known.features | known.tuning | known.granted)
    }

    /// The selectable features, less those that begin with one of `exceptions`.
    pub(crate) fn selectable_except(&self, exceptions: &[&str]) -> FeatureSet {
        self.selectable - self.features.beginning_with(exceptions)
    }
}
