//! What an operator is told of an unsound verdict.

use std::collections::{BTreeSet, HashSet};

use subtarget_proto::v1::Diagnostic;
use subtarget_proto::v1::diagnostic::Severity;

/// These keep a line of the log to a few kB.
const MAX_FILES: usize = 16;
const MAX_NAME_BYTES: usize = 256;

/// The errors of a verdict, in brief.
pub(crate) struct Unsound {
    pub codes: Vec<String>,
    /// The first of the files at fault. A long name keeps its end, which says the most.
    pub files: Vec<String>,
    pub file_count: usize,
}

impl Unsound {
    pub(super) fn of(findings: &[Diagnostic]) -> Option<Box<Self>> {
        let errors = (findings.iter()).filter(|finding| finding.severity() == Severity::Error);
        let codes = BTreeSet::from_iter(errors.clone().map(|error| &error.code));
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for name in errors.flat_map(|error| &error.modules) {
            if seen.insert(name) && files.len() < MAX_FILES {
                let start = name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES));
                files.push(name[start..].to_owned());
            }
        }
        (!codes.is_empty()).then(|| {
            Box::new(Self {
                codes: codes.into_iter().cloned().collect(),
                files,
                file_count: seen.len(),
            })
        })
    }
}
