//! The caller's files, and their digests.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::Error;
use crate::v1::{self, module::Source};

const READ_BYTES: usize = 256 << 10;
/// On some processors the kernel copies to an unaligned buffer at a third of the speed.
const READ_ALIGNMENT: usize = 4096;
/// Fewer files do not repay the start of a thread.
const FILES_PER_THREAD: usize = 64;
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
    let threads = match named.len() / FILES_PER_THREAD {
        0 | 1 => 1,
        many => many.min(std::thread::available_parallelism().map_or(1, NonZeroUsize::get)),
    };
    let share = named.len().div_ceil(threads);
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
    let mut buffer = Vec::new();
    let hash = |(name, mut contents)| {
        let mut hasher = blake3::Hasher::new();
        if let Contents::OnDisk(path) = &contents {
            let piped = hash_file(path, &mut hasher, &mut buffer)
                .map_err(|source| unreadable(path, source))?;
            contents = piped.map_or(contents, Contents::InMemory);
        }
        if let Contents::InMemory(bytes) = &contents {
            hasher.update(bytes);
        }
        let digest = v1::Digest {
            hash: hasher.finalize().to_hex().as_str().to_owned(),
            size_bytes: hasher.count() as i64,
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

/// Hashes a regular file. Anything else can be read only once, so its bytes are returned instead.
fn hash_file(
    path: &Path,
    hasher: &mut blake3::Hasher,
    buffer: &mut Vec<u8>,
) -> io::Result<Option<Bytes>> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        let mut bytes = Vec::new();
        if file.take(MAX_PIPE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_PIPE_BYTES {
            return Err(io::Error::other(format!(
                "it does not end within {MAX_PIPE_BYTES} bytes"
            )));
        }
        return Ok(Some(bytes.into()));
    }
    buffer.resize(READ_BYTES + READ_ALIGNMENT, 0);
    let start = buffer.as_ptr().align_offset(READ_ALIGNMENT);
    let buffer = &mut buffer[start..];
    while hasher.count() < metadata.len() {
        let piece =
            &mut buffer[..(metadata.len() - hasher.count()).min(READ_BYTES as u64) as usize];
        file.read_exact(piece)?;
        hasher.update(piece);
    }
    Ok(None)
}

pub(crate) fn unreadable(path: &Path, source: io::Error) -> Error {
    Error::File {
        path: path.to_owned(),
        source,
    }
}
