//! Why a command's files could not be found.

use std::fmt::Display;
use std::path::Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub notes: Vec<String>,
    /// The file or the option at fault, where there is one.
    pub(crate) subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// The driver or the linker will not take the command, and will say so itself.
    Rejected,
    /// The command names a file or a library that is not there.
    Absent,
    /// A file cannot be read or makes no sense.
    Unreadable,
    /// Files include each other without end, or more often than any build needs.
    OverLimit,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            notes: Vec::new(),
            subject: String::new(),
        }
    }

    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        let kind = if path.exists() {
            ErrorKind::Unreadable
        } else {
            ErrorKind::Absent
        };
        Self::new(kind, format_args!("{}: {problem}", path.display())).about(path.display())
    }

    pub(crate) fn about(mut self, subject: impl Display) -> Self {
        self.subject = subject.to_string();
        self
    }

    pub(crate) fn note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }
}
