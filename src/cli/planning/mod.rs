//! The commands that hold a table against an account.

pub mod apply;
pub mod capture;
pub mod explain;
pub mod invoke;
pub mod plan;
