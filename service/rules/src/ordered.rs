//! Maps that keep their keys in order of first use, so that answers never depend on a hash.

use std::hash::Hash;

pub(crate) type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// The position of the key's value, which `make` supplies the first time.
pub(crate) fn position_of<K: Eq + Hash, V>(
    map: &mut OrderedMap<K, V>,
    key: K,
    make: impl FnOnce() -> V,
) -> usize {
    let entry = map.entry(key);
    let position = entry.index();
    entry.or_insert_with(make);
    position
}
