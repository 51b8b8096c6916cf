//! Lets files that say the same share one summary.
//!
//! A build has thousands of files and a few dozen ways of compiling them. Rules pass over all
//! summaries several times, which for separate copies is mostly waiting on memory.

use std::sync::{Arc, LazyLock};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::{Deserialize, Deserializer};
use subtarget_rules::summary::FileSummary;

use crate::footprint::Footprint;

const MAX_BYTES: u64 = 4 << 20;
const USUAL_COUNT: usize = 256;

type Shared = Arc<FileSummary>;

/// For the whole process, since a stored value is decoded without any context.
static SEEN: LazyLock<Cache<Shared, Shared, ByFootprint>> =
    LazyLock::new(|| Cache::with_weighter(USUAL_COUNT, MAX_BYTES, ByFootprint));

#[derive(Clone)]
struct ByFootprint;

impl Weighter<Shared, Shared> for ByFootprint {
    fn weight(&self, summary: &Shared, _: &Shared) -> u64 {
        (size_of::<FileSummary>() + summary.modules.heap_bytes()) as u64
    }
}

pub(crate) fn share(summary: FileSummary) -> Shared {
    // Archives are rarely alike, and their members lie side by side anyway.
    if summary.modules.len() != 1 {
        return Arc::new(summary);
    }
    SEEN.get(&summary).unwrap_or_else(|| {
        let summary = Arc::new(summary);
        SEEN.insert(summary.clone(), summary.clone());
        summary
    })
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Shared, D::Error> {
    FileSummary::deserialize(deserializer).map(share)
}
