//! One module for each kind of resource that tagwright manages. No kind depends on another.

pub mod buckets;
pub mod nodes;
pub mod policies;
pub mod resources;
