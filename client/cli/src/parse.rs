//! Parsers for what build systems write.
//!
//! Each is a pure function of bytes and stands alone, so that a fuzz target can include its file.

pub(crate) mod arguments;
pub(crate) mod elf_header;
pub(crate) mod link_line;
pub(crate) mod script;
pub(crate) mod thin_archive;

#[cfg(test)]
mod tests;
