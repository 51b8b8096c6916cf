//! Copying and damaging a stopped store.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Every file below `dir`, in order. Tolerates files that come and go.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut found: Vec<_> = paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    found.sort();
    found
}

pub fn copy_dir(from: &Path, to: &Path) {
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

/// Harms one file of a generation or of the index, and says how.
pub fn damage(rng: &mut fastrand::Rng, dir: &Path) -> String {
    let files = files(dir);
    let db = dir.join("index/db");
    // sled's log has the most ways to go wrong.
    let file = if rng.u8(..3) == 0 {
        &db
    } else {
        rng.choice(&files).unwrap()
    };
    let Some(mut bytes) = fs::read(file).ok().filter(|bytes| !bytes.is_empty()) else {
        return "nothing more".into();
    };
    let used = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
    let start = rng.usize(..=used);
    let span = start..bytes.len().min(start + (1 << rng.u8(..14)));
    let kind = *rng
        .choice(&["flip", "zero", "scramble", "truncate", "remove"])
        .unwrap();
    match kind {
        "flip" => bytes[start] ^= 1 << rng.u8(..8),
        "zero" => bytes[span.clone()].fill(0),
        "scramble" => rng.fill(&mut bytes[span.clone()]),
        _ => bytes.truncate(start),
    }
    match kind {
        "remove" => fs::remove_file(file).unwrap(),
        _ => fs::write(file, bytes).unwrap(),
    }
    format!("{kind} {span:?} of {}", file.display())
}
