//! The time that a build step may spend on its server.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// With the start and end of the process, this stays below a second on a loaded machine.
const PER_STEP: Duration = Duration::from_millis(700);

/// Clones draw on the same time.
#[derive(Clone)]
pub(crate) struct Allowance(Rc<Cell<Duration>>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Rc::new(Cell::new(PER_STEP)))
    }
}

impl Allowance {
    /// `wait` is given the time by which it must return.
    pub(crate) fn spend<T>(&self, wait: impl FnOnce(Instant) -> T) -> T {
        let deadline = Instant::now() + self.0.get();
        let outcome = wait(deadline);
        (self.0).set(deadline.saturating_duration_since(Instant::now()));
        outcome
    }
}
