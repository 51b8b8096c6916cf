//! Fetches the files that the cache lacks from a farm's Remote Execution CAS.
//!
//! Whatever goes wrong with the CAS leaves the file unknown, as it was.

mod client;
mod config;
mod messages;
mod transfer;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use subtarget_cache::Reach;

pub(crate) use client::CasClient;
pub use config::CasConfig;
use transfer::{Rejections, Transfer};

use crate::admission::Admission;
use crate::config::Config;
use crate::files::{Digest, Ingest, Rejection};
use crate::metrics::Metrics;

/// A fetch has a task of its own, so that it outlives a caller who gives up.
type Fetch = Shared<BoxFuture<'static, Arc<Rejections>>>;

pub(crate) struct Cas {
    transfer: Transfer,
    in_flight: Mutex<HashMap<Digest, Fetch>>,
    /// A call that has waited this long gets its miss, while the fetch goes on.
    patience: Duration,
}

impl Cas {
    pub(crate) fn new(
        client: CasClient,
        ingest: Arc<Ingest>,
        admission: Arc<Admission>,
        config: &Config,
        metrics: &Metrics,
    ) -> Arc<Self> {
        Arc::new(Self {
            transfer: Transfer::new(client, ingest, admission, config, metrics),
            in_flight: Mutex::default(),
            patience: config.limits.call_timeout / 2,
        })
    }

    /// Makes those of the SHA-256 digests known that the CAS has. Returns the first whose file is
    /// there and cannot be read, with its position.
    ///
    /// This waits for memory, so the caller must hold no grant for work.
    pub(crate) async fn fetch(self: &Arc<Self>, digests: &[Digest]) -> Option<(usize, Rejection)> {
        let is_sha256 = |digest: &Digest| matches!(digest, Digest::Sha256 { .. });
        let wanted = digests.iter().copied().filter(is_sha256).collect();
        let fetches = join_all(self.join_or_start(self.unknown(wanted).await));
        let finished = tokio::time::timeout(self.patience, fetches).await.ok()?;
        let rejected = HashMap::<_, _>::from_iter(finished.iter().flat_map(|it| it.iter()));
        let rejection = |(at, digest)| Some((at, Rejection::clone(rejected.get(digest)?)));
        digests.iter().enumerate().find_map(rejection)
    }

    async fn unknown(&self, mut digests: Vec<Digest>) -> Vec<Digest> {
        let catalog = &self.transfer.ingest.catalog;
        let mut is_known = catalog
            .knows(&digests, Reach::Shared)
            .await
            .each
            .into_iter();
        digests.retain(|_| is_known.next() == Some(false));
        digests
    }

    /// The fetches under way that cover some of `digests`, and a new one for the others.
    fn join_or_start(self: &Arc<Self>, digests: Vec<Digest>) -> Vec<Fetch> {
        let mut in_flight = self.in_flight();
        let (mut fetches, mut own) = (Vec::<Fetch>::new(), HashSet::new());
        for digest in digests {
            match in_flight.get(&digest) {
                Some(fetch) if fetches.iter().any(|joined| joined.ptr_eq(fetch)) => {}
                Some(fetch) => fetches.push(fetch.clone()),
                None => drop(own.insert(digest)),
            }
        }
        if !own.is_empty() {
            let task = tokio::spawn(self.clone().run(own.iter().copied().collect()));
            let fetch = task.map(Result::unwrap_or_default).boxed().shared();
            in_flight.extend(own.into_iter().map(|digest| (digest, fetch.clone())));
            fetches.push(fetch);
        }
        fetches
    }

    async fn run(self: Arc<Self>, digests: Vec<Digest>) -> Arc<Rejections> {
        // Another fetch may have ended between the caller's look-up and the start of this one.
        let unknown = self.unknown(digests.clone()).await;
        let rejections = self.transfer.run(unknown).await;
        let mut in_flight = self.in_flight();
        for digest in &digests {
            in_flight.remove(digest);
        }
        rejections.into()
    }

    fn in_flight(&self) -> MutexGuard<'_, HashMap<Digest, Fetch>> {
        (self.in_flight.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}
