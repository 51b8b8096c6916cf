//! What can be measured, and what all measurements share.

mod demangle;
mod files;
mod growth;
mod hits;
mod instructions;
mod link;
mod native;
mod redis;
mod served;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::peers::Peers;
use crate::process::cpu_seconds;
use crate::subtarget::Subtarget;
use crate::table::{Row, percentile};
use crate::workloads::Workloads;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Selection {
    /// `check` of a program that links much of LLVM
    CheckLarge,
    /// The same through a server, unchanged and with one object changed
    CheckServed,
    /// `check` of a small dynamic C++ program
    CheckSmall,
    /// `check` of a static C program
    CheckStatic,
    /// `check` of 100 ThinLTO modules
    CheckLto,
    /// `inspect` of the instructions of two libraries
    Instructions,
    /// `merge` of many ThinLTO modules
    Modules,
    /// `merge` of one large module
    Large,
    /// `merge` of its IR text
    Text,
    /// `attributes` of glibc's archive
    Archive,
    /// Demangling in process
    Demangle,
    /// Unary cache hits
    Unary,
    /// Cache hits on a stream
    Stream,
    /// `merge --server` of known modules
    Warm,
    /// `merge --server` with an empty store
    Cold,
    /// A new combination of 10,000 known digests
    Digests,
    /// The latency of hits, with and without large uploads
    Latency,
    /// The memory of an idle server
    Idle,
    /// Time and memory at ten times the input
    Growth,
    /// Time and memory of `check` for 3,000 and 30,000 real objects
    GrowthObjects,
}

impl Selection {
    pub(crate) fn name(self) -> String {
        let value = self.to_possible_value().expect("no variant is skipped");
        value.get_name().to_owned()
    }

    pub(crate) fn measure(self, bench: &Bench) -> Result<Vec<Row>> {
        match self {
            Self::CheckLarge => native::large(bench),
            Self::CheckServed => native::served(bench),
            Self::CheckSmall => native::small(bench),
            Self::CheckStatic => link::static_program(bench),
            Self::CheckLto => link::thin_lto(bench),
            Self::Instructions => instructions::measure(bench),
            Self::Modules => files::modules(bench),
            Self::Large => files::large(bench),
            Self::Text => files::text(bench),
            Self::Archive => link::archive(bench),
            Self::Demangle => demangle::measure(bench),
            Self::Unary => hits::unary(bench),
            Self::Stream => hits::stream(bench),
            Self::Warm => served::warm(bench),
            Self::Cold => served::cold(bench),
            Self::Digests => served::digests(bench),
            Self::Latency => hits::latency(bench),
            Self::Idle => served::idle(bench),
            Self::Growth => growth::measure(bench),
            Self::GrowthObjects => growth::real_objects(bench),
        }
    }
}

pub(crate) struct Bench {
    pub subtarget: Subtarget,
    pub workloads: Workloads,
    pub peers: Peers,
    pub scratch: PathBuf,
    pub runs: usize,
}

impl Bench {
    /// The median of each figure. One run measures every side, so that noise falls on all alike.
    fn medians<const N: usize>(
        &self,
        mut run: impl FnMut() -> Result<[f64; N]>,
    ) -> Result<[f64; N]> {
        let runs = (0..self.runs).map(|_| run()).collect::<Result<Vec<_>>>()?;
        let column = |at| runs.iter().map(|run| run[at]).collect();
        Ok(std::array::from_fn(|at| percentile(column(at), 50)))
    }

    /// The CPU seconds of two commands.
    fn race(&self, first: &mut Command, second: &mut Command) -> Result<[f64; 2]> {
        self.medians(|| Ok([cpu_seconds(first)?, cpu_seconds(second)?]))
    }
}
