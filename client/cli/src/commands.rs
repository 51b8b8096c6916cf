//! A module for each subcommand: its options, its request, and its answer put for people.

pub(crate) mod abi;
pub(crate) mod admin;
pub(crate) mod attributes;
pub(crate) mod check;
pub(crate) mod decision;
pub(crate) mod demangle;
pub(crate) mod inline;
pub(crate) mod inspect;
pub(crate) mod kernels;
pub(crate) mod library;
pub(crate) mod merge;
pub(crate) mod upload;
