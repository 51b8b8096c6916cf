//! The Resolve stream.
//!
//! A hit is answered on the stream's own task, and answers go out in batches. Only a call that has
//! to wait gets a task, so that it neither holds up the stream nor is held up by it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use axum::response::Response;
use bytes::BytesMut;
use futures_util::{FutureExt, Stream, StreamExt};
use prost::encoding;
use subtarget_proto::v1::ItemStatus;
use tokio::task::JoinSet;
use tonic::{Code, Status};

use super::call::Call;
use super::inbound::Inbound;
use super::outbound::{self, Outlet};
use super::service::{Outgoing, Phase, Received, Service};
use super::verdict_log::Label;
use crate::engine::wire::{self, Field};
use crate::engine::{Method, Reply};
use crate::failure::Failure;

const ID_FIELD: u32 = 1;
const STATUS_FIELD: u32 = 2;

/// With this many calls waiting, a stream is not read further.
const MAX_WAITING: usize = 64;
const BATCH_BYTES: usize = 16 << 10;

pub(super) fn open(
    service: &Arc<Service>,
    call: Call,
    label: Label,
    inbound: Inbound,
) -> Result<Response, Failure> {
    let (slot, shared) = (service.admission.stream()?, service.clone());
    Ok(outbound::stream(
        service,
        call.deadline,
        |outlet| async move {
            let _slot = slot;
            let session = Session {
                service: &shared,
                call,
                label,
                outlet: &outlet,
                waiting: JoinSet::new(),
                batch: BytesMut::new(),
            };
            session.run(inbound).await
        },
    ))
}

struct Item {
    id: u64,
    method: &'static Method,
    started: Instant,
}

type Finished = (Item, Result<Outgoing, Status>);

enum Event {
    Request(Received),
    Burst(Result<Vec<Received>, Failure>),
    Finished(Result<Finished, tokio::task::JoinError>),
    End,
}

struct Session<'a> {
    service: &'a Arc<Service>,
    call: Call,
    label: Label,
    outlet: &'a Outlet,
    waiting: JoinSet<Finished>,
    batch: BytesMut,
}

impl Session<'_> {
    async fn run(mut self, inbound: Inbound) -> Result<(), Failure> {
        let service = self.service;
        let bursts = inbound.into_bursts();
        let mut bursts = pin!(bursts.take_until(service.drained()).fuse());
        let mut burst = Vec::new().into_iter();
        // After a failure to read, the calls already begun are still answered.
        let mut reading = Ok(());
        let outcome = loop {
            let request = self.has_room().then(|| burst.next()).flatten();
            let request = request.map(Event::Request);
            let event = match request.or_else(|| self.next_event(&mut bursts).now_or_never()) {
                Some(event) => event,
                None => {
                    self.flush().await?;
                    self.next_event(&mut bursts).await
                }
            };
            let finished = match event {
                Event::Request(request) => self.start(request),
                Event::Burst(Ok(requests)) => {
                    burst = requests.into_iter();
                    continue;
                }
                Event::Burst(Err(failure)) => {
                    reading = Err(failure);
                    continue;
                }
                Event::Finished(finished) => finished.map(Some).map_err(Failure::from),
                Event::End if *service.phase.borrow() == Phase::Draining => {
                    break Err(Failure::draining());
                }
                Event::End => break reading,
            };
            match finished {
                Ok(Some((item, outcome))) => self.finish(&item, outcome).await?,
                Ok(None) if self.batch.len() >= BATCH_BYTES => self.flush().await?,
                Ok(None) => {}
                Err(failure) => break Err(failure),
            }
        };
        self.flush().await.and(outcome)
    }

    fn has_room(&self) -> bool {
        self.waiting.len() < MAX_WAITING
    }

    async fn next_event(
        &mut self,
        bursts: &mut (impl Stream<Item = Result<Vec<Received>, Failure>> + Unpin),
    ) -> Event {
        let has_room = self.has_room();
        tokio::select! {
            biased;
            Some(finished) = self.waiting.join_next() => Event::Finished(finished),
            Some(burst) = bursts.next(), if has_room => Event::Burst(burst),
            else => Event::End,
        }
    }

    /// Starts a call, and returns its outcome if that took no waiting.
    fn start(&mut self, message: Received) -> Result<Option<Finished>, Failure> {
        let (mut id, mut chosen) = (0, None);
        wire::visit_fields(&message.bytes, |number, field| {
            match field {
                Field::Number(value) if number == ID_FIELD => id = value,
                Field::Bytes(request) => {
                    chosen = Method::numbered(number)
                        .map(|method| (method, request))
                        .or(chosen)
                }
                _ => {}
            }
            Ok::<_, Failure>(())
        })?;
        let Some((method, request)) = chosen else {
            let cause = "the message holds no request that this server knows";
            self.write_status(id, Failure::invalid(cause).into());
            return Ok(None);
        };
        let item = Item {
            id,
            method,
            started: Instant::now(),
        };
        if let Some(outgoing) = self.service.at_once(method, request) {
            return Ok(Some((item, Ok(outgoing))));
        }
        let request = Received {
            bytes: message.bytes.slice_ref(request),
            memory: message.memory,
        };
        let (service, label) = (self.service.clone(), self.label.clone());
        let mut call = Box::pin(async move { service.call(method, request, &label).await });
        if let Some(outcome) = call.as_mut().now_or_never() {
            return Ok(Some((item, outcome)));
        }
        let slot = match self.service.admission.call() {
            Ok(slot) => slot,
            Err(busy) => return Ok(Some((item, Err(busy.into())))),
        };
        let deadline = self.service.within_call_timeout(self.call.deadline);
        self.waiting.spawn(async move {
            let _slot = slot;
            (item, deadline.bound(call).await)
        });
        Ok(None)
    }

    async fn finish(
        &mut self,
        item: &Item,
        outcome: Result<Outgoing, Status>,
    ) -> Result<(), Failure> {
        let code = outcome.as_ref().map_or_else(Status::code, |_| Code::Ok);
        self.service
            .meter(item.method)
            .record(code, item.started.elapsed());
        let number = item.method.number;
        match outcome {
            Ok(Outgoing::Small(reply)) => self.write(item.id, 0, |out| {
                Reply::write_field_header(number, reply.len(), out);
                reply.write(out);
            }),
            Ok(Outgoing::Large(parked)) => {
                let header = |out: &mut _| Reply::write_field_header(number, parked.length, out);
                self.write(item.id, parked.length, header);
                self.flush().await?;
                let deadline = self.service.within_call_timeout(self.call.deadline);
                deadline.bound(self.outlet.send_parked(*parked)).await?;
            }
            Err(status) => self.write_status(item.id, status),
        }
        if self.batch.len() >= BATCH_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    /// Adds a response to the batch, but for `rest` bytes that are to follow the batch.
    fn write(&mut self, id: u64, rest: usize, write: impl FnOnce(&mut BytesMut)) {
        outbound::frame(self.service, &mut self.batch, rest, |out| {
            encoding::uint64::encode(ID_FIELD, &id, out);
            write(out);
        });
    }

    fn write_status(&mut self, id: u64, status: Status) {
        let status = ItemStatus::from(status);
        self.write(id, 0, |out| {
            encoding::message::encode(STATUS_FIELD, &status, out)
        });
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let next = BytesMut::with_capacity(self.batch.len().min(2 * BATCH_BYTES));
        let batch = std::mem::replace(&mut self.batch, next);
        self.outlet.send(batch).await
    }
}
