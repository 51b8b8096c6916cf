//! Sends the files that a server lacks.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use prost::Message;
use subtarget_proto::Fault;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::channel::Connection;
use crate::hashing::{self, Contents, LocalFile};
use crate::setback::may_pass;
use crate::v1::{self, UploadModulesRequest};
use crate::{Error, Query};

/// With a name and a digest, this still fits the smallest message limit that a server can have.
const CHUNK_BYTES: u64 = 896 << 10;

/// A server holds a call's list of files in memory, so a long list goes in parts of these lengths.
const DIGESTS_PER_CALL: usize = 16_384;
const FILES_PER_UPLOAD: usize = 2048;

/// How far an upload has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes that were handed to the connection so far.
    pub sent_bytes: u64,
    /// The bytes of all the files that the server lacked.
    pub total_bytes: u64,
}

pub(crate) type ProgressSink = Arc<dyn Fn(Progress) + Send + Sync>;

/// The outcome of [`Client::upload`](crate::Client::upload).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Upload {
    /// An entry for every file, in order, with its BLAKE3 digest. One that the server already knew
    /// is OK. `shared` speaks of the files that were sent, and is false if none was.
    pub response: v1::UploadModulesResponse,
    /// How many files the server lacked.
    pub sent_files: usize,
    /// The size of those files.
    pub sent_bytes: u64,
}

impl Upload {
    /// Why the server did not take each file that it refused.
    pub(crate) fn refusals(&self) -> impl Iterator<Item = Status> {
        let statuses = self
            .response
            .files
            .iter()
            .filter_map(|file| file.status.as_ref());
        statuses
            .filter(|status| status.code != 0)
            .map(|status| status.clone().into())
    }
}

pub(crate) async fn send_missing(
    connection: &Connection,
    files: &[LocalFile],
    progress: Option<&ProgressSink>,
) -> Result<Upload, Error> {
    let mut statuses = HashMap::<String, v1::ItemStatus>::new();
    let lacking = missing(connection, files).await?;
    let (sent_files, sent_bytes) = (lacking.len(), total_size(&lacking));
    let mut so_far = Progress {
        sent_bytes: 0,
        total_bytes: sent_bytes,
    };
    let mut shared = None;
    for part in lacking.chunks(FILES_PER_UPLOAD) {
        let mut to_send = part.to_vec();
        while !to_send.is_empty() {
            let status = match send(connection, to_send.clone(), so_far, progress.cloned()).await {
                Ok(sent) => {
                    let status = |file: v1::UploadedFile| Some((file.digest?.hash, file.status?));
                    statuses.extend(sent.files.into_iter().filter_map(status));
                    shared = Some(sent.shared && shared.unwrap_or(true));
                    break;
                }
                Err(Error::Refused(status)) => status,
                Err(error) => return Err(error),
            };
            // The server ends an upload at a file that is too large, and keeps the files before it.
            let position = Fault::of(&status).and_then(|fault| fault.input);
            let Some(position) = position.filter(|&position| position < to_send.len()) else {
                return Err(status.into());
            };
            statuses.insert(to_send.remove(position).digest.hash, status.into());
            to_send = missing(connection, &to_send).await?;
        }
        so_far.sent_bytes += total_size(part);
    }

    let files = files.iter().map(|file| v1::UploadedFile {
        name: file.name.clone(),
        digest: Some(file.digest.clone()),
        status: Some(match statuses.get(&*file.digest.hash) {
            Some(status) => Fault::relocate(status.clone().into(), file.input).into(),
            None => v1::ItemStatus::default(),
        }),
    });
    let response = v1::UploadModulesResponse {
        files: files.collect(),
        shared: shared.unwrap_or(false),
    };
    let upload = Upload {
        response,
        sent_files,
        sent_bytes,
    };
    let passing = upload.refusals().find(may_pass);
    passing.map_or(Ok(upload), |status| Err(status.into()))
}

/// The distinct files that the server lacks.
async fn missing(connection: &Connection, files: &[LocalFile]) -> Result<Vec<LocalFile>, Status> {
    let mut missing = HashSet::new();
    for part in files.chunks(DIGESTS_PER_CALL) {
        let digests = part.iter().map(|file| file.digest.clone()).collect();
        let request = v1::FindMissingModulesRequest { digests }.encode_to_vec();
        let path = v1::FindMissingModulesRequest::PATH;
        let found: v1::FindMissingModulesResponse = connection.unary(path, request.into()).await?;
        missing.extend(found.missing.into_iter().map(|digest| digest.hash));
    }
    let files = files
        .iter()
        .filter(|file| missing.remove(&*file.digest.hash));
    Ok(files.cloned().collect())
}

fn size(file: &LocalFile) -> u64 {
    file.digest.size_bytes as u64
}

fn total_size(files: &[LocalFile]) -> u64 {
    files.iter().map(size).sum()
}

async fn send(
    connection: &Connection,
    files: Vec<LocalFile>,
    mut progress: Progress,
    report: Option<ProgressSink>,
) -> Result<v1::UploadModulesResponse, Error> {
    let extra_time = Duration::from_secs(total_size(&files) >> 20);
    let (sender, receiver) = mpsc::channel(8);
    let reading = tokio::task::spawn_blocking(move || {
        let mut deliver = |message| sender.blocking_send(message).is_ok();
        for file in files {
            if !read_in_chunks(file, &mut deliver)? {
                break;
            }
        }
        Ok(())
    });
    let messages = ReceiverStream::new(receiver).map(move |message: UploadModulesRequest| {
        progress.sent_bytes += message.data.len() as u64;
        if let Some(report) = &report {
            report(progress);
        }
        message
    });
    let mut stub = connection.stub();
    // Unboxed, the compiler cannot prove that callers' futures are `Send`.
    let call = stub
        .upload_modules(connection.request(extra_time, messages))
        .boxed();
    let response = connection.in_time(extra_time, call).await?;
    // A file that could not be read ended the stream early; that is the cause to report.
    hashing::joined(reading).await?;
    Ok(response.into_inner())
}

/// False where `deliver` took no more.
fn read_in_chunks(
    file: LocalFile,
    deliver: &mut impl FnMut(UploadModulesRequest) -> bool,
) -> Result<bool, Error> {
    let mut left = size(&file);
    let mut read: Box<dyn FnMut(usize) -> Result<Bytes, Error>> = match file.contents {
        Contents::InMemory(mut bytes) => Box::new(move |length| Ok(bytes.split_to(length))),
        Contents::OnDisk(path) => {
            let mut opened =
                File::open(&path).map_err(|source| hashing::unreadable(&path, source))?;
            Box::new(move |length| {
                let mut chunk = vec![0; length];
                let read = hashing::read_piece(&mut opened, &mut chunk);
                read.map(|()| chunk.into())
                    .map_err(|source| hashing::unreadable(&path, source))
            })
        }
    };
    let mut message = UploadModulesRequest {
        digest: Some(file.digest),
        name: file.name,
        data: Bytes::new(),
    };
    loop {
        let length = left.min(CHUNK_BYTES);
        message.data = read(length as usize)?;
        left -= length;
        let is_delivered = deliver(std::mem::take(&mut message));
        if left == 0 || !is_delivered {
            return Ok(is_delivered);
        }
    }
}
