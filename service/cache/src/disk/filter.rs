//! Says from memory, in 2.25 bytes a key, which entries of a full generation may have a key.

use subtarget_migrations::format_2::KeyPrefix;

/// With 16-bit fingerprints, one absent key in 4,096 gets a candidate.
const KEYS_PER_BUCKET: usize = 16;

/// The first bits of a key, which are uniform.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct KeyHash(u64);

impl KeyHash {
    pub(super) fn of(key: &KeyPrefix) -> KeyHash {
        KeyHash((u128::from_be_bytes(*key) >> 64) as u64)
    }

    fn bucket(self, buckets: usize) -> usize {
        (((self.0 >> 32) * buckets as u64) >> 32) as usize
    }

    fn fingerprint(self) -> [u8; 2] {
        (self.0 as u16).to_le_bytes()
    }
}

/// An entry's rank is its position in the order of the keys.
pub(super) struct Filter {
    len: usize,
    /// The rank at which each bucket ends, as 32 bits, and then a fingerprint for each rank.
    bytes: Vec<u8>,
}

impl Filter {
    pub(super) fn new(sorted: impl ExactSizeIterator<Item = KeyHash> + Clone) -> Filter {
        let len = sorted.len();
        let buckets = bucket_count(len);
        let mut bytes = Vec::with_capacity(Filter::encoded_len(len));
        let (mut rest, mut end) = (sorted.clone().peekable(), 0_u32);
        for bucket in 0..buckets {
            while rest.next_if(|key| key.bucket(buckets) == bucket).is_some() {
                end += 1;
            }
            bytes.extend(end.to_le_bytes());
        }
        bytes.extend(sorted.flat_map(KeyHash::fingerprint));
        Filter { len, bytes }
    }

    pub(super) fn encoded_len(len: usize) -> usize {
        bucket_count(len) * 4 + len * 2
    }

    pub(super) fn from_bytes(len: usize, bytes: Vec<u8>) -> Option<Filter> {
        (bytes.len() == Filter::encoded_len(len)).then_some(Filter { len, bytes })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The ranks that may be `key`'s.
    pub(super) fn candidates(&self, key: KeyHash) -> impl Iterator<Item = usize> {
        let buckets = bucket_count(self.len);
        let (ends, fingerprints) = self.bytes.split_at(buckets * 4);
        let end_of = |bucket: usize| u32::from_le_bytes(ends.as_chunks().0[bucket]) as usize;
        let bucket = key.bucket(buckets);
        let ranks = bucket.checked_sub(1).map_or(0, end_of)..end_of(bucket).min(self.len);
        let (fingerprints, wanted) = (fingerprints.as_chunks::<2>().0, key.fingerprint());
        ranks.filter(move |&rank| fingerprints[rank] == wanted)
    }
}

fn bucket_count(len: usize) -> usize {
    len / KEYS_PER_BUCKET + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_a_candidate_at_its_rank_and_few_others_are() {
        let mut rng = fastrand::Rng::with_seed(3);
        for len in [0, 1, 15, 16, 17, 5000] {
            let mut keys = vec![KeyHash(0), KeyHash(u64::MAX)];
            keys.resize_with(len, || KeyHash(rng.u64(..)));
            keys.sort();
            let bytes = Filter::new(keys.iter().copied()).as_bytes().to_vec();
            let filter = Filter::from_bytes(len, bytes).unwrap();
            for (rank, &key) in keys.iter().enumerate() {
                assert!(filter.candidates(key).any(|found| found == rank));
            }
            let strangers = (0..40_000).flat_map(|_| filter.candidates(KeyHash(rng.u64(..))));
            assert!(strangers.count() < 25);
        }
    }
}
