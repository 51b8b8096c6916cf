//! Lets concurrent callers with the same new file parse it once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::digest::Digest;

/// The digests that some caller is ingesting now.
#[derive(Default)]
pub(super) struct Claims(Mutex<HashMap<Digest, Rival>>);

/// Another caller's claim. To wait for it proves nothing, so its file must be looked up afterwards.
#[derive(Clone)]
pub(super) struct Rival(watch::Receiver<()>);

/// A claim ends when it is dropped, whether or not its files were stored.
pub(super) struct Claim<'a> {
    claims: &'a Claims,
    digests: Vec<Digest>,
    _alive: watch::Sender<()>,
}

impl Claims {
    /// Claims the digests that are free, and gives a rival for each of the others.
    pub(super) fn claim(
        &self,
        digests: impl Iterator<Item = Digest>,
    ) -> (Claim<'_>, Vec<Option<Rival>>) {
        let (alive, receiver) = watch::channel(());
        let (mut claimed, mut all) = (Vec::new(), self.lock());
        let rivals = digests.map(|digest| match all.entry(digest) {
            Entry::Occupied(taken) => Some(taken.get().clone()),
            Entry::Vacant(free) => {
                free.insert(Rival(receiver.clone()));
                claimed.push(digest);
                None
            }
        });
        let rivals = rivals.collect();
        let claim = Claim {
            claims: self,
            digests: claimed,
            _alive: alive,
        };
        (claim, rivals)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Digest, Rival>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rival {
    pub(super) async fn finished(mut self) {
        // Nothing is ever sent, so this ends when the claim is dropped.
        let _ = self.0.changed().await;
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut all = self.claims.lock();
        for digest in &self.digests {
            all.remove(digest);
        }
    }
}
