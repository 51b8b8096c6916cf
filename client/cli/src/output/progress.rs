//! The line that shows an upload's progress on a terminal.

use std::io::{self, Write};
use std::sync::Mutex;

use bytesize::ByteSize;
use subtarget_client::Progress;

const WIDTH: usize = 32;

/// The percentage on the screen, if any.
static SHOWN: Mutex<Option<u64>> = Mutex::new(None);

pub(crate) fn show(progress: Progress) {
    let percent = progress.sent_bytes.saturating_mul(100) / progress.total_bytes.max(1);
    if replace(Some(percent)) != Some(percent) {
        draw(&format!(
            "uploading {}: {percent}%",
            ByteSize(progress.total_bytes)
        ));
    }
}

pub(crate) fn clear() {
    if replace(None).is_some() {
        draw("");
    }
}

fn replace(percent: Option<u64>) -> Option<u64> {
    std::mem::replace(&mut *SHOWN.lock().ok()?, percent)
}

fn draw(line: &str) {
    // Progress is a courtesy; the upload goes on without it.
    let _ = io::stderr().write_all(format!("{line:WIDTH$}\r").as_bytes());
}
