//! Lets files that say the same share one summary.
//!
//! A build has thousands of files and a few dozen ways of compiling them. Rules pass over all
//! summaries several times, which for separate copies is mostly waiting on memory.

use std::sync::{Arc, LazyLock};

use get_size2::GetSize;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::{Deserialize, Deserializer};
use subtarget_rules::summary::FileSummary;

const MAX_BYTES: u64 = 4 << 20;
const USUAL_COUNT: usize = 256;

type Shared = Arc<FileSummary>;

/// This serves the whole process, since a stored value is decoded without any context.
static SEEN: LazyLock<Cache<Shared, Shared, BySize>> =
    LazyLock::new(|| Cache::with_weighter(USUAL_COUNT, MAX_BYTES, BySize));

#[derive(Clone)]
struct BySize;

impl Weighter<Shared, Shared> for BySize {
    fn weight(&self, summary: &Shared, _: &Shared) -> u64 {
        FileSummary::get_size(summary) as u64
    }
}

pub(super) fn share(summary: FileSummary) -> Shared {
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

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Shared, D::Error> {
    FileSummary::deserialize(deserializer).map(share)
}
