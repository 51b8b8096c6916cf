//! Why a file was refused, as a `google.rpc.ErrorInfo` in the status's details.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const DOMAIN: &str = "subtarget.v1";
const INPUT_KEY: &str = "input";

/// What was wrong with a request's files, in a form that a program can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The `reason` of the `ErrorInfo`.
    pub kind: FaultKind,
    /// The file's position in the request or upload, counted from 0, where one file is at fault.
    pub input: Option<usize>,
}

/// A kind of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// The file may be fine, but there is no reader for its format.
    UnsupportedFormat,
    /// The file or triple may be fine, but there are no rules for its target.
    UnsupportedTarget,
    /// The file is a thin archive. Send its members instead.
    ThinArchive,
    /// The file is truncated or malformed, or does not match its digest.
    Damaged,
    /// The file is over one of the limits.
    TooLarge,
    /// In process only: the system could not open or read the file.
    Unreadable,
}

const REASONS: [(FaultKind, &str); 6] = [
    (FaultKind::UnsupportedFormat, "UNSUPPORTED_FORMAT"),
    (FaultKind::UnsupportedTarget, "UNSUPPORTED_TARGET"),
    (FaultKind::ThinArchive, "THIN_ARCHIVE"),
    (FaultKind::Damaged, "DAMAGED"),
    (FaultKind::TooLarge, "TOO_LARGE"),
    (FaultKind::Unreadable, "UNREADABLE"),
];

impl FaultKind {
    /// Whether the input cannot be judged, although nothing is known to be wrong with it.
    pub fn is_unsupported(self) -> bool {
        matches!(self, Self::UnsupportedFormat | Self::UnsupportedTarget)
    }
}

impl Fault {
    /// The fault that a status carries, unless it is of a kind that this release does not know.
    pub fn of(status: &Status) -> Option<Self> {
        let info = status.get_details_error_info()?;
        let known = REASONS.iter().find(|(_, reason)| *reason == info.reason);
        let &(kind, _) = known.filter(|_| info.domain == DOMAIN)?;
        let input = info.metadata.get(INPUT_KEY).and_then(|at| at.parse().ok());
        Some(Self { kind, input })
    }

    /// `status`, with its fault moved to the file at position `input` if it has one.
    pub fn relocate(status: Status, input: usize) -> Status {
        let input = Some(input);
        match Self::of(&status) {
            Some(fault) => Self { input, ..fault }.to_status(status.code(), status.message()),
            None => status,
        }
    }

    /// A status that carries the fault.
    pub fn to_status(self, code: Code, message: impl Into<String>) -> Status {
        let known = REASONS.iter().find(|(kind, _)| *kind == self.kind);
        let (_, reason) = known.expect("every kind has a reason");
        let input = self.input.map(|at| (INPUT_KEY.to_owned(), at.to_string()));
        let details = ErrorDetails::with_error_info(*reason, DOMAIN, HashMap::from_iter(input));
        Status::with_error_details(code, message, details)
    }
}
