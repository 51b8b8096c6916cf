//! Values from the store or from Valkey: the seal, each kind of record, and the rules on them.

#![no_main]

use subtarget_fuzz::{Records, ask_every_rule};
use subtarget_rules::summary::{from_bytes, to_bytes};

#[path = "../../cache/src/seal.rs"]
mod seal;

/// All that `seal` needs of its crate.
struct Key([u8; 32]);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let key = Key([7; 32]);
    if let Some(payload) = seal::unseal(&key, bytes) {
        assert_eq!(seal::seal(&key, payload.to_vec()), bytes);
    }

    let Some(records) = from_bytes::<Records>(bytes) else {
        return;
    };
    assert_eq!(from_bytes(&to_bytes(&records)).as_ref(), Some(&records));
    if records.cover_every_module() {
        ask_every_rule(&records, bytes.len());
    }
});
