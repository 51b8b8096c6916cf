//! A decision as the cache holds it: its response, encoded, without file names or `cache`.

use bytes::Bytes;
use prost::Message;
use subtarget_cache::Value;
use subtarget_readers::Kinds;

use super::naming::Names;
use super::question::Question;
use super::verdict::Unsound;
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

/// A response as its caller gets it, but for `cache`.
pub(super) struct Finished {
    pub fields: Bytes,
    pub unsound: Option<Box<Unsound>>,
}

impl Decision {
    /// At most about how large a response [`Decision::named`] has to build.
    pub(crate) fn naming_bytes(&self, names: &[String]) -> usize {
        if !self.needs_names {
            return 0;
        }
        // A template has a NUL on either side of each gap.
        let gaps = self.response.iter().filter(|byte| **byte == 0).count() / 2;
        let longest = names.iter().map(String::len).max().unwrap_or(0);
        self.response.len() + gaps.saturating_mul(longest)
    }

    /// The response, under the caller's file names. `decoded` saves decoding it.
    pub(super) fn named<Q: Question>(
        &self,
        decoded: Option<Q::Response>,
        names: &[String],
        limits: &Limits,
    ) -> Result<Finished, Failure> {
        if !self.needs_names {
            let (fields, unsound) = (self.response.clone(), None);
            return Ok(Finished { fields, unsound });
        }
        let decoded = decoded.map_or_else(|| Q::Response::decode(self.response.clone()), Ok);
        let unreadable = |error| format!("a stored decision is unreadable: {error}");
        let response = decoded.map_err(unreadable).map_err(Failure::Internal)?;
        encode_named::<Q>(response, names, limits)
    }
}

/// Fills in a response's templates, and encodes it.
pub(super) fn encode_named<Q: Question>(
    mut response: Q::Response,
    names: &[String],
    limits: &Limits,
) -> Result<Finished, Failure> {
    Names::fill_in(names, limits, |names| Q::fill_names(&mut response, names))?;
    let unsound = Unsound::of(Q::verdict(&response));
    let fields = response.encode_to_vec().into();
    Ok(Finished { fields, unsound })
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
