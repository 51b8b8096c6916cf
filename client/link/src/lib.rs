//! From a link command, as a build system writes it, to the files and options of `CheckLink`.
//!
//! This crate finds what the linker would read. Whether those files fit is for the rules to say.

mod command;
mod driver;
mod error;
mod file_kind;
pub mod link_line;
mod nesting;
mod program;
mod resolver;
pub mod response_file;
pub mod script;
mod search;

pub use command::Command;
pub use error::Error;
pub use file_kind::{ThinMember, thin_archive_members};
pub use nesting::read_up_to;
pub use resolver::{Link, LinkFile};
