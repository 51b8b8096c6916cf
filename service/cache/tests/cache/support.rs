//! Values that are a function of their number, and caches in scratch directories.

use std::{
    ops::Range,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use subtarget_cache::{Cache, Config, Entry, Key, Reach, SharedConfig, Tier, Value};
use subtarget_testkit::{PATIENCE, files};

pub(crate) const MIB: u64 = 1 << 20;

#[derive(PartialEq, Debug)]
pub(crate) struct Blob(pub(crate) Vec<u8>);

impl Value for Blob {
    fn encode(&self) -> Vec<u8> {
        self.0.clone()
    }

    fn decode(bytes: &[u8]) -> Option<Blob> {
        Some(Blob(bytes.to_vec()))
    }

    fn weight(&self) -> usize {
        self.0.len()
    }
}

pub(crate) fn key(number: u32) -> Key {
    Key(blake3::hash(&number.to_le_bytes()).into())
}

/// Numbered values of one length.
#[derive(Clone)]
pub(crate) struct Set(pub(crate) Range<u32>, pub(crate) usize);

impl Set {
    pub(crate) fn keys(&self) -> Vec<Key> {
        self.0.clone().map(key).collect()
    }

    pub(crate) fn blob(&self, key: &Key) -> Blob {
        let mut bytes = key.0.repeat(self.1.div_ceil(32));
        bytes.truncate(self.1);
        Blob(bytes)
    }

    pub(crate) async fn put(&self, cache: &Cache) -> bool {
        let entry = |key| Entry::new(key, Arc::new(self.blob(&key)));
        cache
            .put_many(self.keys().into_iter().map(entry).collect())
            .await
    }

    /// Where each is found. Fails on a wrong value.
    pub(crate) async fn tiers(&self, cache: &Cache, reach: Reach) -> Vec<Option<Tier>> {
        let keys = self.keys();
        let hits = cache.get_many::<Blob>(&keys, reach).await;
        assert_eq!(hits.len(), keys.len());
        let check = |(key, hit): (&Key, Option<(Arc<Blob>, Tier)>)| {
            let (value, tier) = hit?;
            assert!(*value == self.blob(key), "wrong value for {key:?}");
            Some(tier)
        };
        keys.iter().zip(hits).map(check).collect()
    }

    pub(crate) async fn found(&self, cache: &Cache) -> usize {
        self.tiers(cache, Reach::Shared)
            .await
            .iter()
            .flatten()
            .count()
    }

    /// How many the cache says that it has, without reading them.
    pub(crate) async fn known(&self, cache: &Cache) -> usize {
        let sizes = cache.sizes(&self.keys(), Reach::Shared).await;
        sizes.iter().flatten().count()
    }

    pub(crate) async fn expect(&self, cache: &Cache, expected: Option<Tier>) {
        let tiers = self.tiers(cache, Reach::Shared).await;
        let others: Vec<_> = tiers.iter().filter(|tier| **tier != expected).collect();
        assert!(
            others.is_empty(),
            "{} of {:?} are not in {expected:?} but, for one, in {:?}",
            others.len(),
            self.0,
            others[0]
        );
    }
}

pub(crate) struct Scratch {
    _dir: tempfile::TempDir,
    pub(crate) config: Config,
}

impl Scratch {
    pub(crate) fn new() -> Scratch {
        Scratch::limited(64 * MIB, 64 * MIB)
    }

    pub(crate) fn limited(max_disk: u64, max_memory: u64) -> Scratch {
        let dir = tempfile::tempdir().unwrap();
        let config = Config {
            data_dir: dir.path().join("data"),
            max_disk,
            max_memory,
            shared: None,
        };
        Scratch { _dir: dir, config }
    }

    pub(crate) fn sharing(shared: &SharedConfig) -> Scratch {
        let mut scratch = Scratch::new();
        scratch.config.shared = Some(shared.clone());
        scratch
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.config.data_dir
    }

    pub(crate) fn generation(&self, number: u64) -> PathBuf {
        self.dir().join(format!("generation-{number}.values"))
    }

    pub(crate) async fn open(&self) -> Cache {
        Cache::open(self.config.clone()).await.unwrap()
    }

    pub(crate) async fn reopen(&self, cache: Cache) -> Cache {
        cache.close().await;
        self.open().await
    }

    pub(crate) async fn fill(&self, sets: &[Set]) {
        let cache = self.open().await;
        for set in sets {
            set.put(&cache).await;
        }
        cache.close().await;
    }

    pub(crate) async fn refusal(&self) -> String {
        Cache::open(self.config.clone())
            .await
            .err()
            .expect("a refusal")
            .to_string()
    }
}

pub(crate) fn shared_config(url: String) -> SharedConfig {
    SharedConfig {
        url,
        ca_file: None,
        identity: None,
        password: None,
        expiry: Duration::from_secs(600),
        timeout: PATIENCE,
    }
}

pub(crate) fn real_size(dir: &Path) -> u64 {
    let metadata = files(dir)
        .into_iter()
        .filter_map(|file| file.metadata().ok());
    metadata
        .map(|file| file.len().max(file.blocks() * 512))
        .sum()
}
