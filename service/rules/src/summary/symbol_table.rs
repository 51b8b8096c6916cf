//! A module's symbols with their names, which the modules of a large link can share.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use get_size2::GetSize;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::Symbol;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct SymbolTable {
    /// Absent while the table is empty.
    names: Option<Arc<Names>>,
    /// Each symbol comes with the position of its name.
    entries: Vec<(u32, Symbol)>,
}

/// Names, one after another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
struct Names {
    text: String,
    ends: Vec<usize>,
}

impl Names {
    #[inline]
    fn push(&mut self, name: &str) -> u32 {
        self.text.push_str(name);
        self.ends.push(self.text.len());
        self.ends.len() as u32 - 1
    }

    #[inline]
    fn get(&self, position: u32) -> Option<&str> {
        let end = *self.ends.get(position as usize)?;
        let start = (position.checked_sub(1)).map_or(0, |last| self.ends[last as usize]);
        self.text.get(start..end)
    }
}

impl SymbolTable {
    pub(crate) const EMPTY: Self = Self {
        names: None,
        entries: Vec::new(),
    };

    fn own_names(&mut self) -> &mut Names {
        Arc::make_mut(self.names.get_or_insert_default())
    }

    pub fn reserve(&mut self, entries: usize, name_bytes: usize) {
        self.entries.reserve(entries);
        let names = self.own_names();
        names.ends.reserve(entries);
        names.text.reserve(name_bytes);
    }

    #[inline]
    pub fn push(&mut self, name: &str, symbol: Symbol) {
        let name = self.own_names().push(name);
        self.entries.push((name, symbol));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The memory that it holds.
    pub fn capacity_in_bytes(&self) -> usize {
        let of_names = |it: &Names| it.text.capacity() + it.ends.capacity() * size_of::<usize>();
        self.names.as_deref().map_or(0, of_names)
            + self.entries.capacity() * size_of::<(u32, Symbol)>()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Symbol)> + Clone {
        self.select(Some)
    }

    /// The symbols that `pick` makes something of. The names of the others are not touched.
    pub(crate) fn select<T>(
        &self,
        pick: impl Fn(Symbol) -> Option<T> + Clone,
    ) -> impl Iterator<Item = (&str, T)> + Clone {
        let names = self.names.as_deref();
        self.entries.iter().filter_map(move |&(name, symbol)| {
            let picked = pick(symbol)?;
            Some((names?.get(name)?, picked))
        })
    }

    /// Leaves the tables with one copy of each name. In C++, more than half of them are repeats.
    pub fn share_names(mut tables: Vec<&mut Self>) {
        let (hasher, mut shared) = (RandomState::default(), Names::default());
        let count: usize = tables.iter().map(|table| table.len()).sum();
        let mut known = HashTable::with_capacity(count / 2);
        for table in &mut tables {
            let own = table.names.take().unwrap_or_default();
            for (position, _) in &mut table.entries {
                let name = own.get(*position).unwrap_or_default();
                let found = known.entry(
                    hasher.hash_one(name),
                    |&at| shared.get(at) == Some(name),
                    |&at| hasher.hash_one(shared.get(at).unwrap_or_default()),
                );
                *position = *found.or_insert_with(|| shared.push(name)).get();
            }
        }
        shared.text.shrink_to_fit();
        shared.ends.shrink_to_fit();
        let shared = Arc::new(shared);
        for table in tables {
            table.names = Some(shared.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::summary::SymbolKind::{Defined, Undefined, WeakDefined};

    #[test]
    fn tables_read_the_same_with_one_copy_of_each_name() {
        let mut random = fastrand::Rng::with_seed(17);
        let table = |count| {
            let mut table = SymbolTable::default();
            for _ in 0..count {
                let kind = random.choice([Defined, WeakDefined, Undefined]).unwrap();
                table.push(&"é".repeat(random.usize(..200)), kind.into());
            }
            table
        };
        let own = Vec::from_iter((0..40).map(table));
        let mut shared = own.clone();
        SymbolTable::share_names(shared.iter_mut().collect());
        shared[1].push("more", Defined.into());

        assert_eq!(shared[1].iter().last().unwrap().0, "more");
        for (own, shared) in own.iter().zip(&shared).skip(2) {
            assert_eq!(Vec::from_iter(own.iter()), Vec::from_iter(shared.iter()));
        }
        let mut copies = Vec::from_iter(shared[2..].iter().flat_map(SymbolTable::iter));
        copies.sort_by_key(|(name, _)| *name);
        for same in copies.chunk_by(|a, b| a.0 == b.0) {
            assert!(same.iter().all(|it| std::ptr::eq(it.0, same[0].0)));
        }
    }
}
