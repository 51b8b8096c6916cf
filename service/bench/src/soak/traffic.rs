//! The soak's calls, each with an answer that is known beforehand.

use std::fs;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use prost::Message;
use subtarget_proto::v1::{
    DemangleVectorNamesRequest, InspectModulesRequest, Module, VectorName, module::Source,
};

use crate::needs::agree;
use crate::subtarget::Server;

const HOT_ENTRIES: u64 = 100;
const BATCH_ENTRIES: u64 = 32;

/// Makes decisions that were never made before.
#[derive(Default)]
pub(super) struct Writer {
    pub entries: u64,
    /// Of the decisions, as encoded.
    pub bytes: u64,
}

impl Writer {
    pub(super) fn write_batch(&mut self, server: &Server) -> Result<()> {
        let first = HOT_ENTRIES + self.entries;
        let outcome = decide(server, first..first + BATCH_ENTRIES)?;
        ensure!(outcome.hits == 0, "a new call was a cache hit");
        self.entries += BATCH_ENTRIES;
        self.bytes += outcome.bytes;
        Ok(())
    }
}

/// Decisions and uploaded modules that stay in use.
pub(super) struct HotSet {
    /// Each is named after the function that it defines.
    modules: Vec<Module>,
    rng: Rng,
}

impl HotSet {
    pub(super) fn store(server: &Server) -> Result<Self> {
        decide(server, 0..HOT_ENTRIES)?;
        let folder = tempfile::tempdir()?;
        let names: Vec<_> = (0..HOT_ENTRIES).map(|it| format!("hot{it}")).collect();
        let paths: Vec<_> = names.iter().map(|it| folder.path().join(it)).collect();
        for (name, path) in names.iter().zip(&paths) {
            let text = format!("target triple = \"riscv64\"\ndefine void @{name}() {{ ret void }}");
            fs::write(path, text)?;
        }
        let upload = server.runtime.block_on(server.client.upload(&paths))?;
        let uploaded = names.into_iter().zip(upload.response.files);
        let modules = uploaded.map(|(name, file)| Module {
            name,
            source: file.digest.map(Source::Digest),
        });
        Ok(Self {
            modules: modules.collect(),
            rng: Rng::with_seed(1),
        })
    }

    pub(super) fn read(&mut self, server: &Server) -> Result<()> {
        let lost = HOT_ENTRIES - decide(server, 0..HOT_ENTRIES)?.hits;
        ensure!(lost == 0, "{lost} hot decisions were evicted");

        // In a new order, the answer has to come from the modules' summaries.
        self.rng.shuffle(&mut self.modules);
        let modules = self.modules.clone();
        let answer = server.query(InspectModulesRequest { modules });
        let summaries = answer.context("the hot modules cannot be read")?.modules;
        let groups = summaries.iter().flat_map(|it| &it.function_groups);
        let functions: Vec<_> = groups.flat_map(|group| &group.functions).collect();
        let expected = self.modules.iter().map(|module| &module.name).collect();
        agree("the hot modules", functions, expected)
    }
}

#[derive(Default)]
struct Outcome {
    hits: u64,
    bytes: u64,
}

/// Asks the questions with these numbers, and checks every answer.
fn decide(server: &Server, numbers: std::ops::Range<u64>) -> Result<Outcome> {
    let scalars: Vec<_> = numbers.map(scalar_names).collect();
    let vector_name = |scalar| VectorName {
        mangled: format!("_ZGVdN4v_{scalar}"),
        ..Default::default()
    };
    let requests = scalars.iter().map(|names| DemangleVectorNamesRequest {
        names: names.iter().map(vector_name).collect(),
        ..Default::default()
    });
    let answers = server
        .runtime
        .block_on(server.client.query_many(requests.collect()))?;

    let mut outcome = Outcome::default();
    for (answer, expected) in answers.into_iter().zip(&scalars) {
        let mut answer = answer?;
        outcome.hits += u64::from(answer.cache.take().is_some_and(|cache| cache.hit));
        outcome.bytes += answer.encoded_len() as u64;
        let demangled = answer.functions.into_iter().map(|it| it.scalar_name);
        agree("a decision", &demangled.collect(), expected)?;
    }
    Ok(outcome)
}

/// Gives decisions from about 100 bytes to 25 kB, most of them small.
fn scalar_names(number: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(number);
    let count = 1 << rng.u8(..9);
    let names = (0..count).map(|_| format!("f{number}_{:032x}", rng.u128(..)));
    names.collect()
}
