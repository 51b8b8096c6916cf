//! Opens sled databases, which every format has.

use std::{
    fs, io,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use crate::{
    fault::{Fault, contain},
    files,
};

/// sled's background threads hold its lock for a moment after it is dropped.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOCK_POLL: Duration = Duration::from_millis(5);

/// Opens or creates the database in `dir`, for its owner alone. It flushes only when asked to.
pub fn open(dir: &Path, segment_bytes: usize, cache_bytes: u64) -> Result<sled::Db, Fault> {
    let attempt = || {
        fs::create_dir_all(dir)?;
        files::make_private(dir)?;
        remove_unfinished_snapshots(dir)?;
        let db = sled::Config::new()
            .path(dir)
            .segment_size(segment_bytes)
            .cache_capacity(cache_bytes)
            .flush_every_ms(None)
            .open()?;
        for entry in fs::read_dir(dir)? {
            files::make_private(&entry?.path())?;
        }
        Ok(db)
    };
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match contain(attempt) {
            Err(Fault::Locked) if Instant::now() < deadline => thread::sleep(LOCK_POLL),
            outcome => return outcome,
        }
    }
}

/// sled writes a snapshot as it opens. Killed or out of space meanwhile, it
/// would take the half-written one for the newest, and report corruption.
fn remove_unfinished_snapshots(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.extension().is_some_and(|end| end == "generating") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
