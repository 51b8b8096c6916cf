//! The table of unary RPCs, which plain calls and the Resolve stream both go by.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use subtarget_proto::{Query, v1};
use tonic::Status;

use super::cached::Engine;
use super::lookup::{self, Named};
use super::question::Question;
use super::reply::{Answer, Reply};

type Call = for<'a> fn(&'a Engine, u8, Bytes) -> BoxFuture<'a, Result<Answer, Status>>;

pub(crate) struct Method {
    /// The number of the RPC's field in ResolveRequest, ResolveResponse and GetDecisionResponse.
    pub number: u8,
    pub path: &'static str,
    call: Call,
    at_once: fn(&Engine, u8, &[u8]) -> Option<Reply>,
    /// Only a cached RPC has this.
    named: Option<Named>,
}

/// The methods in order of their numbers, which have no gaps.
pub(crate) static METHODS: [Method; 12] = [
    Method::cached::<v1::MergeTargetFeaturesRequest>(3),
    Method::cached::<v1::ComputeTargetAbiRequest>(4),
    Method::cached::<v1::ResolveAttributeSectionsRequest>(5),
    Method::cached::<v1::DemangleVectorNamesRequest>(6),
    Method::cached::<v1::MangleVectorNamesRequest>(7),
    Method::cached::<v1::ResolveLibraryAttributesRequest>(8),
    Method::cached::<v1::CheckInliningRequest>(9),
    Method::cached::<v1::ComputeKernelLayoutRequest>(10),
    Method::cached::<v1::CheckLinkRequest>(11),
    Method::cached::<v1::InspectModulesRequest>(12),
    Method::uncached::<v1::FindMissingModulesRequest>(13, |engine, _, request| {
        Box::pin(async { Ok(lookup::find_missing(engine, request).await?) })
    }),
    Method::uncached::<v1::GetDecisionRequest>(14, |engine, _, request| {
        let named_for = |rpc: u8| Method::numbered(rpc.into())?.named;
        Box::pin(async move { Ok(lookup::get_decision(engine, request, named_for).await?) })
    }),
];

impl Method {
    const fn cached<Q: Question>(number: u8) -> Self {
        let call: Call = |engine, number, request| Box::pin(engine.answer::<Q>(number, request));
        Self {
            number,
            path: Q::PATH,
            call,
            at_once: Engine::answer_at_once::<Q>,
            named: Some(|decision, names, limits| decision.named::<Q>(None, names, limits)),
        }
    }

    const fn uncached<Q: Query>(number: u8, call: Call) -> Self {
        Self {
            number,
            path: Q::PATH,
            call,
            at_once: |_, _, _| None,
            named: None,
        }
    }

    pub(crate) fn numbered(number: u32) -> Option<&'static Self> {
        METHODS
            .iter()
            .find(|method| u32::from(method.number) == number)
    }

    /// The reply, if it takes neither waiting nor work.
    pub(crate) fn at_once(&self, engine: &Engine, request: &[u8]) -> Option<Reply> {
        (self.at_once)(engine, self.number, request)
    }

    pub(crate) fn call<'a>(
        &self,
        engine: &'a Engine,
        request: Bytes,
    ) -> BoxFuture<'a, Result<Answer, Status>> {
        (self.call)(engine, self.number, request)
    }
}
