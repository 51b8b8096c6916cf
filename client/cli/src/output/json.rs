//! Responses as protobuf JSON.

use std::error::Error;

use prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, Kind, MessageDescriptor, ReflectMessage, SerializeOptions,
};
use serde_json::Value;
use subtarget_proto::text::is_unsafe;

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
    let mut json = message.serialize_with_options(serde_json::value::Serializer, &options)?;
    sort_maps(&mut json, &message.descriptor());
    Ok(serde_json::to_string_pretty(&json)?)
}

/// A dynamic message holds its maps in an order that differs from run to run.
fn sort_maps(json: &mut Value, message: &MessageDescriptor) {
    match json {
        Value::Array(entries) => entries
            .iter_mut()
            .for_each(|entry| sort_maps(entry, message)),
        Value::Object(map) if message.is_map_entry() => map.sort_keys(),
        Value::Object(fields) => {
            for field in message.fields() {
                if let (Kind::Message(inner), Some(value)) =
                    (field.kind(), fields.get_mut(field.name()))
                {
                    sort_maps(value, &inner);
                }
            }
        }
        _ => {}
    }
}
