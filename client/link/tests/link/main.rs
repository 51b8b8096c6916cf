//! Link commands, and the files that they name, without a toolchain.

mod parsing;
mod resolution;
