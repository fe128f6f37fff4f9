//! The words that every layer shares: places, tags, changes, obstacles and the report.

#[macro_use]
pub mod shapes;

pub mod arn;
pub mod assessment;
pub mod change;
pub mod identity;
pub mod journal;
pub mod note;
pub mod owner;
pub mod place;
pub mod profile;
pub mod report;
pub mod reversal;
pub mod taggable;
pub mod tags;
pub mod target;

#[rustfmt::skip]
pub use {arn::*, assessment::*, change::*, journal::*, note::*, owner::*, place::*, profile::*, report::*, reversal::*, taggable::*, tags::*, target::*};
