//! Compares subtarget with the installed compilers, assemblers and linkers, on random cases.
//!
//! `SUBTARGET_LIVE_SEED` and `SUBTARGET_LIVE_ROUNDS` replace the fixed seed and the short run.
//! `SUBTARGET_LIVE_ALL_RELEASES` adds the releases that `.ci/install-llvm-releases` brings.

mod abi;
mod arm;
mod baselines;
mod flags;
mod functions;
mod gnu_sections;
mod installed;
mod link;
mod linkers;
mod pool;
mod round;
mod sections;
mod symbols;
mod vocabulary;
