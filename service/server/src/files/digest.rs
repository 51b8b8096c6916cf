//! Content hashes of files.

use ring::digest as sha;
use subtarget_proto::v1::{self, digest::Function};

pub(crate) type Hash = [u8; 32];

/// The identity of a file, under which all its records are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub blake3: Hash,
    pub size: u64,
}

impl FileId {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self {
            blake3: blake3::hash(bytes).into(),
            size: bytes.len() as u64,
        }
    }
}

/// A caller's name for a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Digest {
    Blake3(FileId),
    Sha256 { hash: Hash, size: u64 },
}

impl Digest {
    /// The error gives the cause, and leaves it to the caller to name the file.
    pub(crate) fn parse(digest: &v1::Digest) -> Result<Self, &'static str> {
        let hash =
            parse_hash(&digest.hash).ok_or("a digest's hash must be 64 lower-case hex digits")?;
        let size = u64::try_from(digest.size_bytes).or(Err("a digest's size must be 0 or more"))?;
        match Function::try_from(digest.function) {
            Ok(Function::Unspecified | Function::Sha256) => Ok(Self::Sha256 { hash, size }),
            Ok(Function::Blake3) => Ok(Self::Blake3(FileId { blake3: hash, size })),
            Err(_) => Err("a digest's function must be SHA-256 or BLAKE3"),
        }
    }

    pub(crate) fn size(&self) -> u64 {
        match *self {
            Self::Blake3(FileId { size, .. }) | Self::Sha256 { size, .. } => size,
        }
    }

    /// The Remote Execution API's resource name.
    pub(crate) fn subject(&self) -> String {
        match self {
            Self::Blake3(id) => {
                format!("blobs/blake3/{}/{}", const_hex::encode(id.blake3), id.size)
            }
            Self::Sha256 { hash, size } => format!("blobs/{}/{size}", const_hex::encode(hash)),
        }
    }
}

pub(super) fn parse_hash(text: &str) -> Option<Hash> {
    // The decoder also takes upper case and a `0x`. Digits and lower case have this bit set.
    let is_lower_case = text.bytes().fold(0x20, |all, byte| all & byte) != 0;
    const_hex::decode_to_array(text)
        .ok()
        .filter(|_| is_lower_case && text.len() == 64)
}

/// Both hashes of a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hashes {
    pub id: FileId,
    pub sha256: Hash,
}

impl Hashes {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self {
            id: FileId::of(bytes),
            sha256: to_hash(sha::digest(&sha::SHA256, bytes)),
        }
    }

    pub(crate) fn matches(&self, digest: &Digest) -> bool {
        match *digest {
            Digest::Blake3(id) => id == self.id,
            Digest::Sha256 { hash, size } => (hash, size) == (self.sha256, self.id.size),
        }
    }
}

/// Computes [`Hashes`] of a file that arrives in pieces.
pub(crate) struct Hasher {
    blake3: blake3::Hasher,
    sha256: sha::Context,
}

impl Hasher {
    pub(crate) fn new() -> Self {
        Self {
            blake3: blake3::Hasher::new(),
            sha256: sha::Context::new(&sha::SHA256),
        }
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        self.blake3.update(bytes);
        self.sha256.update(bytes);
    }

    pub(crate) fn finish(self) -> Hashes {
        let id = FileId {
            blake3: self.blake3.finalize().into(),
            size: self.blake3.count(),
        };
        Hashes {
            id,
            sha256: to_hash(self.sha256.finish()),
        }
    }
}

fn to_hash(digest: sha::Digest) -> Hash {
    digest.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_64_lower_case_hex_digits_are_a_hash() {
        let hash: Hash = std::array::from_fn(|at| (at * 37) as u8);
        let text = const_hex::encode(hash);
        assert_eq!(parse_hash(&text), Some(hash));
        for bad in [
            &text.to_uppercase(),
            &text[1..],
            &text.replace('a', "g"),
            &format!("{text}0"),
            &format!("0x{text}"),
        ] {
            assert_eq!(parse_hash(bad), None, "{bad}");
        }
    }
}
