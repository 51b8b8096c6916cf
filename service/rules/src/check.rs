//! The questions about files that are to be linked together.

mod analysis;
pub mod attributes;
pub mod code_use;
pub mod link;
pub mod merge;
pub mod policy;
