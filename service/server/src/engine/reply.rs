//! An encoded response.
//!
//! Protobuf lets a field be appended to an encoded message, so a stored decision goes out as it is,
//! followed by its `cache` field.

use bytes::{BufMut, Bytes};
use prost::encoding::{self, WireType};
use subtarget_cache::{Key, Tier};
use subtarget_proto::v1::{CacheInfo, cache_info};

use crate::failure::Failure;

/// The number of the field `cache`, in every response that has one.
const CACHE_FIELD: u32 = 3;

/// Building a reply of up to this many bytes takes less than handing the job to a worker.
const BUILD_AT_ONCE: usize = 32 << 10;

/// The outcome of a successful call.
pub(crate) enum Answer {
    Ready(Reply),
    /// A reply of about `bytes`, to be built once there is memory and a worker for it.
    Deferred {
        bytes: usize,
        build: Box<dyn FnOnce() -> Result<Reply, Failure> + Send>,
    },
}

impl Answer {
    pub(crate) fn built(
        bytes: usize,
        build: impl FnOnce() -> Result<Reply, Failure> + Send + 'static,
    ) -> Result<Self, Failure> {
        if bytes <= BUILD_AT_ONCE {
            return build().map(Self::Ready);
        }
        Ok(Self::Deferred {
            bytes,
            build: Box::new(build),
        })
    }
}

pub(crate) struct Reply {
    fields: Bytes,
    cache: Option<CacheInfo>,
}

impl Reply {
    pub(crate) fn of(response: &impl prost::Message) -> Self {
        Self {
            fields: response.encode_to_vec().into(),
            cache: None,
        }
    }

    /// `tier` is where the decision was found, unless it was just made.
    pub(crate) fn cached(fields: Bytes, key: &Key, tier: Option<Tier>) -> Self {
        let level = match tier {
            None => cache_info::Tier::Unspecified,
            Some(Tier::Memory) => cache_info::Tier::Memory,
            Some(Tier::Disk) => cache_info::Tier::Disk,
            Some(Tier::Shared) => cache_info::Tier::Shared,
        };
        let key = const_hex::encode(key.0);
        Self {
            fields,
            cache: Some(CacheInfo {
                key,
                hit: tier.is_some(),
                tier: level.into(),
            }),
        }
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

    /// Writes the response as field `number` of an enclosing message.
    pub(crate) fn write_as_field(&self, number: u8, out: &mut impl BufMut) {
        encoding::encode_key(number.into(), WireType::LengthDelimited, out);
        encoding::encode_varint(self.len() as u64, out);
        self.write(out);
    }

    /// A message whose only field, `number`, is this response.
    pub(crate) fn enclosed(&self, number: u8) -> Self {
        let mut fields = Vec::with_capacity(self.len() + 8);
        self.write_as_field(number, &mut fields);
        Self {
            fields: fields.into(),
            cache: None,
        }
    }
}
