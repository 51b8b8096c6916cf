//! The guards against files that refer to the same bytes again and again, or outgrow memory.

use std::cell::Cell;

use crate::error::{ReadError, ReadErrorKind, Result};

/// How many bytes a file may still decode to.
///
/// Whatever costs time or memory without moving forward in the file is charged here. Charges never
/// depend on what the memos hold, so that a file is refused always or never.
pub(crate) struct Budget {
    left: Cell<usize>,
    /// What the file's symbols may still take, by the limit that the reader was given.
    memory_left: Cell<usize>,
}

impl Budget {
    const BYTES_PER_FILE_BYTE: usize = 16;
    const BYTES_FOR_ANY_FILE: usize = 4 << 20;

    pub(crate) fn for_file(size: usize) -> Self {
        let share = size.saturating_mul(Self::BYTES_PER_FILE_BYTE);
        Self::new(share.saturating_add(Self::BYTES_FOR_ANY_FILE))
    }

    /// The budget of a part that is decoded by itself. It has next to no allowance beyond its share, because
    /// a file may have any number of parts.
    pub(crate) fn for_part(size: usize) -> Self {
        let share = size.saturating_add(64);
        Self::new(share.saturating_mul(4 * Self::BYTES_PER_FILE_BYTE))
    }

    fn new(bytes: usize) -> Self {
        Self {
            left: bytes.into(),
            memory_left: usize::MAX.into(),
        }
    }

    pub(crate) fn within_memory(self, bytes: usize) -> Self {
        self.memory_left.set(bytes);
        self
    }

    /// Counts memory that stays in use until the whole file is read.
    #[inline]
    pub(crate) fn hold(&self, bytes: usize) -> Result<()> {
        let left = self.memory_left.get().checked_sub(bytes);
        let cause = "its symbols do not fit in the server's memory (--max-memory)";
        let over_limit = || ReadError::new(ReadErrorKind::OverLimit, cause);
        self.memory_left.set(left.ok_or_else(over_limit)?);
        Ok(())
    }

    #[inline]
    pub(crate) fn charge(&self, bytes: usize) -> Result<()> {
        let left = self.left.get().checked_sub(bytes);
        self.left.set(left.ok_or_else(Self::exhausted)?);
        Ok(())
    }

    /// Pays for all of `bytes` and returns their number, or else gives up what is left and returns 0.
    pub(crate) fn take(&self, bytes: usize) -> usize {
        let left = self.left.get().checked_sub(bytes);
        self.left.set(left.unwrap_or(0));
        left.map_or(0, |_| bytes)
    }

    /// Pays for `count` values of type `T`.
    #[inline]
    pub(crate) fn charge_for<T>(&self, count: usize) -> Result<()> {
        self.charge(count.saturating_mul(size_of::<T>()))
    }

    #[cold]
    fn exhausted() -> ReadError {
        let factor = Self::BYTES_PER_FILE_BYTE;
        let cause = format_args!("its contents expand to more than {factor} times its size");
        ReadError::new(ReadErrorKind::OverLimit, cause)
    }
}
