//! The stored form of a value, on disk and in Valkey: its bytes, then a checksum bound to its key.

use crate::Key;

const CHECKSUM_LEN: usize = 16;

/// Appends the checksum to `payload`.
pub fn seal(key: &Key, mut payload: Vec<u8>) -> Vec<u8> {
    let checksum = checksum(key, &payload);
    payload.reserve_exact(CHECKSUM_LEN);
    payload.extend(checksum);
    payload
}

/// The payload, unless `sealed` was changed or belongs to another key.
pub fn unseal<'a>(key: &Key, sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (payload, stored) = sealed.split_last_chunk()?;
    (*stored == checksum(key, payload)).then_some(payload)
}

fn checksum(key: &Key, payload: &[u8]) -> [u8; CHECKSUM_LEN] {
    let hash = blake3::keyed_hash(&key.0, payload);
    std::array::from_fn(|i| hash.as_bytes()[i])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutate(rng: &mut fastrand::Rng, bytes: &mut Vec<u8>) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..4) {
            0 => bytes[at] ^= 1 << rng.u8(..8),
            1 => bytes.truncate(at),
            2 => bytes.insert(at, rng.u8(..)),
            _ => drop(bytes.remove(at)),
        }
    }

    #[test]
    fn only_the_same_bytes_under_the_same_key_unseal() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut key = Key(std::array::from_fn(|_| rng.u8(..)));
            let payload: Vec<u8> = (0..rng.usize(..80)).map(|_| rng.u8(..)).collect();
            let sealed = seal(&key, payload.clone());
            assert_eq!(unseal(&key, &sealed), Some(&payload[..]));

            let mut changed = sealed.clone();
            mutate(&mut rng, &mut changed);
            assert_eq!(unseal(&key, &changed), None);

            key.0[rng.usize(..32)] ^= 1 << rng.u8(..8);
            assert_eq!(unseal(&key, &sealed), None);
        }
    }
}
