//! Cache keys. Each holds the versions of the code that made its value, so that a release never
//! meets the entries of one that would have answered differently.

use subtarget_cache::Key;
use subtarget_rules::Toolchain;

use crate::digest::{FileId, Hash, parse_hash};

/// What a key's value is. It is the key's last byte, so that a key from a caller can only ever
/// select a decision.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Alias = 0xa1,
    Summary = 0xb1,
    Functions = 0xb2,
    Symbols = 0xb3,
    Interfaces = 0xb4,
    Decision = 0xd1,
}

fn key(kind: Kind, hash: blake3::Hash) -> Key {
    let mut key = *hash.as_bytes();
    key[31] = kind as u8;
    Key(key)
}

fn file_key(kind: Kind, version: u32, hash: &Hash, size: u64) -> Key {
    let mut fields = [kind as u8; 45];
    fields[1..5].copy_from_slice(&version.to_le_bytes());
    fields[5..37].copy_from_slice(hash);
    fields[37..].copy_from_slice(&size.to_le_bytes());
    key(kind, blake3::hash(&fields))
}

/// Leads from a file's SHA-256 to its BLAKE3, which no release can change.
pub(crate) fn alias(sha256: &Hash, size: u64) -> Key {
    file_key(Kind::Alias, 0, sha256, size)
}

pub(crate) fn record(kind: Kind, file: &FileId) -> Key {
    file_key(
        kind,
        subtarget_readers::SUMMARY_VERSION,
        &file.blake3,
        file.size,
    )
}

/// The versions that a decision depends on.
pub(crate) const DECISION_VERSIONS: [u8; 8] = ((subtarget_readers::SUMMARY_VERSION as u64) << 32
    | subtarget_rules::VERSION as u64)
    .to_be_bytes();

/// `request` must hold neither names nor sources of files.
pub(crate) fn decision(
    rpc: u8,
    toolchain: Toolchain,
    request: &impl prost::Message,
    files: &[FileId],
) -> Key {
    let mut fields = Vec::with_capacity(256 + files.len() * 48);
    fields.extend([Kind::Decision as u8, rpc]);
    fields.extend(DECISION_VERSIONS);
    fields.extend(toolchain.major().to_le_bytes());
    fields.extend((files.len() as u64).to_le_bytes());
    for file in files {
        fields.extend(file.blake3);
        fields.extend(file.size.to_le_bytes());
    }
    request.encode_raw(&mut fields);
    key(Kind::Decision, blake3::hash(&fields))
}

/// A decision's key as callers spell it; `Ok(None)` for one that no decision can have.
pub(crate) fn parse_decision(text: &str) -> Result<Option<Key>, &'static str> {
    let key = parse_hash(text).ok_or("a key must be 64 lower-case hex digits")?;
    Ok((key[31] == Kind::Decision as u8).then_some(Key(key)))
}
