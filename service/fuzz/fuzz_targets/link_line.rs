//! What build systems write: response files and link lines, linker scripts, and thin archives.

#![no_main]

use std::hint::black_box;

use subtarget_link::{Flavor, link_line, response_file, script};
use subtarget_readers::{ThinArchive, decode_text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    black_box(ThinArchive::parse(bytes).ok());
    let text = decode_text(bytes);
    black_box(script::is_script(&text));
    black_box(script::parse(&text, script::Place::Top).ok());
    if let Ok(arguments) = response_file::split(&text) {
        for flavor in [Flavor::Gnu, Flavor::Lld] {
            black_box(link_line::parse(&arguments, flavor, &|_| false, &|_| false).ok());
        }
    }
});
