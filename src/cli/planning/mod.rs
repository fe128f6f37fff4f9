//! The commands that compare a rules table with an account.

pub mod apply;
mod beside;
pub mod capture;
mod creators;
pub mod explain;
mod finding;
pub mod invoke;
pub mod plan;
