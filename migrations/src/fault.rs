//! Tells damage from trouble that will pass.

use std::{
    io::{self, ErrorKind},
    panic::{AssertUnwindSafe, catch_unwind},
};

/// Why an operation on the store's files failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The files cannot be trusted.
    #[error("{0}")]
    Damage(String),
    /// The files are sound but cannot be used now: no space, no descriptors, no permission.
    #[error("{0}")]
    Unavailable(String),
    #[error("another process holds the store's lock")]
    Locked,
}

/// The only sign of a lock error, to which sled gives no kind of its own.
const SLED_LOCK_MESSAGE: &str = "could not acquire lock";
const EIO: i32 = 5;

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        let message = error.to_string();
        match error.kind() {
            _ if message.contains(SLED_LOCK_MESSAGE) => Fault::Locked,
            _ if error.raw_os_error() == Some(EIO) => Fault::Damage(message),
            ErrorKind::UnexpectedEof
            | ErrorKind::InvalidData
            | ErrorKind::InvalidInput
            | ErrorKind::NotFound
            | ErrorKind::AlreadyExists
            | ErrorKind::IsADirectory
            | ErrorKind::NotADirectory
            | ErrorKind::Other => Fault::Damage(message),
            _ => Fault::Unavailable(message),
        }
    }
}

impl From<sled::Error> for Fault {
    fn from(error: sled::Error) -> Fault {
        match error {
            sled::Error::Io(error) => error.into(),
            error => Fault::Damage(error.to_string()),
        }
    }
}

/// Runs code that calls sled, which panics on some damaged files.
pub fn contain<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref().copied());
        Err(Fault::Damage(format!(
            "sled panicked: {}",
            text.unwrap_or("no message")
        )))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_damage() {
        let fault = contain::<()>(|| panic!("bad page"));
        assert_eq!(fault, Err(Fault::Damage("sled panicked: bad page".into())));
    }

    #[test]
    fn a_want_of_space_descriptors_or_rights_is_not() {
        let (eacces, emfile, enospc, erofs) = (13, 24, 28, 30);
        for code in [eacces, emfile, enospc, erofs] {
            // sled hands out clones of its first error, which keep only the kind.
            let error = sled::Error::Io(io::Error::from_raw_os_error(code));
            assert!(
                matches!(error.clone().into(), Fault::Unavailable(_)),
                "{error}"
            );
        }
    }
}
