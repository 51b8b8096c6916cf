//! Lets concurrent look-ups of the same keys share one read and one decoded value.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use crate::{Entry, Key, Tier};

pub(crate) type Loaded = Option<(Entry, Tier)>;

/// What one caller loaded. It is empty if that caller was cancelled.
type Batch = Arc<SetOnce<Vec<Loaded>>>;

/// The batch that is loading each key, and the key's position in it.
#[derive(Default)]
pub(crate) struct Loads(Mutex<HashMap<Key, (Batch, usize), foldhash::fast::RandomState>>);

impl Loads {
    /// One result for each of the distinct `keys`. `load` gets those that nobody else is loading.
    pub(crate) async fn share<F: Future<Output = Vec<Loaded>>>(
        &self,
        keys: &[Key],
        load: impl Fn(Vec<Key>) -> F,
    ) -> Vec<Loaded> {
        let (claim, places) = self.claim(keys);
        let own = claim.batch.clone();
        // A caller ends its own load before it waits for another's, so no two wait for each other.
        if !claim.keys.is_empty() {
            let _ = own.set(load(claim.keys.clone()).await);
        }
        drop(claim);

        let (mut results, mut unsettled) = (Vec::with_capacity(keys.len()), Vec::new());
        for (batch, position) in places {
            let loaded = match batch.get() {
                Some(loaded) => loaded,
                None => batch.wait().await,
            };
            let result = loaded.get(position).cloned().flatten();
            // Another's miss may be older than a write that this caller has already seen.
            if result.is_none() && !Arc::ptr_eq(&batch, &own) {
                unsettled.push(results.len());
            }
            results.push(result);
        }
        if !unsettled.is_empty() {
            let again = load(unsettled.iter().map(|&at| keys[at]).collect()).await;
            for (at, result) in unsettled.into_iter().zip(again) {
                results[at] = result;
            }
        }
        results
    }

    fn claim(&self, keys: &[Key]) -> (Claim<'_>, Vec<(Batch, usize)>) {
        let (batch, mut own) = (Batch::default(), Vec::new());
        let mut loading = self.0.lock();
        let place = |key: &Key| match loading.entry(*key) {
            hash_map::Entry::Occupied(place) => place.get().clone(),
            hash_map::Entry::Vacant(place) => {
                own.push(*key);
                place.insert((batch.clone(), own.len() - 1)).clone()
            }
        };
        let places = keys.iter().map(place).collect();
        let claim = Claim {
            loads: self,
            keys: own,
            batch,
        };
        (claim, places)
    }
}

/// The keys that one caller is loading.
struct Claim<'a> {
    loads: &'a Loads,
    keys: Vec<Key>,
    batch: Batch,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let _ = self.batch.set(Vec::new());
        let mut loading = self.loads.0.lock();
        for key in &self.keys {
            loading.remove(key);
        }
        if loading.is_empty() {
            // This gives back what a burst took.
            loading.shrink_to(64);
        }
    }
}
