//! An encoded response.
//!
//! Protobuf lets a field be appended to an encoded message, so a stored decision goes out as it is,
//! followed by its `cache` field.

use bytes::{BufMut, Bytes};
use prost::encoding::{self, WireType};
use subtarget_cache::{Key, Tier};
use subtarget_proto::v1::{CacheInfo, cache_info};

use super::decision::Finished;
use super::verdict::Unsound;
use crate::admission::Reservation;

/// The number of the field `cache`, in every response that has one.
const CACHE_FIELD: u32 = 3;

/// The outcome of a successful call.
pub(crate) struct Answer {
    pub reply: Reply,
    /// The grant that the reply was built under, if it needed one.
    pub memory: Option<Reservation>,
}

pub(crate) struct Reply {
    fields: Bytes,
    cache: Option<CacheInfo>,
    unsound: Option<Box<Unsound>>,
}

impl Reply {
    pub(crate) fn of(response: &impl prost::Message) -> Self {
        Self::encoded(response.encode_to_vec())
    }

    pub(crate) fn encoded(fields: Vec<u8>) -> Self {
        Self {
            fields: fields.into(),
            cache: None,
            unsound: None,
        }
    }

    /// `tier` is where the decision was found, unless it was just made.
    pub(super) fn cached(response: Finished, key: &Key, tier: Option<Tier>) -> Self {
        let level = match tier {
            None => cache_info::Tier::Unspecified,
            Some(Tier::Memory) => cache_info::Tier::Memory,
            Some(Tier::Disk) => cache_info::Tier::Disk,
            Some(Tier::Shared) => cache_info::Tier::Shared,
        };
        let key = const_hex::encode(key.0);
        Self {
            fields: response.fields,
            unsound: response.unsound,
            cache: Some(CacheInfo {
                key,
                hit: tier.is_some(),
                tier: level.into(),
            }),
        }
    }

    /// The key and the errors, where the response is an unsound verdict.
    pub(crate) fn unsound(&self) -> Option<(&str, &Unsound)> {
        Some((&self.cache.as_ref()?.key, self.unsound.as_ref()?))
    }

    pub(crate) fn len(&self) -> usize {
        let cache = self
            .cache
            .as_ref()
            .map(|cache| encoding::message::encoded_len(CACHE_FIELD, cache));
        self.fields.len() + cache.unwrap_or(0)
    }

    pub(crate) fn write(&self, out: &mut impl BufMut) {
        out.put_slice(&self.fields);
        if let Some(cache) = &self.cache {
            encoding::message::encode(CACHE_FIELD, cache, out);
        }
    }

    /// The encoded response in two pieces, of which the first is not copied.
    pub(crate) fn into_pieces(mut self) -> [Bytes; 2] {
        let (fields, mut rest) = (std::mem::take(&mut self.fields), Vec::new());
        self.write(&mut rest);
        [fields, rest.into()]
    }

    /// Writes what precedes a response of `length` bytes as field `number` of an enclosing message.
    pub(crate) fn write_field_header(number: u8, length: usize, out: &mut impl BufMut) {
        encoding::encode_key(number.into(), WireType::LengthDelimited, out);
        encoding::encode_varint(length as u64, out);
    }

    /// A message whose only field, `number`, is this response.
    pub(crate) fn enclosed(&self, number: u8) -> Self {
        let mut fields = Vec::with_capacity(self.len() + 8);
        Self::write_field_header(number, self.len(), &mut fields);
        self.write(&mut fields);
        Self::encoded(fields)
    }
}
