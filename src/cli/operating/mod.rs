//! The commands for the stored table and the deployed stack.

pub mod doctor;
pub mod redrive;
pub mod ship;
pub mod versions;
