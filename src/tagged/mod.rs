//! Every kind of resource plans, guards, undoes and explains its tag changes through this module.
//!
//! A kind reads a resource into a `Tagged`, and calls `plan`, `plan_undo` or `plan_fill`. They all check their changes
//! with the guards in `guards.rs`. Add any new guard there.

mod filling;
mod guards;
mod planning;
mod resource;
mod terraform;

pub use filling::plan_fill;
pub use guards::add_guarded_tags;
pub use planning::{PlannedTags, evaluate, explain, plan, plan_undo};
pub use resource::{ABAC, Tagged, TaggedResource, facts};
