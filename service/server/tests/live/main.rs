//! Compares subtarget with the installed clang, llvm-mc and ld.lld, on random targets and links.
//!
//! `SUBTARGET_LIVE_SEED` and `SUBTARGET_LIVE_ROUNDS` replace the fixed seed and the short run.

mod abi;
mod installed;
mod link;
mod round;
mod sections;
mod vocabulary;
