//! Server reflection. Its two versions have the same messages.
//!
//! A request that fails gets an `error_response`, and the stream goes on.

use std::pin::pin;
use std::sync::{Arc, LazyLock};

use axum::response::Response;
use futures_util::StreamExt;
use prost::Message;
use prost_reflect::{DescriptorPool, FileDescriptor};
use tonic::Code;
use tonic_reflection::pb::v1 as pb;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use super::call::Call;
use super::inbound::Inbound;
use super::outbound;
use super::service::Service;
use crate::failure::Failure;

pub(super) const PATH: &str = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
pub(super) const ALPHA_PATH: &str =
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    for set in [
        subtarget_proto::FILE_DESCRIPTOR_SET,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        pb::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
        // These let grpcurl decode the details of errors.
        tonic_types::pb::FILE_DESCRIPTOR_SET,
    ] {
        let added = pool.decode_file_descriptor_set(set);
        added.expect("the descriptors are valid");
    }
    pool
});

pub(super) fn open(
    service: &Arc<Service>,
    call: Call,
    inbound: Inbound,
) -> Result<Response, Failure> {
    let (slot, drained) = (service.admission.stream()?, service.drained());
    Ok(outbound::stream(
        service,
        call.deadline,
        |outlet| async move {
            let _slot = slot;
            let mut requests = pin!(inbound.into_stream().take_until(drained));
            while let Some(message) = requests.next().await {
                let request = pb::ServerReflectionRequest::decode(message?.bytes)?;
                let answer = match &request.message_request {
                    Some(asked) => answer(asked).ok_or((Code::NotFound, "it is not known")),
                    None => Err((Code::InvalidArgument, "the request asks nothing")),
                };
                let error = |(code, message): (Code, &str)| {
                    MessageResponse::ErrorResponse(pb::ErrorResponse {
                        error_code: code.into(),
                        error_message: message.into(),
                    })
                };
                let response = pb::ServerReflectionResponse {
                    valid_host: request.host.clone(),
                    message_response: Some(answer.unwrap_or_else(error)),
                    original_request: Some(request),
                };
                outlet.send_message(&response).await?;
            }
            Ok(())
        },
    ))
}

fn answer(asked: &MessageRequest) -> Option<MessageResponse> {
    let file = match asked {
        MessageRequest::FileByFilename(name) => POOL.get_file_by_name(name)?,
        MessageRequest::FileContainingSymbol(symbol) => file_defining(symbol)?,
        // None of these files declares an extension.
        MessageRequest::FileContainingExtension(_) => return None,
        MessageRequest::AllExtensionNumbersOfType(name) => {
            let numbers = pb::ExtensionNumberResponse {
                base_type_name: POOL.get_message_by_name(name)?.full_name().into(),
                extension_number: Vec::new(),
            };
            return Some(MessageResponse::AllExtensionNumbersResponse(numbers));
        }
        MessageRequest::ListServices(_) => {
            let service = Vec::from_iter(POOL.services().map(|service| pb::ServiceResponse {
                name: service.full_name().into(),
            }));
            let list = pb::ListServiceResponse { service };
            return Some(MessageResponse::ListServicesResponse(list));
        }
    };
    let files = pb::FileDescriptorResponse {
        file_descriptor_proto: Vec::from_iter(
            with_imports(file).iter().map(|it| it.encode_to_vec()),
        ),
    };
    Some(MessageResponse::FileDescriptorResponse(files))
}

/// The symbol is a type or a service, or a field, oneof or method of one.
fn file_defining(symbol: &str) -> Option<FileDescriptor> {
    let member = || {
        let (parent, name) = symbol.rsplit_once('.')?;
        if let Some(service) = POOL.get_service_by_name(parent) {
            let has_method = service.methods().any(|method| method.name() == name);
            return has_method.then(|| service.parent_file());
        }
        let message = POOL.get_message_by_name(parent)?;
        let has_oneof = message.oneofs().any(|oneof| oneof.name() == name);
        (has_oneof || message.get_field_by_name(name).is_some()).then(|| message.parent_file())
    };
    (POOL.get_message_by_name(symbol).map(|it| it.parent_file()))
        .or_else(|| Some(POOL.get_enum_by_name(symbol)?.parent_file()))
        .or_else(|| Some(POOL.get_service_by_name(symbol)?.parent_file()))
        .or_else(member)
}

/// The file first, then everything that it imports, directly or not.
fn with_imports(file: FileDescriptor) -> Vec<FileDescriptor> {
    let (mut files, mut next) = (vec![file], 0);
    while let Some(file) = files.get(next).cloned() {
        for import in file.dependencies() {
            if !files.contains(&import) {
                files.push(import);
            }
        }
        next += 1;
    }
    files
}
