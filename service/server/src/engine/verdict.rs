//! The responses that are verdicts on files, and what an operator is told of the unsound ones.

use std::collections::{BTreeSet, HashSet};

use subtarget_proto::Query;
use subtarget_proto::v1::diagnostic::Severity;
use subtarget_proto::v1::{self, Diagnostic};

/// These keep a line of the log to a few kB.
const MAX_FILES: usize = 16;
const MAX_NAME_BYTES: usize = 256;

type Findings<Response> = fn(&Response) -> &[Diagnostic];

/// The defaults are those of a request whose response is no verdict on files.
pub(crate) trait Judgement: Query {
    /// The response's findings, where it is a verdict.
    const FINDINGS: Option<Findings<Self::Response>> = None;
}

/// The errors of a verdict, in brief.
pub(crate) struct Unsound {
    pub codes: Vec<String>,
    /// The first of the files at fault. A long name keeps its end, which says the most.
    pub files: Vec<String>,
    pub file_count: usize,
}

impl Unsound {
    fn of(findings: &[Diagnostic]) -> Option<Box<Self>> {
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

/// The errors of a response that has its file names.
pub(super) fn conclude<Q: Judgement>(response: &Q::Response) -> Option<Box<Unsound>> {
    Unsound::of(Q::FINDINGS?(response))
}

impl Judgement for v1::CheckLinkRequest {
    const FINDINGS: Option<Findings<Self::Response>> = Some(|it| &it.diagnostics);
}

impl Judgement for v1::MergeTargetFeaturesRequest {
    const FINDINGS: Option<Findings<Self::Response>> = Some(|it| &it.diagnostics);
}

impl Judgement for v1::ResolveAttributeSectionsRequest {
    const FINDINGS: Option<Findings<Self::Response>> = Some(|it| &it.diagnostics);
}

impl Judgement for v1::ResolveLibraryAttributesRequest {
    const FINDINGS: Option<Findings<Self::Response>> = Some(|it| &it.diagnostics);
}

impl Judgement for v1::ComputeKernelLayoutRequest {
    const FINDINGS: Option<Findings<Self::Response>> = Some(|it| &it.diagnostics);
}

impl Judgement for v1::CheckInliningRequest {}
impl Judgement for v1::ComputeTargetAbiRequest {}
impl Judgement for v1::DemangleVectorNamesRequest {}
impl Judgement for v1::InspectModulesRequest {}
impl Judgement for v1::MangleVectorNamesRequest {}
