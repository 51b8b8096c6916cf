//! UploadModules.
//!
//! Files are read in batches while more arrive. A batch leaves as soon as the stream has nothing
//! ready, so a stalled upload holds no memory for files that are complete.

use std::pin::pin;
use std::sync::Arc;

use axum::body::Body;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use prost::Message;
use subtarget_proto::v1::{ItemStatus, UploadModulesRequest, UploadModulesResponse, UploadedFile};
use subtarget_proto::{Fault, FaultKind};
use subtarget_rules::{Text, text};
use tokio::task::JoinHandle;

use super::inbound::{CallKind, Inbound};
use super::service::{Received, Service};
use crate::admission::{Reservation, Reserved};
use crate::failure::Failure;
use crate::files::{Blob, Digest, Ingest, Rejection, Spool};
use crate::workers;

const BATCH_BYTES: usize = 2 << 20;
const BATCH_FILES: usize = 256;

/// A failure speaks of its file as if that were the only input of a request.
const THE_FILE: usize = 0;

pub(super) async fn receive(
    service: &Arc<Service>,
    body: Body,
) -> Result<UploadModulesResponse, Failure> {
    let _slot = service.admission.upload()?;
    let mut messages = pin!(Inbound::new(service, CallKind::Upload, body).into_stream());
    let mut upload = Upload::new(service, &service.engine().await.ingest);
    loop {
        let message = match messages.next().now_or_never() {
            Some(message) => message,
            None => {
                upload.dispatch().await?;
                messages.next().await
            }
        };
        match message {
            Some(message) => upload.accept(message?).await?,
            None => return upload.finish().await,
        }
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
    /// It is complete or has failed, and takes no more bytes.
    Closed,
}

struct Processed {
    failures: Vec<(usize, Failure)>,
    /// `None` where there was nothing to share.
    shared: Option<bool>,
}

struct Upload<'a> {
    service: &'a Service,
    ingest: &'a Arc<Ingest>,
    files: Vec<UploadedFile>,
    response_bytes: usize,
    shared: Option<bool>,
    current: Current,
    batch: Vec<(usize, Blob)>,
    batch_bytes: usize,
    running: FuturesOrdered<JoinHandle<Result<Processed, Failure>>>,
    max_running: usize,
}

impl<'a> Upload<'a> {
    fn new(service: &'a Service, ingest: &'a Arc<Ingest>) -> Self {
        Self {
            service,
            ingest,
            files: Vec::new(),
            response_bytes: 0,
            shared: None,
            current: Current::None,
            batch: Vec::new(),
            batch_bytes: 0,
            running: FuturesOrdered::new(),
            max_running: workers::cores() + 1,
        }
    }

    async fn accept(&mut self, message: Received) -> Result<(), Failure> {
        let UploadModulesRequest { digest, name, data } =
            UploadModulesRequest::decode(message.bytes)?;
        let step = match digest {
            Some(digest) => {
                self.close_current();
                let parsed =
                    Digest::parse(&digest).map_err(|cause| Failure::malformed(THE_FILE, cause));
                self.list(UploadedFile {
                    name,
                    digest: Some(digest),
                    status: Some(ItemStatus::default()),
                })?;
                match parsed {
                    Ok(digest) => self.begin(digest, data, message.memory).await,
                    Err(failure) => Err(failure),
                }
            }
            None if matches!(self.current, Current::None) => {
                return Err(Failure::invalid(
                    "the first message of an upload needs a digest",
                ));
            }
            None => self.extend(data).await,
        };
        if let Err(failure) = step {
            self.fail(self.position(), failure);
        }
        if self.batch_bytes >= BATCH_BYTES || self.batch.len() >= BATCH_FILES {
            self.dispatch().await?;
        }
        Ok(())
    }

    fn list(&mut self, file: UploadedFile) -> Result<(), Failure> {
        let limits = &self.service.limits;
        Failure::check_lengths("a file name", [&file.name])?;
        self.response_bytes += file.encoded_len();
        if self.files.len() == limits.max_entries {
            return Err(Failure::too_many("files", limits.max_entries));
        }
        if self.response_bytes as u64 > limits.max_message {
            return Err(Failure::message_too_large("response", limits));
        }
        self.files.push(file);
        Ok(())
    }

    async fn begin(
        &mut self,
        digest: Digest,
        data: bytes::Bytes,
        memory: Option<Reservation>,
    ) -> Result<(), Failure> {
        let (size, limit) = (digest.size(), self.service.limits.max_file);
        if size > limit {
            let cause = text![
                Text::input(THE_FILE),
                ": its ",
                size,
                " bytes are over the limit of ",
                limit,
                " (--max-file)"
            ];
            return Err(Failure::FileTooLarge(THE_FILE, cause));
        }
        if data.len() as u64 == size {
            let data = memory.map_or(data.clone(), |memory| Reserved::bytes(data, memory));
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

    async fn extend(&mut self, data: bytes::Bytes) -> Result<(), Failure> {
        let too_long = || wrong_size("longer");
        let Current::Arriving {
            digest,
            left,
            spool,
        } = std::mem::replace(&mut self.current, Current::Closed)
        else {
            return if data.is_empty() {
                Ok(())
            } else {
                Err(too_long())
            };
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
            self.fail(self.position(), wrong_size("shorter"));
        }
    }

    /// A file keeps the first of its failures.
    fn fail(&mut self, position: usize, failure: Failure) {
        let file = &mut self.files[position];
        if file.status.as_ref().is_none_or(|status| status.code == 0) {
            let name = match &*file.name {
                "" => format!("#{position}"),
                name => name.to_owned(),
            };
            let status = ItemStatus::from(Fault::relocate(failure.naming(&[name]), position));
            self.response_bytes += status.encoded_len();
            file.status = Some(status);
        }
    }

    fn position(&self) -> usize {
        self.files.len() - 1
    }

    fn queue(&mut self, blob: Blob) {
        self.batch_bytes += blob.size();
        self.batch.push((self.position(), blob));
    }

    async fn dispatch(&mut self) -> Result<(), Failure> {
        if !self.batch.is_empty() {
            self.batch_bytes = 0;
            let batch = std::mem::take(&mut self.batch);
            (self.running).push_back(tokio::spawn(process(self.ingest.clone(), batch)));
        }
        self.collect(self.max_running - 1).await
    }

    /// Waits until no more than `left` batches are running.
    async fn collect(&mut self, left: usize) -> Result<(), Failure> {
        while self.running.len() > left
            && let Some(processed) = self.running.next().await
        {
            let processed = processed??;
            for (position, failure) in processed.failures {
                self.fail(position, failure);
            }
            if let Some(shared) = processed.shared {
                self.shared = Some(shared && self.shared.unwrap_or(true));
            }
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<UploadModulesResponse, Failure> {
        self.close_current();
        self.dispatch().await?;
        self.collect(0).await?;
        Ok(UploadModulesResponse {
            files: self.files,
            shared: self.shared.unwrap_or(false),
        })
    }
}

async fn process(ingest: Arc<Ingest>, batch: Vec<(usize, Blob)>) -> Result<Processed, Failure> {
    let (positions, blobs): (Vec<_>, _) = batch.into_iter().unzip();
    let ingested = ingest.ingest(blobs).await?;
    let readings = positions.into_iter().zip(ingested.readings);
    let failures = readings.filter_map(|(at, reading)| Some((at, reading.err()?.at(THE_FILE))));
    Ok(Processed {
        failures: failures.collect(),
        shared: ingested.shared,
    })
}

fn wrong_size(how: &str) -> Failure {
    let cause = format!("it is {how} than its digest says");
    Rejection::new(FaultKind::Damaged, cause).at(THE_FILE)
}
