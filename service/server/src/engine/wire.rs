//! Looks at encoded requests without decoding them.

use bytes::Bytes;
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

use crate::failure::Failure;

/// Fields of a request's entries, and of their entries in turn, on average for each entry allowed.
const NESTED_FIELDS_PER_ENTRY: usize = 16;

pub(crate) enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Other,
}

/// Calls `visit` with each of a message's fields and its number.
pub(crate) fn visit_fields<'a, E: From<DecodeError>>(
    mut rest: &'a [u8],
    mut visit: impl FnMut(u32, Field<'a>) -> Result<(), E>,
) -> Result<(), E> {
    while !rest.is_empty() {
        let (number, wire_type) = encoding::decode_key(&mut rest)?;
        let mut value = rest;
        encoding::skip_field(wire_type, number, &mut rest, DecodeContext::default())?;
        let field = match wire_type {
            WireType::Varint => Field::Number(encoding::decode_varint(&mut value)?),
            WireType::LengthDelimited => {
                encoding::decode_varint(&mut value)?;
                Field::Bytes(&value[..value.len() - rest.len()])
            }
            _ => Field::Other,
        };
        visit(number, field)?;
    }
    Ok(())
}

/// Decodes a request after counting its entries: two bytes on the wire can take a hundred in memory.
///
/// `nested` is the number of a field whose entries hold lists of their own.
pub(crate) fn decode<M: Message + Default>(
    request: Bytes,
    nested: Option<u32>,
    max_entries: usize,
) -> Result<M, Failure> {
    // An entry takes two bytes or more, so a short request needs no counting.
    if request.len() / 2 > max_entries {
        count_entries(&request, nested, max_entries)?;
    }
    Ok(M::decode(request)?)
}

fn count_entries(request: &[u8], nested: Option<u32>, max_entries: usize) -> Result<(), Failure> {
    let spend = |left: &mut usize| {
        *left = left
            .checked_sub(1)
            .ok_or_else(|| Failure::too_many("entries", max_entries))?;
        Ok(())
    };
    let mut left = max_entries;
    let mut nested_left = max_entries.saturating_mul(NESTED_FIELDS_PER_ENTRY);
    // Bit N is set once field N has appeared. A field that appears once is no list.
    let mut seen = 0_u64;
    let mut repeated = 0_u64;
    visit_fields(request, |number, field| {
        let bit = 1 << number.min(u64::BITS - 1);
        if seen & bit != 0 {
            spend(&mut left)?;
            if repeated & bit == 0 {
                spend(&mut left)?;
            }
            repeated |= bit;
        }
        seen |= bit;
        match field {
            Field::Bytes(entry) if Some(number) == nested => {
                visit_fields(entry, |_, _| spend(&mut nested_left))
            }
            _ => Ok(()),
        }
    })
}

#[cfg(test)]
mod tests {
    use subtarget_proto::v1::{self, MangleVectorNamesRequest, MergeTargetFeaturesRequest};

    use super::*;

    fn accepts<M: Message + Default>(request: &M, nested: Option<u32>) -> bool {
        decode::<M>(request.encode_to_vec().into(), nested, 10).is_ok()
    }

    #[test]
    fn the_limit_counts_list_entries_and_no_other_field() {
        let request = |count| MergeTargetFeaturesRequest {
            toolchain: "llvm-22".into(),
            baseline: "rv64gc".into(),
            modules: vec![v1::Module::default(); count],
            ..Default::default()
        };
        assert!(accepts(&request(10), None));
        assert!(!accepts(&request(11), None));
    }

    #[test]
    fn one_entry_cannot_hide_a_huge_list() {
        let request = |count| MangleVectorNamesRequest {
            functions: vec![v1::VectorSignature {
                parameters: vec![v1::VectorParameter::default(); count],
                ..Default::default()
            }],
            ..Default::default()
        };
        assert!(accepts(&request(160), Some(2)));
        assert!(!accepts(&request(161), Some(2)));
    }
}
