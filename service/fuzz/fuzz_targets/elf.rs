//! ELF files with their attribute sections and notes, archives, and the rules on what they say.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"\x7fELF") && !bytes.starts_with(b"!<") {
        return Corpus::Reject;
    }
    subtarget_fuzz::check_file(bytes);
    Corpus::Keep
});
