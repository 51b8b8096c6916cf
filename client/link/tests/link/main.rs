//! Link commands, and the files that they name, without a toolchain.

mod arguments;
mod linkers;
mod mutation;
mod resolution;
mod scripts;
mod support;
