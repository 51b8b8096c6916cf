//! `grpc.health.v1.Health`. It needs no token, and it never waits for a turn.

use std::sync::Arc;

use axum::response::Response;
use prost::Message;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use super::call::Call;
use super::inbound::Inbound;
use super::outbound;
use super::service::{Phase, Service};
use crate::engine::Reply;
use crate::failure::Failure;

/// The empty name stands for the whole server.
const SERVICES: [&str; 4] = [
    "",
    "subtarget.v1.SubtargetService",
    "subtarget.v1.AdminService",
    "grpc.health.v1.Health",
];

async fn asks_for_a_known_service(inbound: Inbound) -> Result<bool, Failure> {
    let request = HealthCheckRequest::decode(inbound.only().await?.bytes)?;
    Ok(SERVICES.contains(&&*request.service))
}

fn response(is_known: bool, phase: Phase) -> HealthCheckResponse {
    let status = match (is_known, phase) {
        (false, _) => ServingStatus::ServiceUnknown,
        (true, Phase::Serving) => ServingStatus::Serving,
        (true, Phase::Starting | Phase::Leaving | Phase::Draining) => ServingStatus::NotServing,
    };
    HealthCheckResponse {
        status: status.into(),
    }
}

pub(super) async fn check(service: &Service, inbound: Inbound) -> Result<Reply, Failure> {
    if !asks_for_a_known_service(inbound).await? {
        return Err(Failure::NotFound("the server has no such service"));
    }
    Ok(Reply::of(&response(true, *service.phase.borrow())))
}

/// Sends the status now and whenever it changes, until the server drains.
pub(super) async fn watch(
    service: &Arc<Service>,
    call: Call,
    inbound: Inbound,
) -> Result<Response, Failure> {
    let is_known = asks_for_a_known_service(inbound).await?;
    let mut phases = service.phase.subscribe();
    Ok(outbound::stream(
        service,
        call.deadline,
        |outlet| async move {
            let mut sent = None;
            loop {
                let phase = *phases.borrow_and_update();
                let now = response(is_known, phase);
                if sent.replace(now) != Some(now) {
                    outlet.send_message(&now).await?;
                }
                if phase == Phase::Draining || phases.changed().await.is_err() {
                    return Err(Failure::draining());
                }
            }
        },
    ))
}
