//! A file of bearer tokens, one a line, that is read again when it changes.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(400);
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Only hashes are kept. They have one length, and they compare in constant time.
pub(super) type TokenHash = blake3::Hash;

pub(super) struct Tokens {
    hashes: RwLock<Vec<TokenHash>>,
}

impl Tokens {
    /// Reads the file, and follows it until the result is dropped.
    pub(super) fn follow(path: &Path) -> io::Result<Arc<Self>> {
        let hashes = read(path)?;
        if hashes.is_empty() {
            return Err(io::Error::other("it holds no token"));
        }
        let tokens = Arc::new(Self {
            hashes: RwLock::new(hashes.clone()),
        });
        let (followed, path) = (Arc::downgrade(&tokens), path.to_owned());
        std::thread::Builder::new()
            .name("tokens".into())
            .spawn(move || poll(&followed, path, hashes))?;
        Ok(tokens)
    }

    pub(super) fn contains(&self, token: &TokenHash) -> bool {
        let hashes = self.hashes.read().unwrap_or_else(PoisonError::into_inner);
        hashes
            .iter()
            .fold(false, |found, known| found | (known == token))
    }
}

/// Polling, unlike watching, also sees a file behind a swapped link, as Kubernetes mounts secrets.
fn poll(followed: &Weak<Tokens>, path: PathBuf, first: Vec<TokenHash>) {
    let mut applied = Ok(first);
    let mut previous = applied.clone();
    loop {
        std::thread::sleep(POLL_INTERVAL);
        let Some(tokens) = followed.upgrade() else {
            return;
        };
        let now = read(&path).map_err(|error| error.to_string());
        // A change counts once two reads agree, so that a half-written file locks nobody out.
        if now == previous && now != applied {
            match &now {
                Ok(hashes) => {
                    tokens
                        .hashes
                        .write()
                        .unwrap_or_else(PoisonError::into_inner)
                        .clone_from(hashes);
                    tracing::info!(?path, tokens = hashes.len(), "reloaded tokens");
                }
                Err(cause) => {
                    tracing::warn!(?path, cause, "cannot reload tokens; keeping the old ones")
                }
            }
            applied = now.clone();
        }
        previous = now;
    }
}

fn read(path: &Path) -> io::Result<Vec<TokenHash>> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)? as u64
        > MAX_FILE_BYTES
    {
        return Err(io::Error::other("it is too large for a token file"));
    }
    parse(&bytes).map_err(io::Error::other)
}

fn parse(bytes: &[u8]) -> Result<Vec<TokenHash>, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let lines = text.split(['\n', '\r']).map(str::trim);
    let tokens = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let hash = |(at, token): (usize, &str)| match token.bytes().all(|byte| byte.is_ascii_graphic())
    {
        true => Ok(blake3::hash(token.as_bytes())),
        false => Err(format!(
            "token {} has a space or a character that is not printable ASCII",
            at + 1
        )),
    };
    tokens.enumerate().map(hash).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_alike_however_an_editor_saved_it() {
        let utf16 = "\u{feff}one\r\ntwo\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>();
        let expected = Ok(vec![blake3::hash(b"one"), blake3::hash(b"two")]);
        for saved in [
            b"one\ntwo",
            "\u{feff}one\r\n\r\n  two \r\n".as_bytes(),
            b"# ci\none\n\ntwo\n",
            &utf16,
        ] {
            assert_eq!(parse(saved), expected);
        }
    }

    #[test]
    fn a_token_that_no_header_can_carry_is_refused_without_being_shown() {
        let cause = parse(b"fine\nsecret with spaces\n").unwrap_err();
        assert!(cause.starts_with("token 2 has a space") && !cause.contains("secret"));
    }
}
