//! Bytes, within bounds and at the kernel's full speed.

use std::io::{self, Read};
use std::num::NonZeroUsize;

/// A pipe has to be held in memory; this stops one that never ends.
pub const MAX_PIPE_BYTES: u64 = 2 << 30;

/// All of `source`, unless that is more than `limit` bytes.
pub fn read_up_to(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// How many threads should share the reading of so many files.
pub fn threads_for(files: usize) -> usize {
    // Fewer files do not repay the start of a thread.
    const FILES_PER_THREAD: usize = 64;
    match files / FILES_PER_THREAD {
        0 | 1 => 1,
        many => many.min(std::thread::available_parallelism().map_or(1, NonZeroUsize::get)),
    }
}

/// On some processors the kernel copies to an unaligned buffer at a third of the speed.
#[derive(Default)]
pub struct AlignedBuffer(Vec<u8>);

impl AlignedBuffer {
    pub const CAPACITY: u64 = 512 << 10;
    const ALIGNMENT: usize = 4096;

    /// The next `length` bytes of `source`, which must have them, or as many of those as fit.
    pub fn fill(&mut self, mut source: impl Read, length: u64) -> io::Result<&[u8]> {
        if self.0.is_empty() {
            self.0 = vec![0; Self::CAPACITY as usize + Self::ALIGNMENT];
        }
        let start = self.0.as_ptr().align_offset(Self::ALIGNMENT);
        let bytes = &mut self.0[start..][..length.min(Self::CAPACITY) as usize];
        source.read_exact(bytes)?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_never_ends_is_refused() {
        let error = read_up_to(io::repeat(0), 1 << 20).unwrap_err();
        assert_eq!(error.to_string(), "larger than 1 MiB");
        assert_eq!(read_up_to(&b"abc"[..], 3).unwrap(), b"abc");
    }

    #[test]
    fn a_reused_buffer_never_shows_an_earlier_file() {
        let mut buffer = AlignedBuffer::default();
        assert_eq!(buffer.fill(&b"longer"[..], 6).unwrap(), b"longer");
        assert_eq!(buffer.fill(&b"abc"[..], 3).unwrap(), b"abc");
        assert!(buffer.fill(&b"abc"[..], 6).is_err());
    }
}
