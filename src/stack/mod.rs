//! Turns resource types into IAM policies and EventBridge rules. Both the checked-in templates and the templates that
//! `tagwright stack` prints get theirs from here.

mod checked_in;
mod cloudformation;
mod events;
mod needs;
mod printed;
mod reach;
mod rights;
#[cfg(test)]
mod tests;

pub use checked_in::checked_in_sections;
pub use needs::{Deployed, Needs};
pub use printed::{Installation, member_template, own_template};
pub use reach::Reach;
