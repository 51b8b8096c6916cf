//! Makes concurrent callers of one key take turns, so that only one computes.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::{Entry, Key};

type Outcome = tokio::sync::Mutex<Option<Entry>>;

#[derive(Default)]
pub(crate) struct Flights(Mutex<HashMap<Key, Flight>>);

#[derive(Default)]
struct Flight {
    callers: usize,
    outcome: Arc<Outcome>,
}

impl Flights {
    pub(crate) fn join(&self, key: Key) -> Seat<'_> {
        let mut flights = self.0.lock();
        let flight = flights.entry(key).or_default();
        flight.callers += 1;
        Seat {
            flights: self,
            key,
            outcome: flight.outcome.clone(),
        }
    }
}

/// One caller's part in a flight. The flight ends with its last seat.
pub(crate) struct Seat<'a> {
    flights: &'a Flights,
    key: Key,
    outcome: Arc<Outcome>,
}

impl Seat<'_> {
    /// Waits for earlier callers. The outcome is empty if they all failed or were cancelled.
    pub(crate) async fn turn(&self) -> tokio::sync::MutexGuard<'_, Option<Entry>> {
        self.outcome.lock().await
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut flights = self.flights.0.lock();
        if let Some(flight) = flights.get_mut(&self.key) {
            flight.callers -= 1;
            if flight.callers == 0 {
                flights.remove(&self.key);
            }
        }
    }
}
