//! What a project decides for itself: the baseline of each architecture, and which findings count.

mod baselines;
mod rulings;

pub use baselines::Baselines;
pub use rulings::{EVERY_WARNING, Ruling, Rulings};
