//! Which path leads to which handler.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::http::{Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tonic::Status;

use super::call::Call;
use super::inbound::{CallKind, Inbound};
use super::service::Service;
use super::verdict_log::Label;
use super::{admin, health, outbound, reflection, resolve, upload};
use crate::engine::{METHODS, Method};
use crate::failure::Failure;
use crate::metrics::CallMeter;

#[derive(Clone, Copy)]
enum Handler {
    Unary(&'static Method),
    Upload,
    Resolve,
    GetStats,
    Purge,
    CheckHealth,
    WatchHealth,
    Reflect,
    Unknown,
}

/// Every handler with its path. The name of the meter of unknown paths stands in for theirs.
fn table() -> impl Iterator<Item = (&'static str, Handler)> {
    use Handler::*;
    let unary = METHODS.iter().map(|method| (method.path, Unary(method)));
    unary.chain([
        ("/subtarget.v1.SubtargetService/UploadModules", Upload),
        ("/subtarget.v1.SubtargetService/Resolve", Resolve),
        ("/subtarget.v1.AdminService/GetStats", GetStats),
        ("/subtarget.v1.AdminService/Purge", Purge),
        ("/grpc.health.v1.Health/Check", CheckHealth),
        ("/grpc.health.v1.Health/Watch", WatchHealth),
        (reflection::PATH, Reflect),
        (reflection::ALPHA_PATH, Reflect),
        (OTHER, Unknown),
    ])
}

const OTHER: &str = "other";

/// The paths in the order of their meters, which begins with that of [`METHODS`].
pub(super) fn paths() -> impl Iterator<Item = &'static str> {
    table().map(|(path, _)| path)
}

#[derive(Clone, Copy)]
pub(super) struct Route {
    position: usize,
    handler: Handler,
}

impl Route {
    pub(super) fn of(path: &str) -> Self {
        static ROUTES: LazyLock<HashMap<&str, Route>> = LazyLock::new(|| {
            let route = |(position, (path, handler))| (path, Route { position, handler });
            table().enumerate().map(route).collect()
        });
        *ROUTES.get(path).unwrap_or_else(|| &ROUTES[OTHER])
    }

    pub(super) fn meter(self, service: &Service) -> &CallMeter {
        &service.meters[self.position]
    }
}

pub(super) async fn answer(
    service: &Arc<Service>,
    route: Route,
    call: Call,
    label: Label,
    body: Body,
) -> Result<Response, Status> {
    let inbound = |kind| Inbound::new(service.clone(), call, kind, body);
    let deadline = service.within_call_timeout(call.deadline);
    // All but the commonest handler are boxed, to keep the future of a hit small.
    let outgoing = match route.handler {
        Handler::Unary(method) => {
            let answer = async {
                let request = inbound(CallKind::Unary).only().await?;
                if let Some(outgoing) = service.at_once(method, &request.bytes) {
                    return Ok(outgoing);
                }
                // The slot comes only now, so that callers who never finish cannot hold them all.
                let slot = request.memory.is_none().then(|| service.admission.call());
                let _slot = slot.transpose()?;
                service.call(method, request, &label).await
            };
            deadline.bound(answer).await?
        }
        Handler::Upload => {
            let receive = upload::receive(service, inbound(CallKind::Upload));
            let reply = Box::pin(call.deadline.bound(receive)).await?;
            let outgoing = Box::pin(service.park(reply)).await?;
            let deadline = service.within_call_timeout(call.deadline);
            return Ok(outbound::single(service, outgoing, deadline));
        }
        Handler::GetStats => {
            let stats = admin::stats(service, inbound(CallKind::Unary));
            Box::pin(deadline.bound(stats)).await?.into()
        }
        Handler::Purge => {
            let purge = admin::purge(service, inbound(CallKind::Unary));
            Box::pin(deadline.bound(purge)).await?.into()
        }
        Handler::CheckHealth => {
            let check = health::check(service, inbound(CallKind::Name));
            Box::pin(deadline.bound(check)).await?.into()
        }
        Handler::WatchHealth => {
            let watch = health::watch(service, call, inbound(CallKind::Name));
            return Ok(Box::pin(deadline.bound(watch)).await?);
        }
        Handler::Resolve => {
            return Ok(resolve::open(
                service,
                call,
                label,
                inbound(CallKind::Stream),
            )?);
        }
        Handler::Reflect => return Ok(reflection::open(service, call, inbound(CallKind::Stream))?),
        Handler::Unknown => return Err(Failure::Unimplemented("there is no such method").into()),
    };
    Ok(outbound::single(service, outgoing, deadline))
}

pub(super) fn metrics<B>(service: &Service, request: &Request<B>) -> Response {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    if request.uri().path() != "/metrics" {
        return StatusCode::NOT_FOUND.into_response();
    }
    let cache = service.engine.get().map(|engine| &engine.cache);
    let page = service.metrics.render(cache);
    ([(header::CONTENT_TYPE, OPEN_METRICS)], page).into_response()
}
