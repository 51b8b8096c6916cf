//! Adds to a list that the parallel steps of a build share.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use subtarget_link::digest_line::{Line, STEP_FOLDER_END};

/// A process that is stopped while it holds the lock must not hold up the build.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(100);

/// One write in append mode is whole on a local file system. The lock is for NFS, and for readers.
pub(crate) fn append(list: &Path, lines: &[Line]) -> io::Result<()> {
    let mut text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let mut options = File::options();
    let mut file = options.read(true).append(true).create(true).open(list)?;
    lock_briefly(|| file.try_lock());
    let mut last = *b"\n";
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    if last != *b"\n" {
        text.insert(0, '\n');
    }
    file.write_all(text.as_bytes())
}

/// The caller goes on without the lock if it cannot be had.
pub(super) fn lock_briefly(try_lock: impl Fn() -> Result<(), TryLockError>) {
    let start = Instant::now();
    while matches!(try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < LONGEST_LOCK_WAIT
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// How `list` names a file of this step. Steps in different folders write files of one name, so the
/// way from the list to the working folder comes first.
pub(crate) fn path_in_list(list: &Path, file: &Path) -> io::Result<PathBuf> {
    let here = std::env::current_dir()?;
    let way = here.strip_prefix(super::folder_of(list)?).unwrap_or(&here);
    if file.is_absolute() || way.as_os_str().is_empty() {
        return Ok(file.to_owned());
    }
    let parts = [way.as_os_str(), STEP_FOLDER_END.as_ref(), file.as_os_str()];
    Ok(std::ffi::OsString::from_iter(parts).into())
}
