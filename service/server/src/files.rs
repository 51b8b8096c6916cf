//! Files, from their bytes or digests to their records.
//!
//! Every source of bytes ends in [`Ingest`], and every digest is looked up in the [`Catalog`].

mod alike;
mod blob;
mod catalog;
mod claims;
mod code;
mod digest;
mod file_set;
mod identified;
mod ingest;
pub(crate) mod keys;
mod local_file;
mod mapping;
mod records;
mod sources;
mod spool;

pub(crate) use blob::Blob;
pub(crate) use catalog::Catalog;
pub(crate) use digest::Digest;
pub(crate) use file_set::{Files, Wants};
pub(crate) use identified::Identified;
pub(crate) use ingest::Ingest;
pub(crate) use records::Rejection;
pub(crate) use sources::{Source, read_in_process};
pub(crate) use spool::Spool;
