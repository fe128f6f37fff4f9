//! Judges resources against the table's requirements, and puts a price on the result. `cli/auditing` reads the account
//! and the bill, and prints.

pub mod backups;
pub mod baseline;
mod bill_ids;
pub mod json;
pub mod judge;
pub mod results;
pub mod spend;
mod volumes;
pub mod worksheets;
