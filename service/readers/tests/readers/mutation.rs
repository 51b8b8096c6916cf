//! Damaged copies of the fixtures: none may panic, hang, or spoil what a reader remembers.

use std::env;

use fastrand::Rng;
use subtarget_readers::{Depth, Kinds, Reader, read_code};

use crate::{FIXTURES, fixture, read};

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..bytes.len());
    let end = (at + random.usize(1..=8)).min(bytes.len());
    match random.u8(..8) {
        0 => bytes[at..end].fill(0),
        1 => bytes[at..end].fill(0xff),
        2 => random.fill(&mut bytes[at..end]),
        3 => bytes.insert(at, *random.choice(b"{}()<>[]\"!@%#;=,").unwrap()),
        4 => {
            let to = random.usize(..=bytes.len() - (end - at));
            bytes.copy_within(at..end, to);
        }
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
}

/// `SUBTARGET_MUTATIONS` sets the number of copies of each fixture, for a longer run.
#[test]
fn damaged_files_read_the_same_with_and_without_memos() {
    let rounds = env::var("SUBTARGET_MUTATIONS").map_or(300, |count| count.parse().unwrap());
    let (mut random, mut reader) = (Rng::with_seed(1), Reader::default());
    for name in FIXTURES {
        let original = fixture(name);
        for round in 0..rounds {
            let mut bytes = original.clone();
            (0..random.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
            let remembering = reader.read(&bytes, Kinds::ALL);
            assert_eq!(remembering, read(&bytes), "{name}, round {round}");
            // What is read on demand in process must be what a server stores.
            let [shallow, deep] = [Depth::Survey, Depth::Paths].map(|it| read_code(&bytes, it));
            assert_eq!(shallow.survey, deep.survey, "{name}, round {round}");
        }
    }
}

#[test]
fn truncated_binary_files_are_refused_or_lose_nothing() {
    let is_one_binary = |name: &&str| !name.ends_with(".ll") && !name.ends_with(".a");
    for name in FIXTURES.into_iter().filter(is_one_binary) {
        let bytes = fixture(name);
        let whole = read(&bytes).unwrap();
        for length in 0..bytes.len() {
            if let Ok(facts) = read(&bytes[..length]) {
                assert_eq!(facts, whole, "{name}, cut to {length}");
            }
        }
    }
}
