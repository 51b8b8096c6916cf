//! Single attempts at calls, on one endpoint.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::Fuse;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use prost::Message;
use subtarget_proto::{LABEL_HEADER, MAX_LABEL_BYTES};
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_health::pb::HealthCheckResponse;

use crate::codec::PreEncoded;
use crate::error::root_cause;
use crate::setback::{self, Setback};
use crate::socket::{Connector, SignsOfLife};
use crate::v1::subtarget_service_client::SubtargetServiceClient;
use crate::{Error, tls_advice};

/// The server limits its responses; this only has to be no lower than any setting there.
const MAX_RESPONSE_BYTES: usize = u32::MAX as usize;
/// `grpc-timeout` cannot say much more.
const LONGEST_DEADLINE: Duration = Duration::from_secs(365 * 24 * 60 * 60);
pub(crate) const HEALTH_CHECK: &str = "/grpc.health.v1.Health/Check";

/// Silence is counted in this many steps, so that a pause of this process costs only one.
const STEPS_OF_SILENCE: u32 = 9;
/// A server that has been quiet for this many steps is asked for its health.
const STEPS_BEFORE_PROBE: u32 = 3;

/// What every call carries.
#[derive(Clone)]
pub(crate) struct Headers(Vec<(&'static str, MetadataValue<Ascii>)>);

impl Headers {
    pub(crate) fn new(token: Option<&str>, label: &str) -> Result<Self, Error> {
        let mut headers = Vec::new();
        if let Some(token) = token {
            let header = format!("Bearer {token}").parse();
            let mut header: MetadataValue<Ascii> = header.map_err(|_| {
                Error::Config("the token has a character that is not printable ASCII".into())
            })?;
            header.set_sensitive(true);
            headers.push(("authorization", header));
        }
        if !label.is_empty() {
            let label = &label[..label.floor_char_boundary(MAX_LABEL_BYTES)];
            let encoded = utf8_percent_encode(label, NON_ALPHANUMERIC).to_string();
            headers.push((LABEL_HEADER, encoded.parse().expect("the label is encoded")));
        }
        Ok(Self(headers))
    }
}

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (name, value) in &self.0 {
            request.metadata_mut().insert(*name, value.clone());
        }
        Ok(request)
    }
}

type Transport = InterceptedService<Channel, Headers>;

pub(crate) struct Connection {
    endpoint: Endpoint,
    /// It is replaced when its server falls silent, since it may never notice that itself.
    channel: Mutex<Channel>,
    headers: Headers,
    timeout: Duration,
    signs: SignsOfLife,
    /// It is held by the one call that is asking for the server's health.
    probing: tokio::sync::Mutex<()>,
    has_answered: AtomicBool,
}

impl Connection {
    pub(crate) fn new(endpoint: Endpoint, headers: Headers, timeout: Duration) -> Self {
        let signs = SignsOfLife::default();
        let channel = endpoint.connect_with_connector_lazy(Connector(signs.clone()));
        Self {
            endpoint,
            channel: Mutex::new(channel),
            headers,
            timeout,
            signs,
            probing: tokio::sync::Mutex::default(),
            has_answered: AtomicBool::default(),
        }
    }

    fn transport(&self) -> Transport {
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        InterceptedService::new(channel.clone(), self.headers.clone())
    }

    /// Runs `attempt`, unless the server gives no sign of life for `patience`. A server that is
    /// only slow gives one, because it answers health checks at once.
    pub(crate) async fn while_alive<T>(
        &self,
        patience: Duration,
        attempt: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let step = (patience.min(self.timeout) / STEPS_OF_SILENCE).max(Duration::from_millis(1));
        let (mut attempt, mut probe) = (pin!(attempt), Fuse::terminated());
        let (mut signs, mut quiet_steps) = (self.signs.count(), 0);
        let mut next_step = pin!(tokio::time::sleep(step));
        while step * quiet_steps + step / 2 < patience {
            tokio::select! {
                biased;
                outcome = &mut attempt => match outcome {
                    Err(Error::Refused(status))
                        if status.code() == Code::DeadlineExceeded
                            && quiet_steps > 2 * STEPS_BEFORE_PROBE
                            && signs == self.signs.count() => break,
                    outcome => {
                        if outcome.is_ok() {
                            self.has_answered.store(true, Relaxed);
                        }
                        return outcome;
                    }
                },
                () = &mut probe => {}
                () = &mut next_step => {
                    next_step.set(tokio::time::sleep(step));
                    let before = std::mem::replace(&mut signs, self.signs.count());
                    quiet_steps = if signs == before { quiet_steps + 1 } else { 0 };
                    if quiet_steps == STEPS_BEFORE_PROBE {
                        probe = self.probe().boxed().fuse();
                    }
                }
            }
        }
        let fresh = (self.endpoint).connect_with_connector_lazy(Connector(self.signs.clone()));
        *self.channel.lock().unwrap_or_else(PoisonError::into_inner) = fresh;
        Err(setback::silence(step * quiet_steps).into())
    }

    /// Whatever comes back is a sign of life.
    async fn probe(&self) {
        if let Ok(_probing) = self.probing.try_lock() {
            let _: Result<HealthCheckResponse, _> = self.unary(HEALTH_CHECK, Bytes::new()).await;
        }
    }

    /// The cause of a failed attempt, with what to change where that can be told.
    pub(crate) fn describe(&self, status: &Status) -> String {
        if let Some(error) = tls_advice::tls_error(status) {
            return tls_advice::explain(error);
        }
        let Some(cause) = root_cause(status) else {
            return status.message().to_owned();
        };
        let is_unproven = !self.has_answered.load(Relaxed);
        let is_tls = self.endpoint.uri().scheme_str() == Some("https");
        match tls_advice::about_hang_up(status, is_tls) {
            Some(advice) if is_unproven && Setback::of(status) == Some(Setback::Broken) => {
                format!("{cause}; {advice}")
            }
            _ => cause,
        }
    }

    /// A request that tells the server when [`Connection::in_time`] stops waiting.
    pub(crate) fn request<T>(&self, extra: Duration, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.set_timeout(self.timeout.saturating_add(extra).min(LONGEST_DEADLINE));
        request
    }

    pub(crate) async fn unary<R>(&self, path: &'static str, request: Bytes) -> Result<R, Status>
    where
        R: Message + Default + 'static,
    {
        let mut grpc = Grpc::new(self.transport()).max_decoding_message_size(MAX_RESPONSE_BYTES);
        let call = async {
            grpc.ready()
                .await
                .map_err(|error| Status::from_error(error.into()))?;
            grpc.unary(
                self.request(Duration::ZERO, request),
                PathAndQuery::from_static(path),
                PreEncoded::default(),
            )
            .await
        };
        Ok(self.in_time(Duration::ZERO, call).await?.into_inner())
    }

    /// The generated stub, for the streaming RPCs.
    pub(crate) fn stub(&self) -> SubtargetServiceClient<Transport> {
        SubtargetServiceClient::new(self.transport()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    /// Gives `call` the client's timeout, and `extra` on top.
    pub(crate) async fn in_time<T>(
        &self,
        extra: Duration,
        call: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let timeout = self.timeout.saturating_add(extra);
        // The timer goes first, because tonic reports the same deadline as a cancellation.
        tokio::select! {
            biased;
            () = tokio::time::sleep(timeout) => {
                Err(Status::deadline_exceeded(format!("no answer within {timeout:?}")))
            }
            outcome = call => outcome,
        }
    }
}
