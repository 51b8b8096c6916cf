//! The guard on `subtarget_rules::VERSION`: an answer must not change while cache keys stay.
//!
//! `answers/` holds each question with its answer, so a diff shows what a change of rule does.

mod files;
mod links;
mod modules;
mod transcript;
mod without_files;
