//! Text files as editors and shells save them.

use encoding_rs::{Encoding, UTF_8};

/// Drops a byte order mark, and turns UTF-16 that has one into UTF-8.
///
/// Other bytes stay as they are, because file names need not be UTF-8.
pub(crate) fn decode(bytes: Vec<u8>) -> Vec<u8> {
    match Encoding::for_bom(&bytes) {
        Some(_) => UTF_8.decode(&bytes).0.into_owned().into_bytes(),
        None => bytes,
    }
}
