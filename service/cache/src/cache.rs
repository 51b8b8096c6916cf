//! The tiers, joined.

use std::sync::Arc;

use crate::{
    Config, Entry, Key, OpenError, PurgeError, Stats, Value,
    flight::Flights,
    memory::{Memory, Resident},
    stats::Counter,
};

/// Where a value was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Memory,
    Disk,
    Shared,
}

/// Whether a look-up may ask Valkey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Local,
    Shared,
}

#[derive(Clone)]
pub struct Cache(Arc<Tiers>);

struct Tiers {
    memory: Memory,
    flights: Flights,
    hits: Counter,
    misses: Counter,
}

impl Cache {
    pub async fn open(config: Config) -> Result<Cache, OpenError> {
        Ok(Cache(Arc::new(Tiers {
            memory: Memory::new(config.max_memory / 2),
            flights: Flights::default(),
            hits: Counter::default(),
            misses: Counter::default(),
        })))
    }

    pub fn peek<V: Value>(&self, key: &Key) -> Option<Arc<V>> {
        let value = self.0.memory.get(key)?.entry.value()?;
        self.0.hits.add(1);
        Some(value)
    }

    pub async fn get_many<V: Value>(
        &self,
        keys: &[Key],
        _reach: Reach,
    ) -> Vec<Option<(Arc<V>, Tier)>> {
        let found: Vec<_> = keys
            .iter()
            .map(|key| Some((self.peek(key)?, Tier::Memory)))
            .collect();
        self.0
            .misses
            .add(found.iter().filter(|hit| hit.is_none()).count());
        found
    }

    pub async fn get_or_compute<V: Value, E: Clone + Send + Sync + 'static>(
        &self,
        key: Key,
        _reach: Reach,
        compute: impl Future<Output = Result<V, E>> + Send,
    ) -> Result<(Arc<V>, Option<Tier>), E> {
        let seat = self.0.flights.join(key);
        let _turn = seat.turn().await;
        if let Some(value) = self.peek(&key) {
            return Ok((value, Some(Tier::Memory)));
        }
        self.0.misses.add(1);
        let value = Arc::new(compute.await?);
        self.put_many(vec![Entry::new(key, value.clone())]).await;
        Ok((value, None))
    }

    pub async fn put_many(&self, entries: Vec<Entry>) -> bool {
        for entry in entries {
            self.0.memory.insert(Arc::new(Resident { entry }));
        }
        false
    }

    pub async fn purge(&self, keys: Option<&[Key]>) -> Result<(), PurgeError> {
        self.0.memory.purge(keys);
        Ok(())
    }

    pub fn stats(&self) -> Stats {
        let mut stats = Stats {
            memory_hits: self.0.hits.get(),
            misses: self.0.misses.get(),
            ..Stats::default()
        };
        self.0.memory.report(&mut stats);
        stats
    }

    pub async fn close(&self) {}
}
