//! Answers requests.
//!
//! `pipeline` takes a [`Question`] from its request to its response. `cached` runs it for a server,
//! behind the cache, and `in_process` runs it for the command line.

mod cached;
mod decision;
mod in_process;
pub(crate) mod lookup;
mod method;
mod naming;
mod pipeline;
mod question;
mod reply;
mod verdict;
pub(crate) mod wire;

pub(crate) use cached::Engine;
pub use in_process::answer_locally;
pub(crate) use method::{METHODS, Method};
pub(crate) use naming::Names;
pub(crate) use question::{Context, Question};
pub(crate) use reply::{Answer, Reply};
