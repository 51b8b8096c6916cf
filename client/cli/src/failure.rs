//! How a command ends.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use subtarget_proto::Fault;
use subtarget_proto::v1::Diagnostic;
use subtarget_proto::v1::diagnostic::Severity;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// The end of a command that got its answer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Sound,
    Unsound,
}

impl Verdict {
    pub(crate) fn of<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Self {
        let is_error = |diagnostic: &Diagnostic| diagnostic.severity() == Severity::Error;
        if diagnostics.into_iter().any(is_error) {
            Self::Unsound
        } else {
            Self::Sound
        }
    }
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Sound => Self::SUCCESS,
            Verdict::Unsound => Self::from(1),
        }
    }
}

/// The end of a command that got no answer.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) message: String,
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// Bad options, or a request that was refused for them.
    Usage,
    /// A file of the request was refused.
    Input(Fault),
    Unreachable,
}

impl Failure {
    pub(crate) fn new(cause: Cause, message: impl Display) -> Self {
        Self {
            cause,
            message: message.to_string(),
            notes: Vec::new(),
        }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::new(Cause::Usage, message)
    }

    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::usage(format_args!("{}: {problem}", path.display()))
    }

    pub(crate) fn note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }
}

impl From<subtarget_link::Error> for Failure {
    fn from(error: subtarget_link::Error) -> Self {
        let failure = Self::usage(error.message);
        error.notes.into_iter().fold(failure, Self::note)
    }
}

impl From<Cause> for ExitCode {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Usage | Cause::Input(_) => Self::from(2),
            Cause::Unreachable => Self::from(3),
        }
    }
}

/// Names the file that an error is about.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|error| Failure::in_file(path, error))
    }
}
