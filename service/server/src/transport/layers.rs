//! What happens around every call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use tonic::{Code, Status};

use super::access::{Caller, Role};
use super::service::Service;
use crate::metrics::{CallMeter, code_name};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// Wraps the routes, whose known paths are `paths`.
///
/// Observation is outermost, so that refused calls are counted and logged too. Authentication comes
/// before a byte of the body is read, so that strangers cost no memory. Deadlines and shedding
/// follow in the handlers, because they apply to each message of a stream.
pub(super) fn wrap(routes: Router, service: &Arc<Service>, paths: &[&'static str]) -> Router {
    let meters = paths
        .iter()
        .map(|path| (*path, service.metrics.meter(path)))
        .collect();
    let meters = Arc::new(Meters {
        by_path: meters,
        other: service.metrics.meter("other"),
    });
    routes
        .layer(from_fn_with_state(service.clone(), authenticate))
        .layer(from_fn_with_state(meters, observe))
}

struct Meters {
    by_path: HashMap<&'static str, CallMeter>,
    other: CallMeter,
}

async fn observe(State(meters): State<Arc<Meters>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let meter = meters
        .by_path
        .get(request.uri().path())
        .unwrap_or(&meters.other);
    let id = request_id(&request);
    let mut response = next.run(request).await;

    let status = response.extensions().get::<Status>();
    let (code, elapsed) = (status.map_or(Code::Ok, Status::code), started.elapsed());
    meter.record(code, elapsed);
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                request_id = id.to_str().unwrap_or_default(),
                rpc = meter.rpc,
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
        Code::Internal => log!(error),
        _ => log!(info),
    }
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

/// The caller's own, if it is harmless in a log; otherwise a new one.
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

async fn authenticate(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    let role = Role::required_for(request.uri().path());
    match service
        .access
        .check(&Caller::from_headers(request.headers()), role)
    {
        Ok(()) => next.run(request).await,
        Err(refusal) => Status::from(refusal).into_http(),
    }
}
