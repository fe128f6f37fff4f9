//! Judges resources against the table's requirements. `cli/auditing` reads the account and prints the result.

pub mod backups;
pub mod judge;
pub mod results;
