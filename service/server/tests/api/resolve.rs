//! The Resolve stream.

use std::collections::BTreeMap;

use prost::Message;
use prost_types::{DescriptorProto, FileDescriptorSet};
use subtarget_proto::v1::resolve_request::Request;
use subtarget_proto::v1::resolve_response::Response;
use subtarget_proto::v1::{self, ResolveRequest, ResolveResponse};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::harness::*;

async fn exchange(server: &TestServer, requests: Vec<Option<Request>>) -> Vec<ResolveResponse> {
    let count = requests.len();
    let numbered = (0..)
        .zip(requests)
        .map(|(id, request)| ResolveRequest { id, request });
    let mut stream = server
        .stub()
        .resolve(futures_util::stream::iter(numbered))
        .await
        .unwrap()
        .into_inner();
    let mut responses = Vec::new();
    while let Some(response) = stream.message().await.unwrap() {
        responses.push(response);
    }
    responses.sort_by_key(|response| response.id);
    assert!(
        responses
            .iter()
            .map(|response| response.id)
            .eq(0..count as u64)
    );
    responses
}

#[tokio::test]
async fn a_failed_item_does_not_end_the_stream() {
    let server = TestServer::start().await;
    let requests = vec![
        None,
        Some(merge([by_digest("lost.o", sha256("unknown"))]).into()),
        Some(abi("rv64gc").into()),
    ];
    let [empty, unknown, fine] = exchange(&server, requests).await.try_into().unwrap();
    assert_status(
        &empty.status.unwrap().into(),
        Code::InvalidArgument,
        "no request",
    );
    let unknown = Status::from(unknown.status.unwrap());
    assert_eq!(
        unknown
            .get_details_precondition_failure()
            .unwrap()
            .violations
            .len(),
        1
    );
    assert!(
        matches!(fine.response, Some(Response::ComputeTargetAbi(response)) if response.abi == "lp64d")
    );
}

#[tokio::test]
async fn every_kind_of_request_gets_its_own_kind_of_response() {
    let server = TestServer::start().await;
    let module = text("a.ll", "target triple = \"amdgcn-amd-amdhsa\"");
    let modules = vec![module.clone()];
    let key = server
        .client()
        .query(abi(""))
        .await
        .unwrap()
        .cache
        .unwrap()
        .key;
    let step = v1::resolve_library_attributes_request::Step::Relax.into();
    let input = v1::LinkInput {
        module: Some(module.clone()),
        ..Default::default()
    };
    let requests: Vec<Request> = vec![
        merge(modules.clone()).into(),
        abi("").into(),
        v1::ResolveAttributeSectionsRequest {
            modules: modules.clone(),
            ..Default::default()
        }
        .into(),
        v1::DemangleVectorNamesRequest::default().into(),
        v1::MangleVectorNamesRequest::default().into(),
        v1::ResolveLibraryAttributesRequest {
            library: Some(module.clone()),
            step,
            ..Default::default()
        }
        .into(),
        v1::CheckInliningRequest {
            triple: "x86_64".into(),
            ..Default::default()
        }
        .into(),
        v1::ComputeKernelLayoutRequest {
            module: Some(module),
            ..Default::default()
        }
        .into(),
        v1::CheckLinkRequest {
            inputs: vec![input],
            ..Default::default()
        }
        .into(),
        v1::InspectModulesRequest { modules }.into(),
        v1::FindMissingModulesRequest::default().into(),
        v1::GetDecisionRequest {
            key,
            ..Default::default()
        }
        .into(),
    ];
    let variant = |debug: String| debug.split('(').next().unwrap().to_owned();
    let responses = exchange(&server, requests.iter().cloned().map(Some).collect()).await;
    for (request, response) in requests.iter().zip(responses) {
        assert_eq!(response.status, None, "{request:?}");
        assert_eq!(
            variant(format!("{:?}", response.response.unwrap())),
            variant(format!("{request:?}"))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_hits_and_misses_each_get_their_own_answer() {
    let server = TestServer::start().await;
    let scalar = |at: usize| format!("f{}", at % 500);
    let request = |at| v1::DemangleVectorNamesRequest {
        names: vec![v1::VectorName {
            mangled: format!("_ZGVdN4v_{}", scalar(at)),
            ..Default::default()
        }],
        ..Default::default()
    };
    let outcomes = server
        .client()
        .query_many((0..5000).map(request).collect())
        .await
        .unwrap();
    let responses: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
    let names = responses
        .iter()
        .map(|response| response.functions[0].scalar_name.clone());
    assert!(names.eq((0..5000).map(scalar)));
    assert_eq!(
        responses
            .iter()
            .filter(|response| !response.cache.as_ref().unwrap().hit)
            .count(),
        500
    );
}

/// The server appends and encloses encoded responses by field number.
#[test]
fn field_numbers_agree_across_messages() {
    let files = FileDescriptorSet::decode(subtarget_proto::FILE_DESCRIPTOR_SET)
        .unwrap()
        .file;
    let messages: Vec<&DescriptorProto> =
        files.iter().flat_map(|file| &file.message_type).collect();
    let oneof = |name: &str| -> BTreeMap<&str, i32> {
        let fields = &messages
            .iter()
            .find(|message| message.name() == name)
            .unwrap()
            .field;
        fields
            .iter()
            .filter(|field| field.oneof_index.is_some())
            .map(|field| (field.name(), field.number()))
            .collect()
    };
    let calls = oneof("ResolveRequest");
    assert_eq!(oneof("ResolveResponse"), calls);
    assert!(
        oneof("GetDecisionResponse")
            .iter()
            .all(|(name, number)| calls[name] == *number)
    );

    let cache_fields = messages
        .iter()
        .flat_map(|message| &message.field)
        .filter(|field| field.name() == "cache");
    let numbers: Vec<i32> = cache_fields.map(|field| field.number()).collect();
    assert_eq!(numbers, vec![3; oneof("GetDecisionResponse").len()]);
}
