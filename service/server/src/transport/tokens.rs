//! A file of bearer tokens, one a line, that is read again when it changes.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::followed::Followed;

/// Only hashes are kept. They have one length, and they compare in constant time.
pub(super) type TokenHash = blake3::Hash;

/// A line's token, or why it is none.
type Line = Result<TokenHash, String>;

pub(super) struct Tokens(Arc<Followed<Vec<TokenHash>>>);

impl Tokens {
    /// Reads the file, and follows it until the result is dropped.
    pub(super) fn follow(path: &Path) -> io::Result<Self> {
        let lines = read(path)?;
        let hashes: Result<Vec<_>, _> = lines.iter().cloned().collect();
        let hashes = hashes.map_err(io::Error::other)?;
        if hashes.is_empty() {
            return Err(io::Error::other("it holds no token"));
        }
        let (polled, path) = (path.to_owned(), path.to_owned());
        let read = move || read(&polled).map_err(|error| error.to_string());
        Followed::start(hashes, lines, read, move |lines| reload(&path, lines)).map(Self)
    }

    pub(super) fn contains(&self, token: &TokenHash) -> bool {
        let hashes = self.0.get();
        hashes
            .iter()
            .fold(false, |found, known| found | (known == token))
    }
}

/// A malformed line is skipped, so that it cannot keep a removed token alive.
fn reload(path: &Path, lines: Result<Vec<Line>, String>) -> Option<Vec<TokenHash>> {
    let keep = |cause| tracing::warn!(?path, cause, "cannot reload tokens; keeping the old ones");
    let lines = lines.map_err(keep).ok()?;
    if let Some(cause) = lines.iter().find_map(|line| line.as_ref().err()) {
        tracing::warn!(?path, cause, "skipped a malformed token");
    }
    let hashes = Vec::from_iter(lines.into_iter().flatten());
    tracing::info!(?path, tokens = hashes.len(), "reloaded tokens");
    Some(hashes)
}

fn read(path: &Path) -> io::Result<Vec<Line>> {
    let tokens = subtarget_proto::text::tokens(File::open(path)?)?;
    let hash = |token: String| blake3::hash(token.as_bytes());
    Ok(tokens.into_iter().map(|token| token.map(hash)).collect())
}
