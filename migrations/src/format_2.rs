//! The files of values in format 2, which both the cache and the step from format 1 write.

use std::path::{Path, PathBuf};

const PREFIX: &str = "generation-";
const SUFFIX: &str = ".values";

/// The start of a cache key. A value's checksum covers the whole key.
pub type KeyPrefix = [u8; 16];

pub fn generation_path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{PREFIX}{number}{SUFFIX}"))
}

pub fn generation_number(file_name: &str) -> Option<u64> {
    let digits = file_name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?;
    // The bound leaves room for every later generation.
    digits.parse().ok().filter(|n| (1..1 << 62).contains(n))
}

/// The start of a generation's file.
pub struct FileHeader {
    /// The length that has been synced. A file with fewer bytes of whole records is damaged.
    pub committed: u64,
}

impl FileHeader {
    pub const LEN: usize = 12;

    pub fn encode(&self) -> Vec<u8> {
        with_crc(self.committed.to_le_bytes().to_vec())
    }

    pub fn decode(bytes: &[u8; Self::LEN]) -> Option<FileHeader> {
        let committed = u64::from_le_bytes(*without_crc(bytes)?.first_chunk()?);
        Some(FileHeader { committed })
    }
}

/// What precedes each value.
#[derive(Clone, Copy)]
pub struct RecordHeader {
    /// [`RecordHeader::ERASED`] once the value is purged or found damaged.
    pub key: KeyPrefix,
    pub value_len: u32,
}

impl RecordHeader {
    pub const LEN: usize = 24;
    pub const ERASED: KeyPrefix = [0; 16];

    pub fn encode(&self) -> Vec<u8> {
        with_crc([&self.key[..], &self.value_len.to_le_bytes()].concat())
    }

    pub fn decode(bytes: &[u8; Self::LEN]) -> Option<RecordHeader> {
        let (key, rest) = without_crc(bytes)?.split_first_chunk()?;
        Some(RecordHeader {
            key: *key,
            value_len: u32::from_le_bytes(*rest.first_chunk()?),
        })
    }

    /// The bytes of the header and the value together.
    pub fn record_len(&self) -> u64 {
        Self::LEN as u64 + u64::from(self.value_len)
    }
}

fn with_crc(mut fields: Vec<u8>) -> Vec<u8> {
    fields.extend(crc32fast::hash(&fields).to_le_bytes());
    fields
}

fn without_crc(bytes: &[u8]) -> Option<&[u8]> {
    let (fields, crc) = bytes.split_last_chunk()?;
    (u32::from_le_bytes(*crc) == crc32fast::hash(fields)).then_some(fields)
}
