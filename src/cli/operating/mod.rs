//! The commands for the stored table and the deployed stack.

pub mod doctor;
mod hops;
pub mod redrive;
pub mod ship;
