//! Works each distinct thing out once. Thousands of modules share a few long strings.

use std::hash::Hash;
use std::ops::Index;

use foldhash::HashMap;

pub(crate) struct Memo<K, V> {
    /// Neighbours mostly agree.
    last: Option<(K, usize)>,
    positions: HashMap<K, usize>,
    values: Vec<V>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self {
            last: None,
            positions: HashMap::default(),
            values: Vec::new(),
        }
    }
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    /// The position of the key's value, which `make` supplies the first time.
    pub(crate) fn position(&mut self, key: K, make: impl FnOnce() -> V) -> usize {
        if let Some((last, position)) = &self.last
            && *last == key
        {
            return *position;
        }
        let position = *self.positions.entry(key.clone()).or_insert_with(|| {
            self.values.push(make());
            self.values.len() - 1
        });
        self.last = Some((key, position));
        position
    }

    pub(crate) fn get(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        let position = self.position(key, make);
        &mut self.values[position]
    }

    /// In order of first use.
    pub(crate) fn values(&self) -> &[V] {
        &self.values
    }

    pub(crate) fn into_values(self) -> Vec<V> {
        self.values
    }
}

impl<K, V> Index<usize> for Memo<K, V> {
    type Output = V;

    fn index(&self, position: usize) -> &V {
        &self.values[position]
    }
}
