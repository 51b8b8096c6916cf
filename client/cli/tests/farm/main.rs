//! What an operator relies on, shown with real processes on loopback.
//!
//! Every answer is compared with the one computed in process, without a cache.

mod access;
mod certificates;
mod crashes;
mod deploy;
mod lifecycle;
mod monitoring;
mod outages;
mod patience;
mod process;
mod repair;
mod replica;
mod sharing;
mod verdicts;
mod work;
