//! Digests that are remembered between runs.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use crate::support::{Server, command, feed, workspace};

#[test]
fn a_settled_file_is_remembered_and_its_rewriting_is_noticed() {
    let folder = workspace();
    let (path, cache) = (folder.path().join("dsp.ll"), folder.path().join("cache"));
    let server = Server::start(&folder, "");
    let digest_under = |cache: &Path| {
        let line = format!("subtarget upload --server {} dsp.ll", server.address);
        let mut upload = command(&folder, &line);
        let run = feed(upload.env("XDG_CACHE_HOME", cache), b"").expect(0, &[]);
        run.stdout["blake3:".len()..][..64]
            .parse::<blake3::Hash>()
            .unwrap()
    };
    let index = cache.join("subtarget/digests");
    let is_remembered = |hash: blake3::Hash| {
        memchr::memmem::find(&fs::read(&index).unwrap(), hash.as_bytes()).is_some()
    };
    let text = fs::read_to_string(&path).unwrap();
    let hash = blake3::hash(text.as_bytes());
    std::thread::sleep(Duration::from_millis(2100));
    assert_eq!(digest_under(&cache), hash);
    assert!(is_remembered(hash));
    assert_eq!(digest_under(&cache), hash);

    let modified = path.metadata().unwrap().modified().unwrap();
    let rewritten = text.replace("zbb", "zbs");
    fs::write(&path, &rewritten).unwrap();
    File::open(&path).unwrap().set_modified(modified).unwrap();
    let hash = blake3::hash(rewritten.as_bytes());
    assert_eq!(digest_under(&cache), hash);

    fs::write(&index, "damaged").unwrap();
    assert_eq!(digest_under(&cache), hash);
    assert_eq!(digest_under(&path), hash);
}
