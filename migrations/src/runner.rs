//! Decides what a directory is, and steps it to the current format.

use std::{ffi::OsString, fs, io, path::Path};

use crate::{Error, Step, marker};

/// A fresh ext4 volume has this at its root.
const FILE_SYSTEM_ENTRY: &str = "lost+found";

pub(crate) const fn format_after(steps: &[Step]) -> u32 {
    steps.len() as u32 + 1
}

pub(crate) fn bring_up_to_date(dir: &Path, steps: &[Step]) -> Result<(), Error> {
    let supported = format_after(steps);
    let names = list(dir).map_err(Error::io(dir))?;
    match names.iter().filter_map(|name| marker::parse(name)).max() {
        Some(found) if found > supported => Err(Error::Newer {
            dir: dir.to_owned(),
            found,
            supported,
        }),
        Some(found) => migrate(dir, found, steps),
        None => match names
            .into_iter()
            .filter(|name| name != FILE_SYSTEM_ENTRY)
            .min()
        {
            Some(entry) => Err(Error::NotAStore {
                dir: dir.to_owned(),
                entry: entry.into(),
            }),
            None => marker::create(dir, supported).map_err(Error::io(dir)),
        },
    }
}

fn list(dir: &Path) -> io::Result<Vec<OsString>> {
    fs::read_dir(dir)?
        .map(|entry| Ok(entry?.file_name()))
        .collect()
}

fn migrate(dir: &Path, found: u32, steps: &[Step]) -> Result<(), Error> {
    for (from, step) in (1..).zip(steps).filter(|(from, _)| *from >= found) {
        step(dir)
            .and_then(|()| marker::advance(dir, from))
            .map_err(|cause| Error::Step {
                dir: dir.to_owned(),
                from,
                cause,
            })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TO_2: Step = |dir| fs::rename(dir.join("one"), dir.join("two"));
    const TO_3: Step = |dir| fs::rename(dir.join("two"), dir.join("three"));
    const FAILS: Step = |_| Err(io::Error::other("out of luck"));

    #[track_caller]
    fn check(before: &[&str], steps: &[Step], after: &[&str], error: Option<&str>) {
        let dir = tempfile::tempdir().unwrap();
        for name in before {
            fs::write(dir.path().join(name), "").unwrap();
        }
        let message = bring_up_to_date(dir.path(), steps)
            .err()
            .map(|error| error.to_string());
        match (&message, error) {
            (Some(message), Some(part)) => assert!(message.contains(part), "{message}"),
            _ => assert_eq!(message.as_deref(), error),
        }
        let mut names = list(dir.path()).unwrap();
        names.sort();
        assert_eq!(names, after);
    }

    #[test]
    fn an_empty_directory_starts_at_the_latest_format() {
        check(&[], &[], &["subtarget-format-1"], None);
        check(&[], &[FAILS, FAILS], &["subtarget-format-3"], None);
        check(
            &["lost+found"],
            &[],
            &["lost+found", "subtarget-format-1"],
            None,
        );
    }

    #[test]
    fn only_the_outstanding_steps_run_and_in_order() {
        let done = ["subtarget-format-3", "three"];
        check(&["one", "subtarget-format-1"], &[TO_2, TO_3], &done, None);
        check(&["two", "subtarget-format-2"], &[FAILS, TO_3], &done, None);
        check(&done, &[FAILS, FAILS], &done, None);
    }

    #[test]
    fn a_failed_step_leaves_the_format_before_it() {
        let (before, after) = (["one", "subtarget-format-1"], ["subtarget-format-2", "two"]);
        check(
            &before,
            &[TO_2, FAILS],
            &after,
            Some("from store format 2: out of luck"),
        );
    }

    #[test]
    fn a_newer_store_is_refused_untouched() {
        let store = ["one", "subtarget-format-3"];
        check(
            &store,
            &[TO_2],
            &store,
            Some("format 3, from a newer release"),
        );
    }

    #[test]
    fn other_directories_are_refused_untouched() {
        for name in [
            "notes.txt",
            ".git",
            "subtarget-format-0",
            "subtarget-format-x",
        ] {
            check(&[name], &[], &[name], Some(name));
        }
    }
}
