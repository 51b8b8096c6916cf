//! What happens around every call.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tonic::{Code, Status};

use super::call::{Call, Deadline, is_grpc};
use super::routes::{self, Route};
use super::service::Service;
use super::verdict_log::Label;
use crate::metrics::{CallMeter, code_name};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");

/// Answers one HTTP request.
///
/// What is not gRPC gets an HTTP error, so that no probe takes a refusal for a success. Observation
/// comes next, so that refused calls are counted and logged too. Authentication comes before a byte
/// of the body is read, so that strangers cost no memory. Deadlines and admission follow in the
/// handlers, because they apply to each message of a stream.
pub(super) async fn handle(service: Arc<Service>, request: Request) -> Response {
    if !is_grpc(request.headers()) {
        return StatusCode::UNSUPPORTED_MEDIA_TYPE.into_response();
    }
    if request.method() != Method::POST {
        return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response();
    }
    let path = request.uri().path();
    let (call, id) = (Call::new(path, request.headers()), request_id(&request));
    let (route, label) = (Route::of(path), Label::from_headers(request.headers()));
    let mut observed = Observed {
        meter: route.meter(&service),
        id: &id,
        started: Some(Instant::now()),
        deadline: call.deadline,
    };
    let outcome = match service.access.check(&call.caller, call.role) {
        Ok(()) => routes::answer(&service, route, call, label, request.into_body()).await,
        Err(refusal) => Err(refusal.into()),
    };
    observed.finish(outcome.as_ref().err());
    drop(observed);
    let mut response = outcome.unwrap_or_else(Status::into_http);
    let headers = response.headers_mut();
    headers.insert(REQUEST_ID, id);
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip,identity"));
    response
}

/// Counts and logs a call, even one whose caller goes away first.
struct Observed<'a> {
    meter: &'a CallMeter,
    id: &'a HeaderValue,
    /// This is `None` once the call is recorded.
    started: Option<Instant>,
    deadline: Deadline,
}

impl Observed<'_> {
    fn finish(&mut self, status: Option<&Status>) {
        let Some(elapsed) = self.started.take().map(|started| started.elapsed()) else {
            return;
        };
        let code = match status.map_or(Code::Ok, Status::code) {
            Code::Cancelled if self.deadline.is_due() => Code::DeadlineExceeded,
            code => code,
        };
        self.meter.record(code, elapsed);
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    request_id = self.id.to_str().unwrap_or_default(),
                    rpc = self.meter.rpc,
                    code = code_name(code),
                    micros = elapsed.as_micros() as u64,
                    cause = status.map(Status::message),
                    "call"
                )
            };
        }
        match code {
            // A missing digest is how a client learns to upload.
            Code::Ok | Code::FailedPrecondition => log!(debug),
            Code::Internal => log!(warn),
            _ => log!(info),
        }
    }
}

impl Drop for Observed<'_> {
    fn drop(&mut self) {
        if self.started.is_some() {
            self.finish(Some(&crate::failure::Failure::Cancelled.into()));
        }
    }
}

/// The caller's own ID, if it is harmless in a log; otherwise a new one.
fn request_id(request: &Request) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        (1..=64).contains(&id.len()) && id.as_bytes().iter().all(plain)
    };
    request
        .headers()
        .get(REQUEST_ID)
        .filter(is_plain)
        .cloned()
        .unwrap_or_else(|| {
            HeaderValue::try_from(format!("{:016x}", fastrand::u64(..)))
                .expect("hex digits suit a header")
        })
}
