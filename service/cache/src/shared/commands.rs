//! Our keys' names in Valkey, and batched commands on them.
//!
//! A name's hash tag is the key's first byte, so any number of keys fall into
//! at most 256 cluster slots. Each slot's commands are one pipeline, and all
//! pipelines are sent without waiting for one another.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::try_join_all;
use redis::{FromRedisValue, Pipeline, RedisResult};

use super::connection::{Connection, Node};
use crate::Key;

const KEYS_PER_SCAN: usize = 2048;

/// The number is that of the values' stored form. It changes apart from the data directory's format.
const PREFIX: &str = "subtarget:1:";

fn name(key: &Key) -> String {
    let mut digits = [0; 64];
    hex::encode_to_slice(key.0, &mut digits).expect("two digits a byte");
    let digits = String::from_utf8_lossy(&digits);
    format!("{PREFIX}{{{}}}{}", &digits[..2], &digits[2..])
}

fn key_named(name: &[u8]) -> Option<Key> {
    let (tag, rest) = str::from_utf8(name)
        .ok()?
        .strip_prefix(PREFIX)?
        .strip_prefix('{')?
        .split_once('}')?;
    Some(Key(hex::FromHex::from_hex([tag, rest].concat()).ok()?))
}

/// Runs `build` on the positions of each slot's keys. Returns those positions with the slot's reply.
async fn per_slot<T: FromRedisValue>(
    connection: Connection,
    keys: &[Key],
    build: impl Fn(&mut Pipeline, &[usize]),
) -> RedisResult<Vec<(Vec<usize>, T)>> {
    let mut slots = BTreeMap::<u8, Vec<usize>>::new();
    for (position, key) in keys.iter().enumerate() {
        slots.entry(key.0[0]).or_default().push(position);
    }
    let mut requests = Vec::new();
    for positions in slots.into_values() {
        let mut pipeline = Pipeline::new();
        build(&mut pipeline, &positions);
        let reply = connection.clone().run(pipeline);
        requests.push(async { Ok((positions, reply.await?)) });
    }
    try_join_all(requests).await
}

fn names(keys: &[Key], positions: &[usize]) -> Vec<String> {
    positions
        .iter()
        .map(|&position| name(&keys[position]))
        .collect()
}

pub(super) async fn get(connection: Connection, keys: &[Key]) -> RedisResult<Vec<Option<Vec<u8>>>> {
    let replies = per_slot::<(Vec<Option<Vec<u8>>>,)>(connection, keys, |pipeline, positions| {
        pipeline.cmd("MGET").arg(names(keys, positions));
    });
    let replies = replies.await?.into_iter();
    let replies = replies.map(|(positions, (reply,))| (positions, reply));
    Ok(in_order(keys.len(), replies))
}

/// The length of each key's value, which is zero if there is none.
pub(super) async fn lengths(connection: Connection, keys: &[Key]) -> RedisResult<Vec<u64>> {
    let replies = per_slot::<Vec<u64>>(connection, keys, |pipeline, positions| {
        for name in names(keys, positions) {
            pipeline.cmd("STRLEN").arg(name);
        }
    });
    Ok(in_order(keys.len(), replies.await?))
}

fn in_order<T: Clone + Default>(
    count: usize,
    replies: impl IntoIterator<Item = (Vec<usize>, Vec<T>)>,
) -> Vec<T> {
    let mut ordered = vec![T::default(); count];
    for (positions, reply) in replies {
        for (position, value) in positions.into_iter().zip(reply) {
            ordered[position] = value;
        }
    }
    ordered
}

pub(super) async fn set(
    connection: Connection,
    values: &[(Key, Vec<u8>)],
    expiry: Duration,
) -> RedisResult<Vec<()>> {
    let keys: Vec<Key> = values.iter().map(|(key, _)| *key).collect();
    let replies = per_slot::<()>(connection, &keys, |pipeline, positions| {
        for (key, value) in positions.iter().map(|&position| &values[position]) {
            pipeline
                .cmd("SET")
                .arg(name(key))
                .arg(value)
                .arg("PX")
                .arg(expiry.as_millis() as u64);
        }
    });
    replies.await.map(|_| Vec::new())
}

/// Restarts the keys' expiry, and returns those that Valkey does not have.
pub(super) async fn renew(
    connection: Connection,
    keys: &[Key],
    expiry: Duration,
) -> RedisResult<Vec<Key>> {
    let replies = per_slot::<Vec<bool>>(connection, keys, |pipeline, positions| {
        for name in names(keys, positions) {
            pipeline
                .cmd("PEXPIRE")
                .arg(name)
                .arg(expiry.as_millis() as u64);
        }
    });
    let replies = replies
        .await?
        .into_iter()
        .flat_map(|(positions, reply)| positions.into_iter().zip(reply));
    Ok(replies
        .filter(|(_, exists)| !exists)
        .map(|(position, _)| keys[position])
        .collect())
}

pub(super) async fn delete(connection: Connection, keys: &[Key]) -> RedisResult<Vec<()>> {
    let replies = per_slot::<()>(connection, keys, |pipeline, positions| {
        pipeline.cmd("UNLINK").arg(names(keys, positions));
    });
    replies.await.map(|_| Vec::new())
}

/// Some of our keys on `node`, and the cursor for more. The first cursor is zero.
pub(super) async fn scan(
    connection: Connection,
    node: &Node,
    cursor: u64,
) -> RedisResult<(Vec<Key>, Option<u64>)> {
    let mut scan = redis::cmd("SCAN");
    scan.arg(cursor)
        .arg("MATCH")
        .arg(format!("{PREFIX}*"))
        .arg("COUNT")
        .arg(KEYS_PER_SCAN);
    let (cursor, names): (u64, Vec<Vec<u8>>) = connection.run_on(node, scan).await?;
    Ok((
        names.iter().filter_map(|name| key_named(name)).collect(),
        Some(cursor).filter(|&cursor| cursor != 0),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_the_format_and_a_hash_tag() {
        let key = Key(std::array::from_fn(|i| 0xe0 + i as u8));
        let expected =
            "subtarget:1:{e0}e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff";
        assert_eq!(name(&key), expected);
        assert_eq!(key_named(expected.as_bytes()), Some(key));
        assert_eq!(key_named(expected.replace(":1:", ":2:").as_bytes()), None);
        assert_eq!(key_named(b"subtarget:1:{e0}notes"), None);
    }
}
