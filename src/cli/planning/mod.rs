//! The commands that hold a table against an account.

pub mod capture;
pub mod explain;
pub mod invoke;
pub mod plan;
