//! The commands that hold a table against an account.

pub mod apply;
mod beside;
pub mod capture;
mod creators;
pub mod explain;
pub mod invoke;
pub mod plan;
