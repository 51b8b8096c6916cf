//! File summaries, and the decisions made from them.
//!
//! Everything here is a pure function of its arguments: no I/O, no clock, and no file names.
//! Decisions refer to inputs by position (see [`Text`]), which is what lets a cache share them.

pub mod abi;
pub mod arch;
pub mod check;
mod diagnostic;
mod finding;
pub mod function;
pub mod ir_type;
pub mod kernel;
mod linker;
mod needs;
mod ordered;
pub mod summary;
mod symbol_names;
mod tables;
mod text;
mod toolchain;
pub mod vector;
mod wording;

pub use diagnostic::{Code, Diagnostic, Refusal, RefusalKind, Severity, is_sound};
pub use text::{Text, TextPart};
pub use toolchain::Toolchain;

/// Part of every decision's cache key. Raise it whenever an answer or its wording changes.
pub const VERSION: u32 = 4;
