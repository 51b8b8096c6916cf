//! The cache's behaviour, through its public interface.

mod bounds;
mod capacity;
mod damage;
mod directory;
mod fixture;
mod flights;
mod migration;
mod outages;
mod support;
mod tiers;
mod valkey;
mod valkey_faults;
