use subtarget_link::script::{self, Place};
use subtarget_link::{Flavor, response_file};

use crate::arguments::parse;
use crate::scripts::FIRMWARE;

/// Calls `accepts` on damaged copies of `seed`, of which it must take some and refuse some.
fn mutate(seed: &[u8], accepts: impl Fn(&[u8]) -> bool) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut outcomes = [0; 2];
    for _ in 0..2000 {
        let mut bytes = seed.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=bytes.len());
            let end = bytes.len().min(at + random.usize(..4));
            match random.u8(..8) {
                0 => bytes.truncate(at),
                1..4 => drop(bytes.splice(at..end, [random.u8(..)])),
                _ => drop(bytes.splice(at..end, random.choice(seed).copied())),
            }
        }
        outcomes[usize::from(accepts(&bytes))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

#[test]
fn damaged_link_lines_are_read_or_refused() {
    let seed = br#"-m elf -L"a b" --push-state -l:c -e d --wrap=e -z x --pop-state -T f -"#;
    mutate(seed, |bytes| {
        let arguments = response_file::split(bytes);
        arguments.is_ok_and(|arguments| parse(&arguments, Flavor::Gnu).is_ok())
    });
}

#[test]
fn damaged_scripts_are_read_or_refused() {
    mutate(FIRMWARE.as_bytes(), |bytes| {
        script::is_script(bytes) & script::parse(bytes, Place::Top).is_ok()
    });
}
