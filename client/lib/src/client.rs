//! The calls that a worker makes.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use subtarget_proto::Fault;
use tonic::{Code, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::batch::Batch;
use crate::channel::{Connection, HEALTH_CHECK};
use crate::failover::Failover;
use crate::hashing::{self, Contents, LocalFile};
use crate::upload::{self, ProgressSink};
use crate::{Error, Query, Upload, v1};

/// A server may evict a file between its upload and the call; one that keeps doing so is too small.
const MAX_UPLOADS_PER_CALL: usize = 3;

/// A connection to one server, or to several replicas. Clones share it.
#[derive(Clone)]
pub struct Client {
    failover: Arc<Failover>,
    progress: Option<ProgressSink>,
    digest_index: Option<PathBuf>,
}

impl Client {
    pub(crate) fn new(
        failover: Failover,
        progress: Option<ProgressSink>,
        digest_index: Option<PathBuf>,
    ) -> Self {
        Self {
            failover: Arc::new(failover),
            progress,
            digest_index,
        }
    }

    /// Makes any unary call. A module's `content` or `text` is sent only if the server lacks it.
    pub async fn query<Q: Query>(&self, request: Q) -> Result<Q::Response, Error> {
        self.query_files(request, &[]).await
    }

    /// As [`Client::query`], where the nth module that has no source is the file `paths[n]`.
    pub async fn query_files<Q: Query>(
        &self,
        mut request: Q,
        paths: &[PathBuf],
    ) -> Result<Q::Response, Error> {
        let index = self.digest_index.clone().filter(|_| !paths.is_empty());
        let files = hashing::replace_by_digests(request.modules_mut(), paths, index).await?;
        self.query_by_digest(&request, &files).await
    }

    /// Makes many calls on one stream, at a fraction of their cost, and returns their outcomes in
    /// order. The outer error means that the stream itself failed.
    pub async fn query_many<Q: Query>(
        &self,
        mut requests: Vec<Q>,
    ) -> Result<Vec<Result<Q::Response, Error>>, Error> {
        let mut files = Vec::with_capacity(requests.len());
        for request in &mut requests {
            let modules = request.modules_mut();
            files.push(if modules.is_empty() {
                Vec::new()
            } else {
                hashing::replace_by_digests(modules, &[], None).await?
            });
        }
        let batch = Batch::new(requests);
        self.failover
            .run(|connection| batch.attempt(connection))
            .await?;
        let (requests, streamed) = batch.into_outcomes();
        let mut outcomes = Vec::with_capacity(streamed.len());
        for (at, outcome) in streamed.into_iter().enumerate() {
            outcomes.push(match outcome {
                Err(status) if status.code() == Code::FailedPrecondition => {
                    self.query_by_digest(&requests[at], &files[at]).await
                }
                outcome => outcome.map_err(Error::from),
            });
        }
        Ok(outcomes)
    }

    /// Makes files known by digest, and sends only those that the server lacks. A file that the
    /// server refuses is no error here: its entry has the status.
    pub async fn upload(&self, paths: &[PathBuf]) -> Result<Upload, Error> {
        let named = paths.iter().enumerate().map(|(at, path)| {
            (
                at,
                path.display().to_string(),
                Contents::OnDisk(path.clone()),
            )
        });
        let files = hashing::hash_all(named.collect(), self.digest_index.clone()).await?;
        self.failover
            .run(|connection| upload::send_missing(connection, &files, self.progress.as_ref()))
            .await
    }

    /// Whether the first server that answers is ready for calls. This needs no token.
    pub async fn health(&self) -> Result<bool, Error> {
        let response: HealthCheckResponse = self
            .call(HEALTH_CHECK, HealthCheckRequest::default())
            .await?;
        Ok(response.status() == ServingStatus::Serving)
    }

    /// The counters of the first server that answers. This needs an admin token.
    pub async fn stats(&self) -> Result<v1::GetStatsResponse, Error> {
        self.call(
            "/subtarget.v1.AdminService/GetStats",
            v1::GetStatsRequest::default(),
        )
        .await
    }

    /// Removes entries from the first server that answers, and from the shared cache. This needs an
    /// admin token.
    pub async fn purge(&self, request: v1::PurgeRequest) -> Result<(), Error> {
        let _: v1::PurgeResponse = self
            .call("/subtarget.v1.AdminService/Purge", request)
            .await?;
        Ok(())
    }

    async fn call<R>(&self, path: &'static str, request: impl Message) -> Result<R, Error>
    where
        R: Message + Default + 'static,
    {
        let request = &Bytes::from(request.encode_to_vec());
        self.failover
            .run(|connection| async move { Ok(connection.unary(path, request.clone()).await?) })
            .await
    }

    async fn query_by_digest<Q: Query>(
        &self,
        request: &Q,
        files: &[LocalFile],
    ) -> Result<Q::Response, Error> {
        let request = &Bytes::from(request.encode_to_vec());
        self.failover
            .run(|connection| self.supply_and_query::<Q>(connection, request, files))
            .await
    }

    /// The whole exchange stays on one server, which knows an upload even while it cannot share it.
    async fn supply_and_query<Q: Query>(
        &self,
        connection: &Connection,
        request: &Bytes,
        files: &[LocalFile],
    ) -> Result<Q::Response, Error> {
        let uploads = if files.is_empty() {
            0
        } else {
            MAX_UPLOADS_PER_CALL
        };
        for _ in 0..uploads {
            match connection.unary(Q::PATH, request.clone()).await {
                Err(status) if status.code() == Code::FailedPrecondition => {}
                outcome => return Ok(outcome?),
            }
            let upload = upload::send_missing(connection, files, self.progress.as_ref()).await?;
            // The server remembers an unsupported file, and the call decides whether that matters.
            let is_unsupported = |fault: Fault| fault.kind.is_unsupported();
            let is_fatal = |status: &Status| !Fault::of(status).is_some_and(is_unsupported);
            if let Some(refusal) = upload.refusals().find(is_fatal) {
                return Err(refusal.into());
            }
        }
        Ok(connection.unary(Q::PATH, request.clone()).await?)
    }
}
