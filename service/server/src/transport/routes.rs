//! Which path leads to which handler.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use tonic::Status;
use tonic::service::Routes;
use tonic_health::pb::health_server::{Health, HealthServer};

use super::access::Caller;
use super::inbound::{CallKind, Inbound};
use super::service::{Outgoing, Service};
use super::{admin, layers, outbound, resolve, upload};
use crate::engine::{METHODS, Method, Reply};

pub(super) const SERVICE_NAME: &str = "subtarget.v1.SubtargetService";

/// Health and reflection are outside admission, and a request of theirs holds only a name.
const MAX_NAME_REQUEST: usize = 1024;

pub(super) fn grpc(service: &Arc<Service>, health: HealthServer<impl Health>) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(subtarget_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // These let grpcurl decode error details.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let mut router = Routes::new(health.max_decoding_message_size(MAX_NAME_REQUEST))
        .add_service(
            reflection()
                .build_v1()
                .expect("the descriptors are valid")
                .max_decoding_message_size(MAX_NAME_REQUEST),
        )
        .add_service(
            reflection()
                .build_v1alpha()
                .expect("the descriptors are valid")
                .max_decoding_message_size(MAX_NAME_REQUEST),
        )
        .into_axum_router();
    let mut paths = vec!["/grpc.health.v1.Health/Check"];
    for (path, handler) in handlers(service) {
        router = router.route(path, handler);
        paths.push(path);
    }
    layers::wrap(router.with_state(()), service, &paths).into()
}

fn handlers(service: &Arc<Service>) -> Vec<(&'static str, MethodRouter)> {
    fn handler<F: Future<Output = Response> + Send + 'static>(
        service: &Arc<Service>,
        handle: impl Fn(Arc<Service>, Request) -> F + Clone + Send + Sync + 'static,
    ) -> MethodRouter {
        let service = service.clone();
        post(move |request: Request| handle(service, request))
    }
    let unary = METHODS.iter().map(|method| {
        (
            method.path,
            handler(service, move |service, request| {
                unary(service, method, request.into_body())
            }),
        )
    });
    let others = [
        (
            "/subtarget.v1.SubtargetService/UploadModules",
            handler(service, upload_modules),
        ),
        (
            "/subtarget.v1.SubtargetService/Resolve",
            handler(service, resolve),
        ),
        (
            "/subtarget.v1.AdminService/GetStats",
            handler(service, get_stats),
        ),
        ("/subtarget.v1.AdminService/Purge", handler(service, purge)),
    ];
    unary.chain(others).collect()
}

async fn unary(service: Arc<Service>, method: &'static Method, body: Body) -> Response {
    let call = async {
        let request = Inbound::new(&service, CallKind::Unary, body).only().await?;
        // A slot is taken only now, so that callers who never finish sending cannot hold them all.
        let _slot = request
            .memory
            .is_none()
            .then(|| service.admission.call())
            .transpose()?;
        service.call(method, request).await
    };
    outbound::single(&service, service.within_deadline(call).await)
}

async fn upload_modules(service: Arc<Service>, request: Request) -> Response {
    let call = async {
        service
            .admit(Reply::of(
                &upload::receive(&service, request.into_body()).await?,
            ))
            .await
    };
    outbound::single(&service, call.await.map_err(Status::from))
}

async fn resolve(service: Arc<Service>, request: Request) -> Response {
    resolve::open(
        service,
        Caller::from_headers(request.headers()),
        request.into_body(),
    )
}

async fn get_stats(service: Arc<Service>, request: Request) -> Response {
    let call = async {
        Inbound::new(&service, CallKind::Unary, request.into_body())
            .only()
            .await?;
        Ok(Outgoing {
            reply: admin::stats(&service).await,
            memory: None,
        })
    };
    outbound::single(&service, service.within_deadline(call).await)
}

async fn purge(service: Arc<Service>, request: Request) -> Response {
    let call = async {
        let request = Inbound::new(&service, CallKind::Unary, request.into_body())
            .only()
            .await?;
        Ok(Outgoing {
            reply: admin::purge(&service, request.bytes).await?,
            memory: None,
        })
    };
    outbound::single(&service, service.within_deadline(call).await)
}

pub(super) fn metrics(service: Arc<Service>) -> Routes {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let page = async move || {
        let cache = service.engine.get().map(|engine| &engine.cache);
        (
            [(header::CONTENT_TYPE, OPEN_METRICS)],
            service.metrics.render(cache),
        )
    };
    Router::new().route("/metrics", get(page)).into()
}
