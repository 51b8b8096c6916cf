//! A setting that is read again when its files change.

use std::io;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(400);

pub(crate) struct Followed<T>(RwLock<Arc<T>>);

impl<T: Send + Sync + 'static> Followed<T> {
    /// Starts with `value`, which was made from `contents`, and follows the files until the result
    /// is dropped. `reload` gets each new outcome of `read`, and returns a value to replace the old.
    ///
    /// Polling, unlike watching, also sees a file behind a swapped link, as Kubernetes mounts secrets.
    pub(crate) fn start<C: Clone + PartialEq + Send + 'static>(
        value: T,
        contents: C,
        read: impl Fn() -> Result<C, String> + Send + 'static,
        reload: impl Fn(Result<C, String>) -> Option<T> + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let followed = Arc::new(Self(RwLock::new(Arc::new(value))));
        let weak = Arc::downgrade(&followed);
        let poll = move || {
            let mut applied = Ok(contents);
            let mut previous = applied.clone();
            loop {
                std::thread::sleep(POLL_INTERVAL);
                let Some(followed) = weak.upgrade() else {
                    return;
                };
                let now = read();
                // A change counts once two reads agree, so that a half-written file does no harm.
                if now == previous && now != applied {
                    if let Some(value) = reload(now.clone()) {
                        *followed.0.write().unwrap_or_else(PoisonError::into_inner) = value.into();
                    }
                    applied = now.clone();
                }
                previous = now;
            }
        };
        let thread = std::thread::Builder::new().name("reload".into());
        thread.spawn(poll).map(|_| followed)
    }

    pub(crate) fn get(&self) -> Arc<T> {
        let value = self.0.read().unwrap_or_else(PoisonError::into_inner);
        value.clone()
    }
}
