//! The caller's files, and their digests.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;
use rayon::prelude::*;
use subtarget_proto::text::{MAX_PIPE_BYTES, read_up_to};

use crate::Error;
use crate::digest_index::{DigestIndex, Stamp};
use crate::v1::{self, module::Source};

/// Large pieces let BLAKE3 do more in parallel.
const PIECE_BYTES: u64 = 512 << 10;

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
    index: Option<PathBuf>,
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
    let files = hash_all(named, index).await?;
    for (module, file) in replaced.into_iter().zip(&files) {
        module.source = Some(Source::Digest(file.digest.clone()));
    }
    Ok(files)
}

/// Each file comes with its position and its name. A path that recurs is read once.
pub(crate) async fn hash_all(
    named: Vec<(usize, String, Contents)>,
    index: Option<PathBuf>,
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
        let index = index.and_then(|path| DigestIndex::open(&path));
        let hashed = recall_or_hash(&distinct, index.as_ref())?;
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

type Hashed = (v1::Digest, Contents);

/// The error is always that of the first bad file.
fn recall_or_hash(files: &[&Contents], index: Option<&DigestIndex>) -> Result<Vec<Hashed>, Error> {
    let recall = |contents: &&Contents| {
        let (Contents::OnDisk(path), index) = (contents, index?) else {
            return None;
        };
        let stamp = Stamp::of(&path.metadata().ok()?)?;
        let digest = digest_of(&index.recall(&stamp)?, stamp.size);
        Some((digest, Contents::clone(contents)))
    };
    let recalled = Vec::from_iter(files.iter().map(recall));
    let unknown = files.iter().zip(&recalled).filter(|(_, it)| it.is_none());
    let hash = |buffer: &mut Vec<u8>, contents: &&Contents| hash(buffer, contents, index);
    let hashed: Vec<_> = match &Vec::from_iter(unknown.map(|(contents, _)| *contents))[..] {
        // One file does not repay the start of the threads.
        few @ ([] | [_]) => few.iter().map(|it| hash(&mut Vec::new(), it)).collect(),
        many => many.par_iter().map_init(Vec::new, hash).collect(),
    };
    let mut hashed = hashed.into_iter();
    let in_order = |recalled: Option<_>| recalled.map(Ok).or_else(|| hashed.next());
    recalled.into_iter().filter_map(in_order).collect()
}

fn digest_of(hash: &blake3::Hash, size: u64) -> v1::Digest {
    v1::Digest {
        hash: hash.to_hex().as_str().to_owned(),
        size_bytes: size as i64,
        function: v1::digest::Function::Blake3.into(),
    }
}

fn hash(
    buffer: &mut Vec<u8>,
    contents: &Contents,
    index: Option<&DigestIndex>,
) -> Result<Hashed, Error> {
    let mut hasher = blake3::Hasher::new();
    let piped = match contents {
        Contents::InMemory(bytes) => Some(bytes.clone()),
        Contents::OnDisk(path) => hash_file(path, buffer, &mut hasher, index)
            .map_err(|source| unreadable(path, source))?,
    };
    hasher.update(piped.as_deref().unwrap_or_default());
    let digest = digest_of(&hasher.finalize(), hasher.count());
    Ok((digest, piped.map_or(contents.clone(), Contents::InMemory)))
}

/// Hashes a regular file. Anything else can be read only once, so its bytes are returned instead.
fn hash_file(
    path: &Path,
    buffer: &mut Vec<u8>,
    hasher: &mut blake3::Hasher,
    index: Option<&DigestIndex>,
) -> io::Result<Option<Bytes>> {
    let read_at = SystemTime::now();
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(Some(read_up_to(file, MAX_PIPE_BYTES)?.into()));
    }
    while hasher.count() < metadata.len() {
        let length = PIECE_BYTES.min(metadata.len() - hasher.count()) as usize;
        buffer.resize(buffer.len().max(length), 0);
        read_piece(&mut file, &mut buffer[..length])?;
        hasher.update(&buffer[..length]);
    }
    if let Some((index, stamp)) = index.zip(Stamp::of(&metadata))
        && Stamp::of(&file.metadata()?) == Some(stamp)
    {
        index.remember(&stamp, &hasher.finalize(), read_at);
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
