//! Cache keys. Each holds the versions of the code that made its value, so that a release never
//! meets the entries of one that would have answered differently.
//!
//! A key's last byte is a tag for the type of its value, so that a key from a caller can only ever
//! select a decision. The readers give the tags of records.

use subtarget_cache::Key;
use subtarget_readers::{Kind, Kinds, SUMMARY_TAG, SUMMARY_VERSION};
use subtarget_rules::Toolchain;

use super::digest::{FileId, Hash, parse_hash};

const ALIAS_TAG: u8 = 0xa1;
const UNSUPPORTED_TAG: u8 = 0xa2;
const DECISION_TAG: u8 = 0xd1;

fn tagged(tag: u8, fields: &[u8]) -> Key {
    let mut key = *blake3::hash(fields).as_bytes();
    key[31] = tag;
    Key(key)
}

fn file_key(tag: u8, version: u32, hash: &Hash, size: u64) -> Key {
    let mut fields = [tag; 45];
    fields[1..5].copy_from_slice(&version.to_le_bytes());
    fields[5..37].copy_from_slice(hash);
    fields[37..].copy_from_slice(&size.to_le_bytes());
    tagged(tag, &fields)
}

/// An alias leads from a file's SHA-256 to its BLAKE3, which no release can change.
pub(super) fn alias(sha256: &Hash, size: u64) -> Key {
    file_key(ALIAS_TAG, 0, sha256, size)
}

pub(super) fn summary(file: &FileId) -> Key {
    file_key(SUMMARY_TAG, SUMMARY_VERSION, &file.blake3, file.size)
}

pub(super) fn part(kind: Kind, file: &FileId) -> Key {
    file_key(kind.tag(), kind.version(), &file.blake3, file.size)
}

/// To support another format changes answers, so this follows the version of the rules.
pub(super) fn unsupported(file: &FileId) -> Key {
    let version = subtarget_rules::VERSION;
    file_key(UNSUPPORTED_TAG, version, &file.blake3, file.size)
}

/// The keys of all of a file's records.
pub(crate) fn all_of(file: &FileId) -> impl Iterator<Item = Key> {
    let parts = Kinds::ALL.iter().map(|kind| part(kind, file));
    parts.chain([summary(file), unsupported(file)])
}

/// Appends the versions that a decision depends on if it reads records of these kinds.
pub(crate) fn write_versions(kinds: Kinds, out: &mut Vec<u8>) {
    out.push(kinds.iter().count() as u8);
    for kind in kinds.iter() {
        out.push(kind.tag());
    }
    for kind in kinds.iter() {
        out.extend_from_slice(&kind.version().to_le_bytes());
    }
    out.extend_from_slice(&SUMMARY_VERSION.to_le_bytes());
    out.extend_from_slice(&subtarget_rules::VERSION.to_le_bytes());
}

/// The inverse of [`write_versions`]: the kinds and the remaining bytes, if the versions are ours.
pub(crate) fn strip_versions(bytes: &[u8]) -> Option<(Kinds, &[u8])> {
    let (&count, rest) = bytes.split_first()?;
    let tags = rest.get(..count.into())?;
    let listed = Kinds::ALL.iter().filter(|kind| tags.contains(&kind.tag()));
    let kinds = listed.fold(Kinds::NONE, Kinds::with);
    let mut ours = Vec::new();
    write_versions(kinds, &mut ours);
    Some((kinds, bytes.strip_prefix(&ours[..])?))
}

/// `request` must hold neither names nor sources of files.
pub(crate) fn decision(
    rpc: u8,
    kinds: Kinds,
    toolchain: Toolchain,
    request: &impl prost::Message,
    files: &[FileId],
) -> Key {
    let mut fields = Vec::with_capacity(256 + files.len() * 48);
    fields.extend([DECISION_TAG, rpc]);
    write_versions(kinds, &mut fields);
    fields.extend(toolchain.major().to_le_bytes());
    fields.extend((files.len() as u64).to_le_bytes());
    for file in files {
        fields.extend(file.blake3);
        fields.extend(file.size.to_le_bytes());
    }
    request.encode_raw(&mut fields);
    tagged(DECISION_TAG, &fields)
}

/// A decision's key as callers spell it; `Ok(None)` for one that no decision can have.
pub(crate) fn parse_decision(text: &str) -> Result<Option<Key>, &'static str> {
    let key = parse_hash(text).ok_or("a key must be 64 lower-case hex digits")?;
    Ok((key[31] == DECISION_TAG).then_some(Key(key)))
}
