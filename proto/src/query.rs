//! What the unary requests have in common, so that callers can handle them generically.

use prost::Message;

use crate::v1::resolve_request::Request;
use crate::v1::resolve_response::Response;
use crate::v1::{self, Module};

mod sealed {
    pub trait Sealed {}
}

/// The request of a unary RPC of `SubtargetService`.
pub trait Query: Message + Default + Clone + Into<Request> + sealed::Sealed + 'static {
    /// The RPC's response.
    type Response: Message
        + Default
        + Clone
        + Into<Response>
        + TryFrom<Response, Error = tonic::Status>
        + 'static;

    /// The RPC's HTTP/2 path.
    const PATH: &'static str;

    /// The request's files, in order.
    fn modules_mut(&mut self) -> Vec<&mut Module> {
        Vec::new()
    }
}

macro_rules! queries {
    ($($rpc:ident($request:ident) -> $response:ident $(, |$this:ident| $modules:expr)?;)*) => {$(
        impl sealed::Sealed for v1::$request {}

        impl Query for v1::$request {
            type Response = v1::$response;

            const PATH: &'static str = concat!("/subtarget.v1.SubtargetService/", stringify!($rpc));

            $(fn modules_mut(&mut self) -> Vec<&mut Module> {
                let $this = self;
                $modules.collect()
            })?
        }

        impl From<v1::$request> for Request {
            fn from(request: v1::$request) -> Self {
                Self::$rpc(request)
            }
        }

        impl From<v1::$response> for Response {
            fn from(response: v1::$response) -> Self {
                Self::$rpc(response)
            }
        }

        impl TryFrom<Response> for v1::$response {
            type Error = tonic::Status;

            fn try_from(response: Response) -> Result<Self, tonic::Status> {
                match response {
                    Response::$rpc(response) => Ok(response),
                    _ => Err(tonic::Status::internal("the response is that of another RPC")),
                }
            }
        }
    )*};
}

queries! {
    MergeTargetFeatures(MergeTargetFeaturesRequest) -> MergeTargetFeaturesResponse,
        |request| request.modules.iter_mut();
    ComputeTargetAbi(ComputeTargetAbiRequest) -> ComputeTargetAbiResponse;
    ResolveAttributeSections(ResolveAttributeSectionsRequest) -> ResolveAttributeSectionsResponse,
        |request| request.modules.iter_mut();
    DemangleVectorNames(DemangleVectorNamesRequest) -> DemangleVectorNamesResponse;
    MangleVectorNames(MangleVectorNamesRequest) -> MangleVectorNamesResponse;
    ResolveLibraryAttributes(ResolveLibraryAttributesRequest) -> ResolveLibraryAttributesResponse,
        |request| std::iter::once(request.library.get_or_insert_default());
    CheckInlining(CheckInliningRequest) -> CheckInliningResponse;
    ComputeKernelLayout(ComputeKernelLayoutRequest) -> ComputeKernelLayoutResponse,
        |request| std::iter::once(request.module.get_or_insert_default());
    CheckLink(CheckLinkRequest) -> CheckLinkResponse,
        |request| request.inputs.iter_mut().map(|input| input.module.get_or_insert_default());
    InspectModules(InspectModulesRequest) -> InspectModulesResponse,
        |request| request.modules.iter_mut();
    FindMissingModules(FindMissingModulesRequest) -> FindMissingModulesResponse;
    GetDecision(GetDecisionRequest) -> GetDecisionResponse;
}
