//! What the keywords of `-z` ask of a link's property note, as each linker understands them.

use super::Merger;
use super::properties::Dialect;
use crate::arch::x86::LEVELS;
use crate::linker::Linker;

/// What the linker says of an input that lacks a property.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Report {
    #[default]
    Silent,
    Warning,
    Error,
}

/// What the options ask for one property.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand<'a> {
    /// The keyword that asks, if one does.
    pub(super) keyword: Option<&'a str>,
    /// The output claims the property whatever its inputs have.
    pub(super) is_forced: bool,
    pub(super) report: Report,
}

impl<'a> Merger<'a> {
    /// The options' demand for a bit of the feature word.
    pub(super) fn demand(&self, dialect: Dialect, bit: u32) -> Demand<'a> {
        use Linker::{Gnu, Gold, Lld, Mold};
        use Report::{Silent, Warning};
        let has_aarch64_reports = self.version >= (2, 44);
        // The keyword that forces the bit, what the linker then says, and the option for reports.
        let (force, forced_report, report) = match (dialect, bit, self.linker) {
            (Dialect::X86, 1, Lld) => ("force-ibt", Warning, "cet-report"),
            (Dialect::X86, 1, Gnu | Mold) => ("ibt", Silent, "cet-report"),
            (Dialect::X86, 2, Gnu | Lld | Mold) => ("shstk", Silent, "cet-report"),
            (Dialect::Aarch64, 1, Lld) => ("force-bti", Warning, "bti-report"),
            (Dialect::Aarch64, 1, Gnu) if has_aarch64_reports => {
                ("force-bti", Warning, "bti-report")
            }
            (Dialect::Aarch64, 1, Gnu) => ("force-bti", Warning, ""),
            (Dialect::Aarch64, 2, Lld) => ("pac-plt", Warning, ""),
            (Dialect::Aarch64, 4, Lld) if self.version < (20, 0) => {
                ("gcs=always", Silent, "gcs-report")
            }
            (Dialect::Aarch64, 4, Lld) => ("gcs=always", Warning, "gcs-report"),
            (Dialect::Aarch64, 4, Gnu) if has_aarch64_reports => {
                ("gcs=always", Warning, "gcs-report")
            }
            (_, _, Gnu | Gold | Lld | Mold) => return Demand::default(),
        };
        let force = self.keyword(force);
        let mut asked = self.report(report);
        if self.linker == Gnu {
            // GNU ld reports an x86 bit only if it is not forced, and an AArch64 bit only if it is.
            asked = asked.filter(|_| force.is_some() == (dialect == Dialect::Aarch64));
        } else {
            asked = asked.filter(|(_, report)| *report != Silent);
        }
        let implied = force.map(|keyword| (keyword, forced_report));
        let (keyword, report) = asked.or(implied).unzip();
        Demand {
            keyword,
            is_forced: force.is_some(),
            report: report.unwrap_or_default(),
        }
    }

    /// The last `name=VALUE`, and its value.
    pub(super) fn report(&self, name: &str) -> Option<(&'a str, Report)> {
        self.z_keywords.iter().rev().find_map(|keyword| {
            let report = match keyword.strip_prefix(name)? {
                "=none" => Report::Silent,
                "=warning" => Report::Warning,
                "=error" => Report::Error,
                _ => return None,
            };
            Some((&**keyword, report))
        })
    }

    pub(super) fn keyword(&self, wanted: &str) -> Option<&'a str> {
        let mut keywords = self.z_keywords.iter().map(|keyword| &**keyword);
        keywords.find(|keyword| *keyword == wanted)
    }

    /// The position in [`LEVELS`] of the last `-z x86-64-vN`, if the linker knows that option.
    pub(super) fn asked_isa_level(&self) -> Option<usize> {
        let is_known = match self.linker {
            Linker::Gnu => true,
            Linker::Mold => self.version >= (2, 33),
            Linker::Gold | Linker::Lld => false,
        };
        let mut keywords = self.z_keywords.iter().rev().filter(|_| is_known);
        keywords.find_map(|keyword| match &**keyword {
            "x86-64-baseline" => Some(0),
            keyword => LEVELS.iter().position(|level| *level == keyword),
        })
    }
}
