//! From a link command, as a build system writes it, to the files and options of `CheckLink`.
//!
//! This crate finds what the linker would read. Whether those files fit is for the rules to say.

mod command;
mod compiler;
pub mod digest_line;
mod driver;
mod environment;
mod error;
mod files;
mod link;
pub mod link_line;
mod linker;
mod nesting;
mod outputs;
mod program;
mod resolver;
pub mod response_file;
mod runtime;
pub mod script;
mod search;
mod stand_ins;
mod thin_archive;
mod wrappers;

pub use command::{Command, Settings};
pub use compiler::{CompileCommand, Described};
pub use driver::{Driver, DryRun};
pub use environment::Environment;
pub use error::{Error, ErrorKind};
pub use files::is_pipe;
pub use link::{Link, LinkFile};
pub use linker::{Flavor, Linker};
pub use stand_ins::{SharedLibrary, StandIns};
pub use thin_archive::{ThinMember, thin_archive_members};
