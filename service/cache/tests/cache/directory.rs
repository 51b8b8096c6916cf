//! The data directory: who may read it, and what happens when somebody clears it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use subtarget_cache::Tier;
use subtarget_migrations::files::remove;
use subtarget_testkit::{eventually, files};

use crate::support::{MIB, Scratch, Set};

#[tokio::test]
async fn a_new_store_is_its_owners_alone() {
    for exists in [false, true] {
        let scratch = Scratch::limited(2 * MIB, 0);
        if exists {
            fs::create_dir(scratch.dir()).unwrap();
            fs::set_permissions(scratch.dir(), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for first in [0, 100] {
            scratch.fill(&[Set(first..first + 100, 1000)]).await;
        }
        let dirs = [scratch.dir().to_owned(), scratch.dir().join("index")];
        for path in files(scratch.dir()).into_iter().chain(dirs) {
            let mode = path.metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0, "{path:?}");
        }
    }
}

fn empty(dir: &Path) {
    for entry in Vec::from_iter(fs::read_dir(dir).unwrap()) {
        // The server may be writing there already.
        let _ = remove(&entry.unwrap().path());
    }
}

fn move_away(dir: &Path) {
    fs::rename(dir, dir.with_extension("old")).unwrap();
}

#[tokio::test]
async fn a_directory_that_is_emptied_or_removed_under_a_server_becomes_a_store_again() {
    for clear in [empty, move_away] {
        let scratch = Scratch::limited(8 * MIB, 64 * MIB);
        let (before, after) = (Set(0..500, 1000), Set(500..1000, 1000));
        scratch.fill(std::slice::from_ref(&before)).await;
        let cache = scratch.open().await;
        clear(scratch.dir());
        eventually("it notices", async || before.known(&cache).await == 0).await;
        // A purge waits until the writer has opened the store again.
        cache.purge(Some(&[])).await.unwrap();
        assert!(scratch.refusal().await.contains("in use"));
        after.put(&cache).await;
        let cache = scratch.reopen(cache).await;
        after.expect(&cache, Some(Tier::Disk)).await;
    }
}

#[tokio::test]
async fn writes_straight_after_the_directory_is_emptied_leave_a_store_that_opens() {
    let scratch = Scratch::limited(8 * MIB, 0);
    let cache = scratch.open().await;
    empty(scratch.dir());
    Set(0..500, 1000).put(&cache).await;
    let cache = scratch.reopen(cache).await;
    Set(400..500, 1000).expect(&cache, Some(Tier::Disk)).await;
}
