//! The guard against files that refer to the same bytes again and again.

use std::cell::Cell;

use crate::error::{ReadError, ReadErrorKind, Result};

/// How many bytes a file may still decode to.
///
/// Whatever costs time or memory without moving forward in the file is charged here. Charges never
/// depend on what the memos hold, so that a file is refused always or never.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    const BYTES_PER_FILE_BYTE: usize = 16;
    const BYTES_FOR_ANY_FILE: usize = 4 << 20;

    pub(crate) fn for_file(size: usize) -> Self {
        let share = size.saturating_mul(Self::BYTES_PER_FILE_BYTE);
        Self(Cell::new(share.saturating_add(Self::BYTES_FOR_ANY_FILE)))
    }

    /// The budget of a part that is decoded by itself. It has next to no allowance beyond its share, because
    /// a file may have any number of parts.
    pub(crate) fn for_part(size: usize) -> Self {
        let share = size.saturating_add(64);
        Self(Cell::new(
            share.saturating_mul(4 * Self::BYTES_PER_FILE_BYTE),
        ))
    }

    #[inline]
    pub(crate) fn charge(&self, bytes: usize) -> Result<()> {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.ok_or_else(Self::exhausted)?);
        Ok(())
    }

    /// Pays for all of `bytes` and returns their number, or else gives up what is left and returns 0.
    pub(crate) fn take(&self, bytes: usize) -> usize {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.unwrap_or(0));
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
