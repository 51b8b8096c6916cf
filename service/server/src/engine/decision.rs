//! A decision as the cache holds it: its response, encoded, without file names or `cache`.

use bytes::Bytes;
use prost::Message;
use subtarget_cache::Value;
use subtarget_readers::Kinds;

use super::naming::Names;
use super::question::Question;
use crate::config::Limits;
use crate::failure::Failure;
use crate::files::keys;

pub(crate) struct Decision {
    /// The RPC's field number in Resolve.
    pub rpc: u8,
    /// The kinds of record whose versions the decision depends on.
    pub kinds: Kinds,
    /// The response's texts are templates that wait for file names.
    pub needs_names: bool,
    pub response: Bytes,
}

impl Decision {
    /// About how large a response [`Decision::named`] has to build.
    pub(crate) fn naming_bytes(&self, names: &[String]) -> usize {
        match self.needs_names {
            true => self.response.len() + names.iter().map(String::len).sum::<usize>(),
            false => 0,
        }
    }

    /// The response, under the caller's file names. `decoded` saves decoding it.
    pub(crate) fn named<Q: Question>(
        &self,
        decoded: Option<Q::Response>,
        names: &[String],
        limits: &Limits,
    ) -> Result<Bytes, Failure> {
        if !self.needs_names {
            return Ok(self.response.clone());
        }
        let decoded = decoded.map_or_else(|| Q::Response::decode(self.response.clone()), Ok);
        let mut response = decoded.map_err(|error| {
            Failure::Internal(format!("a stored decision is unreadable: {error}"))
        })?;
        Names::fill_in(names, limits, |names| Q::fill_names(&mut response, names))?;
        Ok(response.encode_to_vec().into())
    }
}

impl Value for Decision {
    fn encode(&self) -> Vec<u8> {
        let mut head = Vec::new();
        keys::write_versions(self.kinds, &mut head);
        head.extend([self.rpc, self.needs_names.into()]);
        [&head[..], &self.response].concat()
    }

    /// The key holds the versions too, but GetDecision takes keys that another release made.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (kinds, rest) = keys::strip_versions(bytes)?;
        let (&[rpc, needs_names], response) = rest.split_first_chunk()?;
        Some(Self {
            rpc,
            kinds,
            needs_names: needs_names != 0,
            response: Bytes::copy_from_slice(response),
        })
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + self.response.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_made_under_other_versions_is_a_miss() {
        let stored = Decision {
            rpc: 3,
            kinds: Kinds::ALL,
            needs_names: true,
            response: "body".into(),
        }
        .encode();
        assert_eq!(Decision::decode(&stored).unwrap().response, "body");
        for version_byte in 0..stored.len() - "..body".len() {
            let mut other = stored.clone();
            other[version_byte] ^= 1;
            assert!(Decision::decode(&other).is_none());
        }
    }
}
