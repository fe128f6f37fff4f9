//! The commands for the stored table and the deployed stack.

mod coverage;
pub mod doctor;
mod hops;
pub mod redrive;
pub mod ship;
