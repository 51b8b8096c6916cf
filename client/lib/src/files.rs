//! The caller's files, and their digests.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use subtarget_input::{AlignedBuffer, MAX_PIPE_BYTES, read_up_to, threads_for};

use crate::Error;
use crate::v1::{self, module::Source};

#[derive(Clone)]
pub(crate) enum Contents {
    OnDisk(PathBuf),
    InMemory(Bytes),
}

/// A file that the client can upload.
#[derive(Clone)]
pub(crate) struct LocalFile {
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
        named.push((name, contents));
        replaced.push(module);
    }
    let files = hash_all(named).await?;
    for (module, file) in replaced.into_iter().zip(&files) {
        module.source = Some(Source::Digest(file.digest.clone()));
    }
    Ok(files)
}

pub(crate) async fn hash_all(named: Vec<(String, Contents)>) -> Result<Vec<LocalFile>, Error> {
    let share = named.len().div_ceil(threads_for(named.len()));
    let mut files = Vec::with_capacity(named.len());
    let mut rest = named.into_iter();
    let start_share = || {
        let share: Vec<_> = rest.by_ref().take(share).collect();
        (!share.is_empty()).then(|| tokio::task::spawn_blocking(|| hash_share(share)))
    };
    for task in std::iter::from_fn(start_share).collect::<Vec<_>>() {
        files.extend(joined(task).await?);
    }
    Ok(files)
}

/// The result of a blocking task, whose panic is ours.
pub(crate) async fn joined<T>(task: tokio::task::JoinHandle<Result<T, Error>>) -> Result<T, Error> {
    task.await
        .unwrap_or_else(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(tonic::Status::aborted("the runtime is shutting down").into()),
        })
}

fn hash_share(share: Vec<(String, Contents)>) -> Result<Vec<LocalFile>, Error> {
    let mut buffer = AlignedBuffer::default();
    let hash = |(name, mut contents)| {
        let (hash, size) = match &contents {
            Contents::InMemory(bytes) => hash_bytes(bytes),
            Contents::OnDisk(path) => {
                let read = hash_file(path, &mut buffer);
                let (hashed, piped) = read.map_err(|source| unreadable(path, source))?;
                contents = piped.map_or(contents, Contents::InMemory);
                hashed
            }
        };
        let digest = v1::Digest {
            hash: hash.to_hex().as_str().to_owned(),
            size_bytes: size as i64,
            function: v1::digest::Function::Blake3.into(),
        };
        Ok(LocalFile {
            name,
            digest,
            contents,
        })
    };
    share.into_iter().map(hash).collect()
}

/// A hash, and the size of what it covers.
type Hashed = (blake3::Hash, u64);

fn hash_bytes(bytes: &[u8]) -> Hashed {
    (blake3::hash(bytes), bytes.len() as u64)
}

/// What is no regular file can be read only once, so its bytes are returned too.
fn hash_file(path: &Path, buffer: &mut AlignedBuffer) -> io::Result<(Hashed, Option<Bytes>)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        let bytes = read_up_to(file, MAX_PIPE_BYTES)?;
        return Ok((hash_bytes(&bytes), Some(bytes.into())));
    }
    // Knowing where the input ends lets BLAKE3 do more of it in parallel.
    if metadata.len() <= AlignedBuffer::CAPACITY {
        return Ok((hash_bytes(buffer.fill(file, metadata.len())?), None));
    }
    let mut hasher = blake3::Hasher::new();
    while hasher.count() < metadata.len() {
        hasher.update(buffer.fill(&file, metadata.len() - hasher.count())?);
    }
    Ok(((hasher.finalize(), hasher.count()), None))
}

pub(crate) fn unreadable(path: &Path, source: io::Error) -> Error {
    Error::File {
        path: path.to_owned(),
        source,
    }
}
