//! The committed store of each format opens whole.

use std::{env, path::PathBuf};

use subtarget_cache::{STORE_FORMAT, Tier};
use subtarget_testkit::copy_dir;

use crate::support::{MIB, Scratch, Set};

/// Format 1 stores the two sets in different ways.
const CONTENTS: [Set; 2] = [Set(0..20, 32), Set(20..24, 400)];

fn fixture(format: u32) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../../migrations/fixtures/format-{format}"))
}

/// With `WRITE_FIXTURE` set, first writes the current format's fixture if there is none.
#[tokio::test]
async fn every_format_opens_whole() {
    if env::var_os("WRITE_FIXTURE").is_some() && !fixture(STORE_FORMAT).exists() {
        let scratch = Scratch::limited(2 * MIB, 0);
        // The filler completes a generation, so that the index is part of the fixture.
        let [first, second] = CONTENTS;
        for set in [first, Set(100..101, 33_000), second] {
            scratch.fill(&[set]).await;
        }
        copy_dir(scratch.dir(), &fixture(STORE_FORMAT));
    }
    for format in 1..=STORE_FORMAT {
        let scratch = Scratch::new();
        copy_dir(&fixture(format), scratch.dir());
        let cache = scratch.open().await;
        for set in CONTENTS {
            set.expect(&cache, Some(Tier::Disk)).await;
        }
        assert_eq!(cache.stats().damaged_generations, 0);
    }
}
