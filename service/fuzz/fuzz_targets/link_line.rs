//! What build systems write: response files and link lines, linker scripts, and thin archives.

#![no_main]

use std::hint::black_box;

#[allow(dead_code, reason = "the command line reads more of the results")]
#[path = "../../../client/cli/src/parse"]
mod parse {
    pub(crate) mod arguments;
    pub(crate) mod elf_header;
    pub(crate) mod link_line;
    pub(crate) mod script;
    pub(crate) mod thin_archive;
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    black_box(parse::thin_archive::members(bytes).ok());
    black_box(parse::elf_header::parse(bytes));
    let text = subtarget_input::decode_text(bytes.to_vec());
    black_box(parse::script::is_script(&text));
    black_box(parse::script::parse(&text).ok());
    if let Ok(arguments) = parse::arguments::split(&text) {
        black_box(parse::link_line::parse(&arguments).ok());
    }
});
