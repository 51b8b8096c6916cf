//! Why a file could not be read.

use std::fmt;

use subtarget_rules::ir_type::lexer::SyntaxError;

pub(crate) type Result<T, E = ReadError> = std::result::Result<T, E>;

/// Why a file could not be read. It displays as the cause alone, so that the caller can put the
/// file's name and [the member's](Self::member) before it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.cause)]
// Boxed, so that the results of the cursors' small functions fit in registers.
pub struct ReadError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ReadErrorKind,
    cause: String,
    member: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadErrorKind {
    /// The file may be sound, but is of a format or a version that has no reader.
    Unsupported,
    /// The caller must send the files that [the archive](crate::ThinArchive) names instead.
    ThinArchive,
    Damaged,
    /// The file asks for more nesting, time or memory than a reader grants.
    OverLimit,
}

impl ReadError {
    pub fn kind(&self) -> ReadErrorKind {
        self.0.kind
    }

    /// The archive member that is at fault, if one is.
    pub fn member(&self) -> Option<&str> {
        self.0.member.as_deref()
    }

    #[cold]
    pub(crate) fn damaged(cause: impl fmt::Display) -> Self {
        Self::new(ReadErrorKind::Damaged, cause)
    }

    #[cold]
    pub(crate) fn new(kind: ReadErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            cause: cause.to_string(),
            member: None,
        }))
    }

    pub(crate) fn in_member(mut self, name: &str) -> Self {
        self.0.member = Some(name.to_owned());
        self
    }
}

impl From<Box<SyntaxError>> for ReadError {
    #[cold]
    fn from(error: Box<SyntaxError>) -> Self {
        let line = error.line;
        Self::damaged(format_args!("invalid IR text at line {line}: {error}"))
    }
}

/// Returns a [`ReadError`] with a formatted cause. Its kind is `Damaged` unless one comes first.
macro_rules! bail {
    ($kind:ident: $($cause:tt)*) => {{
        use $crate::error::{ReadError, ReadErrorKind};
        return Err(ReadError::new(ReadErrorKind::$kind, format_args!($($cause)*)))
    }};
    ($($cause:tt)*) => {
        return Err($crate::error::ReadError::damaged(format_args!($($cause)*)))
    };
}

pub(crate) use bail;
