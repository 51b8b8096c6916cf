//! What build systems write: response files and link lines, linker and version scripts, thin
//! archives, and lists of digests.

#![no_main]

use std::hint::black_box;

use subtarget_link::digest_line::Line;
use subtarget_link::{DryRun, Flavor, link_line, response_file, script};
use subtarget_readers::{ThinArchive, decode_text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    black_box(ThinArchive::parse(bytes).ok());
    let text = decode_text(bytes);
    black_box(script::is_script(&text));
    black_box(script::parse(&text, script::Place::Top).ok());
    black_box(script::parse_versions(&text).ok());
    black_box(Line::parse_all(&text).ok());
    black_box(DryRun::parse(&text).map(|run| run.target()).ok());
    if let Ok(arguments) = response_file::split(&text) {
        for flavor in [Flavor::Gnu, Flavor::Gold, Flavor::Lld, Flavor::Mold] {
            black_box(link_line::parse(&arguments, flavor, &|_| false, &|_| false).ok());
        }
    }
});
