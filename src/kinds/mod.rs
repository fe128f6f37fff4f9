//! One folder for each kind of resource. No kind knows another.

pub mod buckets;
pub mod nodes;
pub mod policies;
pub mod resources;
