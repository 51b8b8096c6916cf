//! Responses as protobuf JSON.

use std::error::Error;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};

use super::is_unsafe;
use crate::failure::{Failure, Result};

/// Uses the `.proto` field names, and includes default values.
pub(super) fn encode(name: &str, message: &impl Message) -> Result<String> {
    let json = transcode(name, &message.encode_to_vec())
        .map_err(|error| Failure::usage(format_args!("cannot write {name} as JSON: {error}")))?;

    // JSON itself escapes only the ASCII controls.
    let mut text = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if character != '\n' && is_unsafe(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    Ok(text + "\n")
}

fn transcode(name: &str, encoded: &[u8]) -> Result<String, Box<dyn Error>> {
    let pool = DescriptorPool::decode(subtarget_proto::FILE_DESCRIPTOR_SET)?;
    let descriptor = pool.get_message_by_name(&format!("subtarget.v1.{name}"));
    let message = DynamicMessage::decode(descriptor.ok_or("no such message")?, encoded)?;

    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false);
    let mut serializer = serde_json::Serializer::pretty(Vec::new());
    message.serialize_with_options(&mut serializer, &options)?;
    Ok(String::from_utf8(serializer.into_inner())?)
}
