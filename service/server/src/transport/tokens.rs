//! A file of bearer tokens, one a line, that is read again when it changes.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(400);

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
    let tokens = subtarget_proto::text::tokens(File::open(path)?)?.into_iter();
    let hashes = tokens.map(|token| Ok(blake3::hash(token.map_err(io::Error::other)?.as_bytes())));
    hashes.collect()
}
