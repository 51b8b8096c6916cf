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

    /// The name of the LLVM release to answer for, where the answer depends on one.
    fn toolchain_mut(&mut self) -> Option<&mut String> {
        None
    }
}

macro_rules! queries {
    ($($rpc:ident($request:ident) -> $response:ident $(for $toolchain:ident)? $(, |$this:ident| $modules:expr)?;)*) => {$(
        impl sealed::Sealed for v1::$request {}

        impl Query for v1::$request {
            type Response = v1::$response;

            const PATH: &'static str = concat!("/subtarget.v1.SubtargetService/", stringify!($rpc));

            $(fn modules_mut(&mut self) -> Vec<&mut Module> {
                let $this = self;
                $modules.collect()
            })?

            $(fn toolchain_mut(&mut self) -> Option<&mut String> {
                Some(&mut self.$toolchain)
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
    MergeTargetFeatures(MergeTargetFeaturesRequest) -> MergeTargetFeaturesResponse for toolchain,
        |request| request.modules.iter_mut();
    ComputeTargetAbi(ComputeTargetAbiRequest) -> ComputeTargetAbiResponse for toolchain;
    ResolveAttributeSections(ResolveAttributeSectionsRequest) -> ResolveAttributeSectionsResponse for toolchain,
        |request| request.modules.iter_mut();
    DemangleVectorNames(DemangleVectorNamesRequest) -> DemangleVectorNamesResponse for toolchain;
    MangleVectorNames(MangleVectorNamesRequest) -> MangleVectorNamesResponse for toolchain;
    ResolveLibraryAttributes(ResolveLibraryAttributesRequest) -> ResolveLibraryAttributesResponse for toolchain,
        |request| std::iter::once(request.library.get_or_insert_default());
    CheckInlining(CheckInliningRequest) -> CheckInliningResponse for toolchain;
    ComputeKernelLayout(ComputeKernelLayoutRequest) -> ComputeKernelLayoutResponse for toolchain,
        |request| std::iter::once(request.module.get_or_insert_default());
    CheckLink(CheckLinkRequest) -> CheckLinkResponse for toolchain,
        |request| request.inputs.iter_mut().map(|input| input.module.get_or_insert_default());
    InspectModules(InspectModulesRequest) -> InspectModulesResponse,
        |request| request.modules.iter_mut();
    FindMissingModules(FindMissingModulesRequest) -> FindMissingModulesResponse;
    GetDecision(GetDecisionRequest) -> GetDecisionResponse;
}
