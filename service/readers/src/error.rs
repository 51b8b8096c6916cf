//! Why a file could not be read.

use std::fmt;

pub(crate) type Result<T, E = ReadError> = std::result::Result<T, E>;

/// Why a file could not be read. It displays as the cause alone, so that the caller can put the
/// file's name and [the member's](Self::member) before it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.cause)]
// Boxed, so that the results of the cursors' small functions fit in registers.
pub struct ReadError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    cause: String,
    member: Option<String>,
}

impl ReadError {
    /// The archive member that is at fault, if one is.
    pub fn member(&self) -> Option<&str> {
        self.0.member.as_deref()
    }

    #[cold]
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            cause: cause.to_string(),
            member: None,
        }))
    }

    pub(crate) fn in_member(mut self, name: &str) -> Self {
        self.0.member = Some(name.to_owned());
        self
    }
}

/// Returns a [`ReadError`] with a formatted cause.
macro_rules! bail {
    ($($cause:tt)*) => {
        return Err($crate::ReadError::new(format_args!($($cause)*)))
    };
}

pub(crate) use bail;
