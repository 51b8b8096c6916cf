//! Answers in process: the server's decisions, without hashing or a store.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use memmap2::Mmap;
use subtarget_input::{AlignedBuffer, MAX_PIPE_BYTES, read_up_to, threads_for};
use subtarget_proto::Query;
use subtarget_proto::v1::resolve_request::Request;
use subtarget_proto::v1::resolve_response::Response;
use subtarget_readers::{Kinds, Reader};
use tonic::Status;

use crate::failure::Failure;
use crate::files::Files;
use crate::records::FileRecords;
use crate::rpc::{Context, Question};
use crate::sources::{self, Source};
use crate::{Limits, names};

/// Answers a request as a server would, except that the response has no `cache`.
///
/// The nth module that has no source is the file `paths[n]`.
pub fn answer_locally<Q: Query>(request: Q, paths: &[PathBuf]) -> Result<Q::Response, Status> {
    let response = match request.into() {
        Request::MergeTargetFeatures(request) => answer(request, paths),
        Request::ComputeTargetAbi(request) => answer(request, paths),
        Request::ResolveAttributeSections(request) => answer(request, paths),
        Request::DemangleVectorNames(request) => answer(request, paths),
        Request::MangleVectorNames(request) => answer(request, paths),
        Request::ResolveLibraryAttributes(request) => answer(request, paths),
        Request::CheckInlining(request) => answer(request, paths),
        Request::ComputeKernelLayout(request) => answer(request, paths),
        Request::CheckLink(request) => answer(request, paths),
        Request::InspectModules(request) => answer(request, paths),
        Request::FindMissingModules(_) | Request::GetDecision(_) => {
            Err(Failure::invalid("only a server has a cache to ask").into())
        }
    };
    response?.try_into()
}

fn answer<Q: Question>(mut request: Q, paths: &[PathBuf]) -> Result<Response, Status> {
    let (names, sources) = sources::detach(request.modules_mut());
    // No transport limits the response here; this only keeps a hostile file from exhausting memory.
    let limits = Limits {
        max_message: 1 << 30,
        ..Limits::default()
    };
    let decide = || {
        let toolchain = request.take_toolchain().parse()?;
        let mut paths = paths.iter();
        let locate =
            |(input, source): (usize, Option<_>)| match source.is_none().then(|| paths.next()) {
                Some(Some(path)) => Ok(Input::Path(path)),
                _ => match Source::parse(input, source)? {
                    Source::Bytes(bytes) => Ok(Input::Bytes(bytes)),
                    Source::Digest(_) => Err(Failure::in_file(
                        input,
                        "only a server knows files by digest",
                    )),
                },
            };
        let inputs = sources
            .into_iter()
            .enumerate()
            .map(locate)
            .collect::<Result<Vec<_>, _>>()?;
        let files = Files::at_hand(read_all(&inputs, Q::PARTS)?);
        let mut response = request.decide(&Context {
            toolchain,
            files: &files,
            limits: &limits,
        })?;
        names::fill_in::<Q>(&mut response, &names, &limits)?;
        Ok(response.into())
    };
    decide().map_err(|failure: Failure| failure.naming(&names))
}

enum Input<'a> {
    Path(&'a Path),
    Bytes(Bytes),
}

fn read_all(inputs: &[Input], parts: Kinds) -> Result<Vec<FileRecords>, Failure> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut reader = Reader::default();
        let mut buffer = AlignedBuffer::default();
        let claim = || {
            let at = next.fetch_add(1, Ordering::Relaxed);
            Some((
                at,
                read(at, inputs.get(at)?, parts, &mut reader, &mut buffer),
            ))
        };
        std::iter::from_fn(claim).collect::<Vec<_>>()
    };
    let threads = threads_for(inputs.len());
    let mut read = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut read = work();
        for other in others {
            read.extend(
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        read
    });
    read.sort_by_key(|(at, _)| *at);
    read.into_iter().map(|(_, records)| records).collect()
}

fn read(
    at: usize,
    input: &Input,
    parts: Kinds,
    reader: &mut Reader,
    buffer: &mut AlignedBuffer,
) -> Result<FileRecords, Failure> {
    let facts = match input {
        Input::Bytes(bytes) => reader.read(bytes, parts),
        Input::Path(path) => with_contents(path, buffer, |bytes| reader.read(bytes, parts))
            .map_err(|error| Failure::in_file(at, &error.to_string()))?,
    };
    let facts = facts.map_err(|error| Failure::unreadable(at, &error))?;
    Ok(FileRecords::read(facts, parts, None))
}

fn with_contents<T>(
    path: &Path,
    buffer: &mut AlignedBuffer,
    then: impl FnOnce(&[u8]) -> T,
) -> io::Result<T> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(then(&read_up_to(file, MAX_PIPE_BYTES)?));
    }
    // Copying a small file costs less than mapping it.
    if metadata.len() > AlignedBuffer::CAPACITY {
        // SAFETY: readers treat the bytes as untrusted. As with any linker, the file must not be
        // rewritten while it is read.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(&file)? };
        return Ok(then(&map));
    }
    Ok(then(buffer.fill(file, metadata.len())?))
}
