//! Bitcode, bare or wrapped, and the rules on what it says.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"BC") && !bytes.starts_with(b"\xde\xc0") {
        return Corpus::Reject;
    }
    subtarget_fuzz::check_file(bytes);
    Corpus::Keep
});
