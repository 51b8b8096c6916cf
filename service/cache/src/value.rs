//! What the cache stores: opaque values under 32-byte keys.

use std::{
    any::Any,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use crate::seal::{seal, unseal};

/// A uniform hash of everything that determines a value, versions included.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; 32]);

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Something that can be cached. One key always has one type, and one value.
pub trait Value: Send + Sync + Sized + 'static {
    /// The bytes to keep on disk and in Valkey.
    fn encode(&self) -> Vec<u8>;
    /// The inverse of [`Value::encode`]. `None` makes the look-up a miss.
    fn decode(bytes: &[u8]) -> Option<Self>;
    /// The bytes of memory that the decoded value occupies.
    fn weight(&self) -> usize;
}

trait AnyValue: Any + Send + Sync {
    fn encode(&self) -> Vec<u8>;
}

impl<V: Value> AnyValue for V {
    fn encode(&self) -> Vec<u8> {
        Value::encode(self)
    }
}

/// What an entry costs beyond its value: the key, reference counts, and its
/// place in tables that are at worst half empty.
const ENTRY_OVERHEAD: u64 = 320;

/// A key with a value of any type.
#[derive(Clone)]
pub struct Entry {
    pub(crate) key: Key,
    pub(crate) weight: u64,
    value: Arc<dyn AnyValue>,
}

impl Entry {
    pub fn new<V: Value>(key: Key, value: Arc<V>) -> Entry {
        let weight = (value.weight() as u64).saturating_add(ENTRY_OVERHEAD);
        Entry { key, weight, value }
    }

    pub(crate) fn value<V: Value>(&self) -> Option<Arc<V>> {
        let value: Arc<dyn Any + Send + Sync> = self.value.clone();
        value.downcast().ok()
    }

    pub(crate) fn is(&self, other: &Entry) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }

    /// The stored form, or `None` if the encoder panics, which must not end a background writer.
    pub(crate) fn sealed(&self) -> Option<Vec<u8>> {
        let payload = catch_unwind(AssertUnwindSafe(|| self.value.encode())).ok()?;
        Some(seal(&self.key, payload))
    }

    pub(crate) fn unsealed<V: Value>(key: Key, sealed: &[u8]) -> Option<Entry> {
        let payload = unseal(&key, sealed)?;
        let value = catch_unwind(|| V::decode(payload)).ok()??;
        Some(Entry::new(key, Arc::new(value)))
    }
}

/// [`Entry::unsealed`] for one type of value.
pub(crate) type Decoder = fn(Key, &[u8]) -> Option<Entry>;
