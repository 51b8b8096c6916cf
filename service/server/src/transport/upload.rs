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
use subtarget_cache::Entry;
use subtarget_proto::v1::{ItemStatus, UploadModulesRequest, UploadModulesResponse, UploadedFile};
use subtarget_rules::{Text, text};
use tokio::task::JoinHandle;

use super::admission::Reservation;
use super::inbound::{CallKind, Inbound, Received};
use super::service::Service;
use super::spool::{Contents, Spool};
use crate::catalog::Catalog;
use crate::digest::Digest;
use crate::failure::Failure;
use crate::{names, workers};

const BATCH_BYTES: usize = 2 << 20;
const BATCH_FILES: usize = 256;

/// Failures speak of a file as the only input of a request.
const THE_FILE: usize = 0;

pub(super) async fn receive(
    service: &Arc<Service>,
    body: Body,
) -> Result<UploadModulesResponse, Failure> {
    let _slot = service.admission.upload()?;
    let mut messages = pin!(Inbound::new(service, CallKind::Upload, body).into_stream());
    let mut upload = Upload::new(service);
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

/// A complete file that is yet to be checked and read.
struct Arrived {
    position: usize,
    digest: Digest,
    contents: Contents,
}

struct Processed {
    failures: Vec<(usize, Failure)>,
    /// `None` where there was nothing to share.
    shared: Option<bool>,
}

struct Upload<'a> {
    service: &'a Arc<Service>,
    files: Vec<UploadedFile>,
    response_bytes: usize,
    shared: Option<bool>,
    current: Current,
    batch: Vec<Arrived>,
    batch_bytes: usize,
    running: FuturesOrdered<JoinHandle<Result<Processed, Failure>>>,
    max_running: usize,
}

impl<'a> Upload<'a> {
    fn new(service: &'a Arc<Service>) -> Self {
        Self {
            service,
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
                    Digest::parse(&digest).map_err(|cause| Failure::in_file(THE_FILE, cause));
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
            self.fail(self.files.len() - 1, failure);
        }
        if self.batch_bytes >= BATCH_BYTES || self.batch.len() >= BATCH_FILES {
            self.dispatch().await?;
        }
        Ok(())
    }

    fn list(&mut self, file: UploadedFile) -> Result<(), Failure> {
        let limits = &self.service.limits;
        names::check_length("a file name", &file.name)?;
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
            return Err(Failure::OverLimit(cause));
        }
        if data.len() as u64 == size {
            self.queue(
                digest,
                Contents::Memory {
                    bytes: data,
                    _memory: memory,
                },
            );
            return Ok(());
        }
        self.current = Current::Arriving {
            digest,
            left: size,
            spool: Spool::new(self.service, size)?,
        };
        self.extend(data).await
    }

    async fn extend(&mut self, data: bytes::Bytes) -> Result<(), Failure> {
        let too_long = || Failure::in_file(THE_FILE, "it is longer than its digest says");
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
        let spool = spool.append(self.service, data).await?;
        match left {
            0 => self.queue(digest, spool.finish()?),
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
            self.fail(
                self.files.len() - 1,
                Failure::in_file(THE_FILE, "it is shorter than its digest says"),
            );
        }
    }

    /// A file keeps the first of its failures.
    fn fail(&mut self, position: usize, failure: Failure) {
        let file = &mut self.files[position];
        if file.status.as_ref().is_none_or(|status| status.code == 0) {
            let name = if file.name.is_empty() {
                format!("#{position}")
            } else {
                file.name.clone()
            };
            let status = ItemStatus::from(failure.naming(&[name]));
            self.response_bytes += status.encoded_len();
            file.status = Some(status);
        }
    }

    fn queue(&mut self, digest: Digest, contents: Contents) {
        self.batch_bytes += contents.len();
        self.batch.push(Arrived {
            position: self.files.len() - 1,
            digest,
            contents,
        });
    }

    async fn dispatch(&mut self) -> Result<(), Failure> {
        if !self.batch.is_empty() {
            let (batch, bytes) = (
                std::mem::take(&mut self.batch),
                std::mem::take(&mut self.batch_bytes),
            );
            self.running
                .push_back(tokio::spawn(process(self.service.clone(), batch, bytes)));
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

async fn process(
    service: Arc<Service>,
    batch: Vec<Arrived>,
    bytes: usize,
) -> Result<Processed, Failure> {
    let engine = service.engine().await;
    let catalog = engine.catalog.clone();
    let job = move || {
        let (mut entries, mut failures) = (Vec::new(), Vec::new());
        for file in batch {
            match read(&catalog, &file) {
                Ok(read) => entries.extend(read),
                Err(failure) => failures.push((file.position, failure)),
            }
        }
        (entries, failures)
    };
    let (entries, failures) = engine.workers.run(bytes, job).await?;
    let shared = if entries.is_empty() {
        None
    } else {
        Some(engine.catalog.store(entries).await)
    };
    Ok(Processed { failures, shared })
}

fn read(catalog: &Catalog, file: &Arrived) -> Result<impl Iterator<Item = Entry> + use<>, Failure> {
    let hashes = file.contents.hashes();
    if !hashes.matches(&file.digest) {
        return Err(Failure::in_file(
            THE_FILE,
            "its bytes do not match its digest",
        ));
    }
    let records = catalog.read(&file.contents, &hashes);
    Ok(records
        .map_err(|error| Failure::unreadable(THE_FILE, &error))?
        .entries(&hashes))
}
