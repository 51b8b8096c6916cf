//! The bytes of a file on this machine.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use subtarget_proto::text::{MAX_PIPE_BYTES, read_up_to};

use super::mapping::{self, Mapping};

/// Up to this size, copying a file costs less than mapping it.
const MAX_COPIED_BYTES: u64 = 512 << 10;

/// Whether opening the path again gives the same bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Repeatable,
    Once,
}

/// Calls `then` with the file's bytes. `buffer` is scratch space, to be reused for the next file.
pub(super) fn with_contents<T>(
    path: &Path,
    buffer: &mut Vec<u8>,
    then: impl FnOnce(&[u8], Access) -> T,
) -> io::Result<T> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(then(&read_up_to(file, MAX_PIPE_BYTES)?, Access::Once));
    }
    if metadata.len() > MAX_COPIED_BYTES {
        let mapping = Mapping::new(file, metadata)?;
        let made = then(&mapping, Access::Repeatable);
        return mapping.verify().map(|()| made);
    }
    let length = metadata.len() as usize;
    buffer.resize(buffer.len().max(length), 0);
    match file.read_exact(&mut buffer[..length]) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(mapping::changed()),
        read => read.map(|()| then(&buffer[..length], Access::Repeatable)),
    }
}
