//! Single attempts at calls, on one endpoint.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::Error;
use crate::codec::PreEncoded;
use crate::v1::subtarget_service_client::SubtargetServiceClient;

/// The server limits its responses; this only has to be no lower than any setting there.
const MAX_RESPONSE_BYTES: usize = u32::MAX as usize;

#[derive(Clone)]
pub(crate) struct Bearer(Option<MetadataValue<Ascii>>);

impl Bearer {
    pub(crate) fn new(token: Option<&str>) -> Result<Self, Error> {
        let Some(token) = token else {
            return Ok(Self(None));
        };
        let header = format!("Bearer {token}").parse();
        let mut header: MetadataValue<Ascii> = header.map_err(|_| {
            Error::Config("the token has a character that is not printable ASCII".into())
        })?;
        header.set_sensitive(true);
        Ok(Self(Some(header)))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request
                .metadata_mut()
                .insert("authorization", header.clone());
        }
        Ok(request)
    }
}

type Transport = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub(crate) struct Connection {
    transport: Transport,
    timeout: Duration,
}

impl Connection {
    pub(crate) fn new(channel: Channel, bearer: Bearer, timeout: Duration) -> Self {
        Self {
            transport: InterceptedService::new(channel, bearer),
            timeout,
        }
    }

    pub(crate) async fn unary<R>(&self, path: &'static str, request: Bytes) -> Result<R, Status>
    where
        R: Message + Default + 'static,
    {
        let mut grpc =
            Grpc::new(self.transport.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES);
        let call = async {
            grpc.ready()
                .await
                .map_err(|error| Status::from_error(error.into()))?;
            grpc.unary(
                Request::new(request),
                PathAndQuery::from_static(path),
                PreEncoded::default(),
            )
            .await
        };
        Ok(self.in_time(Duration::ZERO, call).await?.into_inner())
    }

    /// The generated stub, for the streaming RPCs.
    pub(crate) fn stub(&self) -> SubtargetServiceClient<Transport> {
        SubtargetServiceClient::new(self.transport.clone())
            .max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    /// Gives `call` the client's timeout, and `extra` on top.
    pub(crate) async fn in_time<T>(
        &self,
        extra: Duration,
        call: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let timeout = self.timeout.saturating_add(extra);
        let finished = tokio::time::timeout(timeout, call).await;
        finished.unwrap_or_else(|_| {
            Err(Status::deadline_exceeded(format!(
                "no answer within {timeout:?}"
            )))
        })
    }
}
