//! The caller's files, and their digests.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rayon::prelude::*;

use crate::Error;
use crate::v1::{self, module::Source};

/// Large pieces let BLAKE3 do more in parallel.
const PIECE_BYTES: u64 = 512 << 10;
/// A pipe has to be held in memory; this stops one that never ends.
const MAX_PIPE_BYTES: u64 = 2 << 30;

#[derive(Clone)]
pub(crate) enum Contents {
    OnDisk(PathBuf),
    InMemory(Bytes),
}

/// A file that the client can upload.
#[derive(Clone)]
pub(crate) struct LocalFile {
    /// The position of the file in its request.
    pub input: usize,
    pub name: String,
    pub digest: v1::Digest,
    pub contents: Contents,
}

/// Replaces each module's bytes or path by its digest, and returns those files.
pub(crate) async fn replace_by_digests(
    modules: Vec<&mut v1::Module>,
    paths: &[PathBuf],
) -> Result<Vec<LocalFile>, Error> {
    let mut paths = paths.iter();
    let (mut replaced, mut named) = (Vec::new(), Vec::new());
    for (position, module) in modules.into_iter().enumerate() {
        let contents = match module.source.take() {
            Some(Source::Content(bytes)) => Contents::InMemory(bytes),
            Some(Source::Text(text)) => Contents::InMemory(text.into()),
            None if let Some(path) = paths.next() => Contents::OnDisk(path.clone()),
            other => {
                module.source = other;
                continue;
            }
        };
        let name = if module.name.is_empty() {
            format!("#{position}")
        } else {
            module.name.clone()
        };
        named.push((position, name, contents));
        replaced.push(module);
    }
    let files = hash_all(named).await?;
    for (module, file) in replaced.into_iter().zip(&files) {
        module.source = Some(Source::Digest(file.digest.clone()));
    }
    Ok(files)
}

/// Each file comes with its position and its name. A path that recurs is read once.
pub(crate) async fn hash_all(
    named: Vec<(usize, String, Contents)>,
) -> Result<Vec<LocalFile>, Error> {
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let hash_all = move || {
        let (mut distinct, mut positions) = (Vec::new(), Vec::new());
        let mut seen = HashMap::new();
        for (.., contents) in &named {
            let position = match contents {
                Contents::OnDisk(path) => *seen.entry(path.as_os_str()).or_insert(distinct.len()),
                Contents::InMemory(_) => distinct.len(),
            };
            distinct.extend((position == distinct.len()).then_some(contents));
            positions.push(position);
        }
        let hashed: Vec<_> = distinct.into_par_iter().map_init(Vec::new, hash).collect();
        // Collected in two steps, so that the error is always that of the first bad file.
        let hashed = hashed.into_iter().collect::<Result<Vec<_>, _>>()?;
        let file = |((input, name, _), position): (_, usize)| {
            let (digest, contents) = hashed[position].clone();
            LocalFile {
                input,
                name,
                digest,
                contents,
            }
        };
        Ok(named.into_iter().zip(positions).map(file).collect())
    };
    joined(tokio::task::spawn_blocking(hash_all)).await
}

/// Waits for a blocking task, and passes its panic on.
pub(crate) async fn joined<T>(task: tokio::task::JoinHandle<Result<T, Error>>) -> Result<T, Error> {
    task.await
        .unwrap_or_else(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(tonic::Status::aborted("the runtime is shutting down").into()),
        })
}

fn hash(buffer: &mut Vec<u8>, contents: &Contents) -> Result<(v1::Digest, Contents), Error> {
    let mut hasher = blake3::Hasher::new();
    let piped = match contents {
        Contents::InMemory(bytes) => Some(bytes.clone()),
        Contents::OnDisk(path) => {
            hash_file(path, buffer, &mut hasher).map_err(|source| unreadable(path, source))?
        }
    };
    hasher.update(piped.as_deref().unwrap_or_default());
    let digest = v1::Digest {
        hash: hasher.finalize().to_hex().as_str().to_owned(),
        size_bytes: hasher.count() as i64,
        function: v1::digest::Function::Blake3.into(),
    };
    Ok((digest, piped.map_or(contents.clone(), Contents::InMemory)))
}

/// Hashes a regular file. Anything else can be read only once, so its bytes are returned instead.
fn hash_file(
    path: &Path,
    buffer: &mut Vec<u8>,
    hasher: &mut blake3::Hasher,
) -> io::Result<Option<Bytes>> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        let mut piped = Vec::new();
        if file.take(MAX_PIPE_BYTES + 1).read_to_end(&mut piped)? as u64 > MAX_PIPE_BYTES {
            return Err(io::Error::other("larger than 2 GiB"));
        }
        return Ok(Some(piped.into()));
    }
    while hasher.count() < metadata.len() {
        let length = PIECE_BYTES.min(metadata.len() - hasher.count()) as usize;
        buffer.resize(buffer.len().max(length), 0);
        read_piece(&mut file, &mut buffer[..length])?;
        hasher.update(&buffer[..length]);
    }
    Ok(None)
}

/// Fills `piece` from a file whose length said that it has that much left.
pub(crate) fn read_piece(file: &mut File, piece: &mut [u8]) -> io::Result<()> {
    file.read_exact(piece).map_err(|error| match error.kind() {
        kind @ io::ErrorKind::UnexpectedEof => io::Error::new(kind, "it shrank while it was read"),
        _ => error,
    })
}

pub(crate) fn unreadable(path: &Path, source: io::Error) -> Error {
    Error::File {
        path: path.to_owned(),
        source,
    }
}
