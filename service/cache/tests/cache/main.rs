//! The cache's behaviour, through its public interface.

mod bounds;
mod damage;
mod fixture;
mod flights;
mod outages;
mod support;
mod tiers;
mod valkey;
