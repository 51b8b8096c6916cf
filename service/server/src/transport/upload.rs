//! UploadModules.
//!
//! Files are read in batches while more arrive. A batch leaves as soon as the stream has nothing
//! ready, so a stalled upload holds no memory for files that are complete.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use prost::Message;
use subtarget_proto::FaultKind;
use subtarget_proto::v1::{self, UploadModulesRequest};
use subtarget_rules::{Text, text};
use tokio::task::JoinHandle;
use tonic::Status;

use super::inbound::Inbound;
use super::receipt::Receipt;
use super::service::{Received, Service};
use crate::admission::Reserved;
use crate::config::Limits;
use crate::engine::Reply;
use crate::failure::Failure;
use crate::files::{Blob, Digest, Ingest, Rejection, Spool};
use crate::workers;

const BATCH_BYTES: usize = 2 << 20;
const BATCH_FILES: usize = 256;
/// The rest of a file over the limit is read and dropped up to this size. Beyond it the call ends.
const MAX_DISCARDED_BYTES: u64 = 1 << 20;

/// A failure speaks of its file as if that were the only input of a request.
const THE_FILE: usize = 0;

pub(super) async fn receive(service: &Service, inbound: Inbound) -> Result<Reply, Status> {
    // Only here can a busy server turn an upload away, before any of it is read.
    let _slot = service.admission.upload()?;
    let mut messages = pin!(inbound.into_stream());
    let mut upload = Upload {
        limits: &service.limits,
        ingest: &service.engine().await?.ingest,
        receipt: Receipt::default(),
        current: Current::None,
        batch: Vec::new(),
        batch_bytes: 0,
        running: FuturesOrdered::new(),
    };
    loop {
        let message = match messages.next().now_or_never() {
            Some(message) => message,
            None => {
                upload.dispatch(workers::cores()).await?;
                messages.next().await
            }
        };
        let Some(message) = message else {
            upload.close_current();
            upload.dispatch(0).await?;
            return Ok(upload.receipt.finish());
        };
        upload.accept(message?).await?;
    }
}

/// The file that the last message belonged to.
enum Current {
    None,
    Arriving {
        digest: Digest,
        left: u64,
        spool: Spool,
    },
    /// The file is complete or has failed, and takes no more bytes.
    Closed,
}

struct Processed {
    failures: Vec<(usize, Failure)>,
    /// This is `None` where no file was accepted.
    shared: Option<bool>,
}

struct Upload<'a> {
    limits: &'a Limits,
    ingest: &'a Arc<Ingest>,
    receipt: Receipt,
    current: Current,
    /// The complete files that are yet to be read, each with its position.
    batch: Vec<(usize, Blob)>,
    batch_bytes: usize,
    running: FuturesOrdered<JoinHandle<Result<Processed, Failure>>>,
}

impl Upload<'_> {
    async fn accept(&mut self, message: Received) -> Result<(), Status> {
        let request = UploadModulesRequest::decode(message.bytes).map_err(Failure::from)?;
        let data = match message.memory {
            Some(memory) => Reserved::bytes(request.data, memory),
            None => request.data,
        };
        let mut unsent = 0;
        let step = match request.digest {
            Some(digest) => {
                self.close_current();
                (self.receipt).add(request.name, digest.clone(), self.limits)?;
                unsent = (digest.size_bytes as u64).saturating_sub(data.len() as u64);
                self.begin(&digest, data).await
            }
            None if matches!(self.current, Current::None) => {
                let cause = "the first message of an upload needs a digest";
                return Err(Failure::invalid(cause).into());
            }
            None => self.extend(data).await,
        };
        if let Err(failure) = step {
            let is_final = matches!(failure, Failure::FileTooLarge(..));
            let status = self.receipt.refuse(self.receipt.last(), failure);
            if is_final && unsent > MAX_DISCARDED_BYTES {
                // The files before it are stored, so only those after it need to be sent again.
                self.dispatch(0).await?;
                return Err(status);
            }
        }
        let is_full = self.batch_bytes >= BATCH_BYTES || self.batch.len() >= BATCH_FILES;
        if is_full || matches!(self.current, Current::Arriving { .. }) {
            self.dispatch(workers::cores()).await?;
        }
        if let Current::Arriving { spool, .. } = &mut self.current {
            spool.turn(self.ingest).await;
        }
        Ok(())
    }

    async fn begin(&mut self, digest: &v1::Digest, data: Bytes) -> Result<(), Failure> {
        let digest = Digest::parse(digest).map_err(|cause| Failure::malformed(THE_FILE, cause))?;
        let (size, limit) = (digest.size(), self.limits.max_file);
        if size > limit {
            let cause = format!(": its {size} bytes are over the limit of {limit} (--max-file)");
            let cause = text![Text::input(THE_FILE), cause];
            return Err(Failure::FileTooLarge(THE_FILE, cause));
        }
        if data.len() as u64 == size {
            self.queue(Blob::new(digest, data));
            return Ok(());
        }
        self.current = Current::Arriving {
            digest,
            left: size,
            spool: Spool::new(self.ingest, size)?,
        };
        self.extend(data).await
    }

    async fn extend(&mut self, data: Bytes) -> Result<(), Failure> {
        let too_long = || wrong_size("longer");
        let Current::Arriving {
            digest,
            left,
            spool,
        } = std::mem::replace(&mut self.current, Current::Closed)
        else {
            return data.is_empty().then_some(()).ok_or_else(too_long);
        };
        let left = left.checked_sub(data.len() as u64).ok_or_else(too_long)?;
        let spool = spool.append(self.ingest, data).await?;
        match left {
            0 => self.queue(spool.finish(digest)?),
            _ => {
                self.current = Current::Arriving {
                    digest,
                    left,
                    spool,
                }
            }
        }
        Ok(())
    }

    fn close_current(&mut self) {
        if let Current::Arriving { .. } = std::mem::replace(&mut self.current, Current::Closed) {
            (self.receipt).refuse(self.receipt.last(), wrong_size("shorter"));
        }
    }

    fn queue(&mut self, blob: Blob) {
        self.batch_bytes += blob.size();
        self.batch.push((self.receipt.last(), blob));
    }

    /// Starts reading the batch, and waits until no more than `left` batches are being read.
    async fn dispatch(&mut self, left: usize) -> Result<(), Failure> {
        if !self.batch.is_empty() {
            self.batch_bytes = 0;
            let batch = std::mem::take(&mut self.batch);
            (self.running).push_back(tokio::spawn(process(self.ingest.clone(), batch)));
        }
        while self.running.len() > left
            && let Some(processed) = self.running.next().await
        {
            let Processed { failures, shared } = processed??;
            for (position, failure) in failures {
                self.receipt.refuse(position, failure);
            }
            if let Some(shared) = shared {
                self.receipt.note_shared(shared);
            }
        }
        Ok(())
    }
}

async fn process(ingest: Arc<Ingest>, batch: Vec<(usize, Blob)>) -> Result<Processed, Failure> {
    let (positions, blobs): (Vec<_>, _) = batch.into_iter().unzip();
    let ingested = ingest.ingest(blobs).await?;
    let has_accepted = ingested.outcomes.iter().any(Result::is_ok);
    let outcomes = positions.into_iter().zip(ingested.outcomes);
    let failures = outcomes.filter_map(|(at, outcome)| Some((at, outcome.err()?.at(THE_FILE))));
    Ok(Processed {
        failures: failures.collect(),
        shared: has_accepted.then_some(ingested.shared),
    })
}

fn wrong_size(how: &str) -> Failure {
    let cause = format!("it is {how} than its digest says");
    Rejection::new(FaultKind::Damaged, cause).at(THE_FILE)
}
